//! How the writer of a session takes reviews from other processes, and how they send one.
//!
//! The writer greets with the fingerprint of its token, so that nothing is sent to whatever else may have its port.
//! Then come the token, the review and the answer, a line each.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use crate::base::{Error, Result, files, json, text};
use crate::session::Contact;

/// For each line but the answer.
const PATIENCE: Duration = Duration::from_secs(2);
const ANSWER_PATIENCE: Duration = Duration::from_secs(60);
const SHORT_LINE: u64 = 128;
/// A payload file, with every character escaped.
const LONG_LINE: u64 = 8 * files::TYPED_LIMIT;

pub struct Inbox<T> {
    pub contact: Contact,
    letters: mpsc::UnboundedReceiver<(T, ReturnPath)>,
    is_closed: Arc<AtomicBool>,
}

/// To the process that waits for the answer. Where it is dropped unused, that process tries again.
pub struct ReturnPath(TcpStream);

fn read_line(reader: &mut impl BufRead, limit: u64) -> io::Result<String> {
    let mut line = String::new();
    reader.take(limit).read_line(&mut line)?;
    line.pop().filter(|end| *end == '\n').map(|_| line).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn write_line(mut stream: &TcpStream, line: String) -> io::Result<()> {
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all((line + "\n").as_bytes())
}

fn connect(port: u16) -> io::Result<TcpStream> {
    TcpStream::connect_timeout(&SocketAddr::from((Ipv4Addr::LOCALHOST, port)), PATIENCE)
}

fn receive<T: DeserializeOwned>(stream: TcpStream, token: &str) -> io::Result<(T, ReturnPath)> {
    stream.set_read_timeout(Some(PATIENCE))?;
    write_line(&stream, text::fingerprint(token))?;
    let mut reader = BufReader::new(&stream);
    if read_line(&mut reader, SHORT_LINE)? != token {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let letter = serde_json::from_str(&read_line(&mut reader, LONG_LINE)?)?;
    Ok((letter, ReturnPath(stream)))
}

impl<T: DeserializeOwned + Send + 'static> Inbox<T> {
    pub fn open() -> io::Result<Self> {
        let random = || getrandom::u64().map_err(|error| io::Error::other(error.to_string()));
        let token = format!("{:016x}{:016x}", random()?, random()?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let contact = Contact { port: listener.local_addr()?.port(), token: token.clone(), serves: None };
        let ((outbox, letters), is_closed) = (mpsc::unbounded_channel(), Arc::<AtomicBool>::default());
        let is_over = is_closed.clone();
        json::thread().spawn(move || {
            for stream in listener.incoming().take_while(|_| !is_over.load(Ordering::SeqCst)) {
                match stream {
                    Ok(stream) => receive(stream, &token).into_iter().for_each(|letter| drop(outbox.send(letter))),
                    // It may be out of file descriptors.
                    Err(_) => std::thread::sleep(PATIENCE / 20),
                }
            }
        })?;
        Ok(Self { contact, letters, is_closed })
    }

    /// The next whose sender still waits, since one that has given up has told its user that nothing was done.
    pub async fn next(&mut self) -> Option<(T, ReturnPath)> {
        loop {
            let (letter, ReturnPath(stream)) = self.letters.recv().await?;
            let peeked = stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0]));
            if peeked.is_err_and(|it| it.kind() == io::ErrorKind::WouldBlock) && stream.set_nonblocking(false).is_ok() {
                return Some((letter, ReturnPath(stream)));
            }
        }
    }
}

impl<T> Drop for Inbox<T> {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        // That wakes its thread.
        let _ = connect(self.contact.port);
    }
}

impl ReturnPath {
    pub fn answer(self, answer: &impl Serialize) {
        let _ = serde_json::to_string(answer).map(|line| write_line(&self.0, line));
    }
}

/// `None` where the writer is not there, or has ended without an answer.
pub fn send<A: DeserializeOwned>(Contact { port, token, .. }: &Contact, letter: &impl Serialize) -> Option<Result<A>> {
    let stream = connect(*port).ok()?;
    stream.set_read_timeout(Some(PATIENCE)).ok()?;
    let mut reader = BufReader::new(&stream);
    read_line(&mut reader, SHORT_LINE).ok().filter(|greeting| *greeting == text::fingerprint(token))?;
    write_line(&stream, format!("{token}\n{}", serde_json::to_string(letter).ok()?)).ok()?;
    stream.set_read_timeout(Some(ANSWER_PATIENCE)).ok()?;
    match read_line(&mut reader, LONG_LINE) {
        Ok(line) => serde_json::from_str(&line).ok(),
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
            Some(Err(Error::new("the process that writes this session does not answer")
                .hint("`baton show` tells where the run stands.")))
        }
        Err(_) => None,
    }
}
