//! Finds Intel's definitions on disk.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::{Error, MAX_XML_BYTES, MetricSet, Platform, basic_set, parse_sets};

/// The `oa-NAME.xml` and `oa-NAME.xml.zst` files under a folder, at any depth.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    files: Vec<(String, PathBuf)>,
}

impl Catalog {
    /// Lists a folder. One that does not exist is empty.
    pub fn scan(folder: &Path) -> Self {
        let entries = walkdir::WalkDir::new(folder).follow_links(true).sort_by_file_name();
        let files = entries.into_iter().flatten().filter_map(|entry| {
            let name = Self::definition_name(entry.path())?;
            Some((name, entry.into_path()))
        });
        Self { files: files.collect() }
    }

    /// The `NAME` of a path that ends in `oa-NAME.xml` or `oa-NAME.xml.zst`, in any letter case.
    pub fn definition_name(path: &Path) -> Option<String> {
        let name = path.file_name()?.to_str()?.to_ascii_lowercase();
        Some(name.trim_end_matches(".zst").strip_prefix("oa-")?.strip_suffix(".xml")?.into())
    }

    /// Every file, with its [`Self::definition_name`].
    pub fn files(&self) -> &[(String, PathBuf)] {
        &self.files
    }

    /// Whether any file describes this platform.
    pub fn covers(&self, platform: &Platform) -> bool {
        self.files.iter().any(|(name, _)| platform.definitions.contains(&name.as_str()))
    }

    /// The text of one file.
    pub fn read(path: &Path) -> io::Result<String> {
        let file = File::open(path)?;
        let source: Box<dyn Read> = match path.extension() {
            Some(extension) if extension.eq_ignore_ascii_case("zst") => {
                Box::new(zstd::Decoder::new(file)?)
            }
            _ => Box::new(file),
        };
        let text = io::read_to_string(source.take(MAX_XML_BYTES + 1))?;
        if text.len() as u64 > MAX_XML_BYTES {
            return Err(io::Error::other("it holds more than the limit of 64 MiB"));
        }
        Ok(text)
    }

    /// The sets of one file.
    pub fn load(path: &Path) -> Result<Vec<MetricSet>, Error> {
        let failed = |cause| Error::File { path: path.into(), cause };
        let text = Self::read(path).map_err(|error| failed(error.into()))?;
        parse_sets(&text).map_err(|error| failed(error.into()))
    }

    /// `Basic`, then Intel's sets for the platform, best first. A symbol can occur under several uuids.
    pub fn sets(&self, platform: &Platform) -> Result<Vec<MetricSet>, Error> {
        let mut sets = vec![basic_set(platform)];
        for wanted in platform.definitions {
            for (_, path) in self.files.iter().filter(|(name, _)| name == wanted) {
                for set in Self::load(path)? {
                    if !sets
                        .iter()
                        .any(|known| known.symbol == set.symbol && known.uuid == set.uuid)
                    {
                        sets.push(set);
                    }
                }
            }
        }
        Ok(sets)
    }
}
