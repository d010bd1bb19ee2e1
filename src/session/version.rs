//! The format name and version that open every session and fixture.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};

pub const SESSION: &str = "baton-session";
pub const FIXTURE: &str = "baton-fixture";
pub const CURRENT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u32,
}

impl Header {
    pub fn current(format: &str) -> Self {
        Self { format: format.to_owned(), version: CURRENT }
    }

    pub fn line_of_a_session() -> Result<String> {
        Ok(serde_json::to_string(&Self::current(SESSION))? + "\n")
    }

    /// Gives the version.
    pub fn require(header: Option<Self>, format: &str, file: &str) -> Result<u32> {
        match header.filter(|header| header.format == format) {
            Some(Self { version: version @ 1..=CURRENT, .. }) => Ok(version),
            Some(Self { version, .. }) => {
                let cause =
                    format!("{file} has format version {version}, and this Baton reads up to version {CURRENT}");
                Err(Error::new(cause).hint("Upgrade Baton to open it."))
            }
            None => Err(Error::new(format!(
                "{file} is not a Baton {}, or its header is damaged",
                format.trim_start_matches("baton-")
            ))
            .hint("`baton run`, `baton step` and `baton import` write sessions, and `baton save` writes fixtures.")),
        }
    }
}

/// Changes an older version in the header that `start` opens with, in place. Gives `start` up to that digit, if it did.
pub fn raise(start: &mut [u8]) -> Option<&[u8]> {
    let key = start.windows(9).position(|bytes| bytes == b"\"version\"")?;
    let digit = key + start[key..].iter().position(u8::is_ascii_digit)?;
    let current = b'0' + u8::try_from(CURRENT).ok()?;
    (std::mem::replace(&mut start[digit], current) != current).then_some(&start[..=digit])
}
