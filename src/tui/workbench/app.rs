//! An app that the workbench stands in front of: its pace, what it has printed, and how it ended.

use crate::base::text;
use crate::listen::{self, Listener};
use crate::proxy::{self, Ending, Proxy};
use crate::tui::theme::Tone;
use crate::tui::view::Document;

/// How much of the end of the app's output is kept.
const KEPT_OUTPUT: usize = 256 << 10;

pub struct App {
    /// Where its calls go, or where its spans come in.
    pub source: String,
    pub is_stepping: bool,
    pub port: u16,
    /// What points an app here.
    variables: Vec<(&'static str, String)>,
    pub has_command: bool,
    pub ending: Option<Ending>,
    printed: Vec<u8>,
}

impl App {
    pub fn of(Proxy { hub, app, .. }: &Proxy) -> Self {
        let (source, is_stepping, has_command) = (hub.source(), hub.is_stepping(), app.is_some());
        let (source, variables) = (format!("→ {source}"), proxy::variables(hub.port));
        Self { source, is_stepping, port: hub.port, variables, has_command, ending: None, printed: Vec::new() }
    }

    /// Nothing holds such an app, so no key changes its pace.
    pub fn of_listener(Listener { port, app, .. }: &Listener) -> Self {
        let (port, has_command) = (port.number, app.is_some());
        let (source, variables) = (format!("← spans on port {port}"), listen::variables(port));
        Self { source, is_stepping: true, port, variables, has_command, ending: None, printed: Vec::new() }
    }

    pub fn add_output(&mut self, bytes: &[u8]) {
        self.printed.extend(bytes);
        self.printed.drain(..self.printed.len().saturating_sub(KEPT_OUTPUT));
    }

    pub fn output(&self) -> Document {
        let mut document = Document::default();
        match (self.has_command, self.printed.is_empty()) {
            (false, _) => {
                let lines = self.variables.iter().map(|(name, value)| format!("\nexport {name}={value}"));
                document.push(
                    &format!("Baton has started no app. Start yours with:\n{}", String::from_iter(lines)),
                    Tone::Text,
                )
            }
            (true, true) => document.push("It has printed nothing.", Tone::Muted),
            (true, false) => {
                document.push(String::from_utf8_lossy(&self.printed).replace("\r\n", "\n").trim_end(), Tone::Text)
            }
        };
        document
    }

    /// The last line that it printed.
    pub fn last_words(&self) -> String {
        let printed = String::from_utf8_lossy(&self.printed[self.printed.len().saturating_sub(1000)..]);
        let last = printed.lines().rfind(|line| !line.trim().is_empty());
        last.map(|line| format!(". It last printed: {}", text::excerpt(line, 100))).unwrap_or_default()
    }
}
