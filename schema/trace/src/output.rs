//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A file of mode 0600 that takes its name only on [`Self::commit`]. Renaming it into place
/// also leaves anyone who has the old file mapped undisturbed.
#[derive(Debug)]
pub struct AtomicFile {
    temporary: NamedTempFile,
    path: PathBuf,
    replace: bool,
}

impl AtomicFile {
    /// Starts a file. Unless `replace` is set, committing never replaces another.
    pub fn create(path: &Path, replace: bool) -> io::Result<Self> {
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let temporary =
            tempfile::Builder::new().prefix(".gputrace-").suffix(".partial").tempfile_in(folder)?;
        Ok(Self { temporary, path: path.into(), replace })
    }

    /// Where the bytes are until then.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// A second handle, through which the file can be written before and after it has its name.
    pub fn handle(&self) -> io::Result<File> {
        self.temporary.as_file().try_clone()
    }

    /// Gives the file its name.
    pub fn commit(self) -> io::Result<PathBuf> {
        self.commit_or([])
    }

    /// Gives the file its name or, if another program has taken that, the first free one of `others`.
    pub fn commit_or(self, others: impl IntoIterator<Item = PathBuf>) -> io::Result<PathBuf> {
        let Self { mut temporary, path, replace } = self;
        if replace {
            return Ok(temporary.persist(&path).map(|_| path)?);
        }
        for path in std::iter::once(path).chain(others) {
            match temporary.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                    temporary = taken.file
                }
                Err(failure) => return Err(failure.error),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temporary.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
