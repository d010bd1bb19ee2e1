//! A copy of all that a session file holds, since another program may delete or overwrite that.

use std::io::{self, Read, Seek, SeekFrom, Write};

use tempfile::SpooledTempFile;

/// More than this of what has been added is kept in a file with no name.
const IN_MEMORY: usize = 256 << 10;

pub struct Backup {
    /// What the file held when it was opened, in pieces, the header first.
    pub opened: Vec<Vec<u8>>,
    added: SpooledTempFile,
    length: u64,
    /// What came after there was no room for that file.
    rest: Vec<u8>,
}

impl Default for Backup {
    fn default() -> Self {
        Self { opened: Vec::new(), added: SpooledTempFile::new(IN_MEMORY), length: 0, rest: Vec::new() }
    }
}

impl Backup {
    pub fn add(&mut self, bytes: &[u8]) {
        match self.rest.is_empty() && self.added.write_all(bytes).is_ok() {
            true => self.length += bytes.len() as u64,
            false => self.rest.extend(bytes),
        }
    }

    pub fn whole(&mut self) -> io::Result<Vec<u8>> {
        let mut whole = self.opened.concat();
        self.added.seek(SeekFrom::Start(0))?;
        (&mut self.added).take(self.length).read_to_end(&mut whole)?;
        whole.extend(&self.rest);
        Ok(whole)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_back_all_in_order_also_once_it_has_left_memory() {
        let (mut backup, mut all) = (Backup { opened: vec![b"head".into()], ..Backup::default() }, b"head".to_vec());
        for byte in 0..5 {
            backup.add(&[byte; IN_MEMORY / 2]);
            all.extend([byte; IN_MEMORY / 2]);
            assert!(backup.whole().unwrap() == all);
        }
    }
}
