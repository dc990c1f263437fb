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
    /// Starts a file. Unless `replace` is set, a file of that name is an `AlreadyExists` error.
    pub fn create(path: &Path, replace: bool) -> io::Result<Self> {
        if !replace && path.symlink_metadata().is_ok() {
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new().prefix(".gputrace-").suffix(".partial").tempfile_in(folder)?;
        Ok(Self { temporary, path: path.into(), replace })
    }

    /// Where the bytes are until then.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Gives the file its name. It can still be appended to.
    pub fn commit(self) -> io::Result<File> {
        let Self { temporary, path, replace } = self;
        Ok(if replace { temporary.persist(path) } else { temporary.persist_noclobber(path) }?)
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
