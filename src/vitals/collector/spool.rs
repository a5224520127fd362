//! Batches on disk. A beacon is answered once it is in one, and a batch is deleted once ClickHouse has it.
//!
//! A batch is a file of rows, one JSON array a line. Its name is its deduplication token, so sending it again, from
//! this process or a later one, counts nothing twice. Its owner holds a lock on it, so collectors can share a folder.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use uuid::Uuid;

/// Stands for the columns of a row. Other columns would need another extension, and this one must stay readable.
const EXTENSION: &str = "rows1";

pub(super) struct Batch {
    path: PathBuf,
    file: File,
    bytes: usize,
}

impl Batch {
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        // It takes its name only once it is locked, or a starting collector could adopt it.
        let unnamed = tempfile::NamedTempFile::new_in(folder)?;
        unnamed.as_file().lock()?;
        let path = folder.join(format!("{}.{EXTENSION}", Uuid::new_v4()));
        let file = unnamed.persist(&path)?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(Self { path, file, bytes: 0 })
    }

    /// The batches that no running collector owns.
    pub(super) fn adopt_all(folder: &Path) -> io::Result<Vec<Self>> {
        fs::create_dir_all(folder)?;
        // A folder that cannot be written to should stop the start, not the first beacon.
        tempfile::tempfile_in(folder)?;
        let mut batches = Vec::new();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == EXTENSION) {
                match Self::adopt(path) {
                    Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::NotFound) => {}
                    batch => batches.push(batch?),
                }
            }
        }
        Ok(batches)
    }

    fn adopt(path: PathBuf) -> io::Result<Self> {
        let file = File::open(&path)?;
        file.try_lock()?;
        let bytes = fs::metadata(&path)?.len() as usize;
        let mut batch = Self { path, file, bytes };
        // A crash can tear the last write. Its beacons were never answered.
        let is_whole = |line: &&[u8]| line.ends_with(b"\n") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
        batch.bytes = batch.read()?.split_inclusive(|&byte| byte == b'\n').take_while(is_whole).map(<[u8]>::len).sum();
        Ok(batch)
    }

    /// Returns when the rows would survive a power cut.
    pub(super) fn append(&mut self, rows: &[u8]) -> io::Result<()> {
        self.file.write_all(rows)?;
        self.file.sync_data()?;
        self.bytes += rows.len();
        Ok(())
    }

    pub(super) fn read(&mut self) -> io::Result<Vec<u8>> {
        let mut rows = vec![0; self.bytes];
        self.file.rewind()?;
        self.file.read_exact(&mut rows)?;
        Ok(rows)
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn token(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn delete(self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_adopted_once_its_owner_is_gone_and_without_a_torn_end() {
        for torn in ["", "[3", "[3]", "\0\0\0\n[4]\n"] {
            let folder = tempfile::tempdir().unwrap();
            let mut batch = Batch::create(folder.path()).unwrap();
            batch.append(format!("[1]\n[2]\n{torn}").as_bytes()).unwrap();
            let token = batch.token();
            assert!(Batch::adopt_all(folder.path()).unwrap().is_empty());

            drop(batch);
            let mut adopted = Batch::adopt_all(folder.path()).unwrap().remove(0);
            assert_eq!((adopted.token(), adopted.read().unwrap()), (token, b"[1]\n[2]\n".to_vec()));
        }
    }
}
