//! A copy of all that a session file holds, since another program may delete or overwrite that.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::thread::{self, JoinHandle};

use tempfile::SpooledTempFile;

/// More than this is kept in a file with no name.
const IN_MEMORY: usize = 256 << 10;

struct Spool {
    file: SpooledTempFile,
    length: u64,
    /// What came after there was no room for that file.
    rest: Vec<u8>,
}

impl Default for Spool {
    fn default() -> Self {
        Self { file: SpooledTempFile::new(IN_MEMORY), length: 0, rest: Vec::new() }
    }
}

impl Write for Spool {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.rest.is_empty() && self.file.write_all(bytes).is_ok() {
            true => self.length += bytes.len() as u64,
            false => self.rest.extend(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
pub struct Backup {
    /// The first line of a file that was opened.
    pub header: Vec<u8>,
    copying: Option<JoinHandle<Spool>>,
    spool: Spool,
}

impl Backup {
    /// Copies the file up to `length` in the background. Nothing else may use the file before [`Self::wait`].
    pub fn of(file: &File, header: Vec<u8>, length: u64) -> io::Result<Self> {
        let (mut file, start) = (file.try_clone()?, header.len() as u64);
        file.seek(SeekFrom::Start(start))?;
        let copy = move || {
            let (mut rest, mut spool) =
                (BufReader::with_capacity(IN_MEMORY, file.take(length.saturating_sub(start))), Spool::default());
            // A copy that is too short is found out when it is needed.
            let _ = io::copy(&mut rest, &mut spool);
            spool
        };
        Ok(Self { header, copying: Some(thread::Builder::new().spawn(copy)?), spool: Spool::default() })
    }

    pub fn wait(&mut self) {
        self.copying.take().and_then(|copying| copying.join().ok()).into_iter().for_each(|spool| self.spool = spool);
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.wait();
        let _ = self.spool.write(bytes);
    }

    /// Fails unless it has the `length` that the file had.
    pub fn whole(&mut self, length: u64) -> io::Result<Vec<u8>> {
        self.wait();
        let (mut whole, Spool { file, length: kept, rest }) = (self.header.clone(), &mut self.spool);
        file.seek(SeekFrom::Start(0))?;
        file.take(*kept).read_to_end(&mut whole)?;
        whole.extend(&*rest);
        (whole.len() as u64 == length)
            .then_some(whole)
            .ok_or_else(|| io::Error::other("it changed while it was being opened"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_back_all_in_order_also_once_it_has_left_memory() {
        let (mut file, mut all) = (tempfile::tempfile().unwrap(), b"head\nline\n".to_vec());
        file.write_all(b"head\nline\ntorn").unwrap();
        let mut backup = Backup::of(&file, b"head\n".into(), 10).unwrap();
        for byte in 0..5 {
            backup.add(&[byte; IN_MEMORY / 2]);
            all.extend([byte; IN_MEMORY / 2]);
            assert!(backup.whole(all.len() as u64).unwrap() == all);
        }
    }
}
