//! The debug log that `BATON_LOG` asks for. It goes only to a file, and holds no prompt, reply, header or key.

use std::fs::{self, File};
use std::io::{self, Write};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::secrets::Secrets;
use super::{Error, Result, files, folders, text};

pub fn start() -> Result<()> {
    let Some(level) = std::env::var("BATON_LOG").ok().filter(|level| !level.is_empty()) else { return Ok(()) };
    let level: Level = level.trim().parse().map_err(|_| {
        Error::new(format!("BATON_LOG is `{level}`, which is no level")).hint("Use debug, info, warn or error.")
    })?;
    let path = folders::cache()?.join("baton.log");
    let file = fs::create_dir_all(files::folder_of(&path)).and_then(|()| files::private().append(true).open(&path));
    let file = file.map_err(|error| files::failure("write", &path, error))?;
    let mut secrets = Secrets::default();
    std::env::vars_os()
        .for_each(|(name, value)| secrets.add_setting(&name.to_string_lossy(), &value.to_string_lossy()));
    // Other crates log whole requests, with their headers.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let lines =
        tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(Mutex::new(Redacting(file, secrets)));
    tracing_subscriber::registry()
        .with(lines.with_filter(own))
        .try_init()
        .map_err(|error| Error::cannot("log", error))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), process = std::process::id(), "started");
    Ok(())
}

/// Is given one whole line at a time. The source of an error may quote an address with a key in it.
struct Redacting(File, Secrets);

impl Write for Redacting {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (line, mut secrets) = (String::from_utf8_lossy(bytes), self.1.clone());
        secrets.add_setting("", &line);
        self.0.write_all(text::visible(&secrets.redact(&line)).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
