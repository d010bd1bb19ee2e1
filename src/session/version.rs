//! The format name and version that open every session and fixture.

use serde::{Deserialize, Serialize};

use crate::base::{Error, Result};

pub const SESSION: &str = "baton-session";
pub const FIXTURE: &str = "baton-fixture";
pub const CURRENT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: String,
    pub version: u32,
}

impl Header {
    pub fn current(format: &str) -> Self {
        Self { format: format.to_owned(), version: CURRENT }
    }

    pub fn require(header: Option<Self>, format: &str, file: &str) -> Result<()> {
        match header.filter(|header| header.format == format) {
            Some(Self { version: 1..=CURRENT, .. }) => Ok(()),
            Some(Self { version, .. }) => {
                let cause = format!("{file} has format version {version}, and this Baton reads version {CURRENT}");
                Err(Error::new(cause).hint("Upgrade Baton to open it."))
            }
            None => Err(Error::new(format!(
                "{file} is not a Baton {}, or its header is damaged",
                format.trim_start_matches("baton-")
            ))
            .hint("`baton run` and `baton step` write sessions, and `baton save` writes fixtures.")),
        }
    }
}
