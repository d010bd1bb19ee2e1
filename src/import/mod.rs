//! Reads the runs that other tools have recorded: traces, transcripts and HTTP recordings. Each reader gives model
//! calls, and from there on a run is like any other.

mod call;
mod dialects;
mod documents;
mod doubles;
mod events;
mod formats;
mod messages;
pub mod otlp_messages;
mod prompts;
mod settings;
mod span;
mod span_call;
mod threads;
mod traces;
mod transcripts;
mod wire;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use call::Recorded;
pub use documents::is_standard_input;
use documents::{File, bytes_of};
pub use events::{ending, events};
pub use formats::{Collected, read_request};
pub use messages::Said;
use serde_json::Value;
pub use traces::Traces;
pub use transcripts::{Transcript, of_this_folder as transcripts};

use crate::base::{Error, Progress, Result, files, json, text};
use crate::session::{Event, FileKind, Imported, Run, Stamp};

const WHAT_IS_READ: &str = "Baton reads its own sessions and fixtures, OpenTelemetry and Langfuse traces, Claude Code \
    and Codex sessions, HAR and VCR recordings, and lists of messages.";

/// All that some files hold.
pub struct Import {
    /// The earliest first. There is at least one.
    pub runs: Vec<Recorded>,
    /// The first that was named, and then all other files and folders that were read, each as it was just before.
    pub files: Vec<(PathBuf, Option<Stamp>)>,
    pub about: Imported,
}

impl Import {
    /// The files are never written to. Spans and logs of several files may make one run.
    pub fn read(paths: &[impl AsRef<Path>], progress: &Progress) -> Result<Self> {
        let (mut collected, mut formats) = (Collected::default(), BTreeSet::new());
        for path in paths.iter().map(AsRef::as_ref) {
            collected.look_at(path);
            formats.insert(read_file(&File::new(path, &bytes_of(path)?, progress), &mut collected)?);
        }
        let Collected { mut runs, traces, notes, files } = collected;
        runs.extend(traces.runs());
        runs.retain(|run| !run.calls.is_empty());
        runs.sort_by_key(Recorded::started);
        let about = Imported { formats: formats.into_iter().map(String::from).collect(), notes };
        let import = Self { runs, files, about };
        if !import.runs.is_empty() {
            return Ok(import);
        }
        let (has, hint) = match traces.counts() {
            (0, 1..) => (
                ", and has only log records".into(),
                "Name the file with their spans too: `baton import` takes several.",
            ),
            (0, _) => (", and has no model call".into(), "Check that it is from a run in which a model answered."),
            (spans, _) => (
                format!(", and has no model call in its {}", text::count(spans, "span")),
                "Check that the model's client is instrumented.",
            ),
        };
        let why = format!("{} is in the format {}{has}", import.shown_name(), import.about.formats.join(" and "));
        Err(Error::new(why).hint(import.about.notes.first().map_or(hint, String::as_str)))
    }

    pub fn path(&self) -> &Path {
        self.files.first().map_or(Path::new(""), |(path, _)| path)
    }

    pub fn shown_name(&self) -> String {
        shown_name(self.path())
    }

    /// The place of the run with that number, or whose id begins so.
    pub fn find(&self, wanted: &str) -> Option<usize> {
        let number = wanted.parse::<usize>().ok().filter(|number| number.to_string() == wanted);
        let by_number = number.and_then(|it| it.checked_sub(1)).filter(|it| *it < self.runs.len());
        let mut by_id = (0..self.runs.len()).filter(|index| self.runs[*index].id.starts_with(wanted));
        by_number.or_else(|| by_id.next().filter(|_| by_id.next().is_none()))
    }

    /// One of its runs, and the events of a session that has it.
    pub fn session(&self, recorded: &Recorded) -> Result<(Run, Vec<Event>)> {
        let file = Some(self.path()).filter(|path| !is_standard_input(path)).and_then(|path| path.file_name());
        let file = file.map(|name| name.to_string_lossy());
        let stem = file.as_deref().and_then(|name| name.split('.').find(|part| !part.is_empty()));
        let name = recorded.name.as_deref().or(stem).unwrap_or("import");
        let (mut run, mut events) = events(std::slice::from_ref(recorded), name, self.about.clone())?;
        let ending = events.push_mut(ending(&run, recorded.error.as_deref()));
        run.apply(ending.clone()).map_err(Error::new)?;
        Ok((run, events))
    }
}

fn shown_name(path: &Path) -> String {
    if is_standard_input(path) { "the input".into() } else { path.display().to_string() }
}

/// Gives the name of its format.
fn read_file(file: &File<'_>, collected: &mut Collected) -> Result<&'static str> {
    if let Some(format) = formats::ALL.iter().find(|format| format.read(file, collected)) {
        return Ok(format.name);
    }
    let name = shown_name(file.path);
    if FileKind::is_named_in(file.bytes) {
        let hint = "Name it as a file, to `baton open` or `baton show`. It needs no import.";
        return Err(Error::new(format!("{name} is a session or a fixture of Baton's own")).hint(hint));
    }
    let documents = file.documents();
    let what = match (documents.all.first(), documents.broken.first()) {
        _ if file.bytes.starts_with(&[0xff, 0xfe]) || file.bytes.starts_with(&[0xfe, 0xff]) => {
            return Err(files::not_utf8(file.path));
        }
        _ if [&[0x1f, 0x8b][..], b"PK\x03", &[0x28, 0xb5, 0x2f]].iter().any(|it| file.bytes.starts_with(it)) => {
            return Err(Error::new(format!("{name} is compressed")).hint("Unpack it first. `-` reads from a pipe."));
        }
        _ if file.bytes.contains(&0) => "binary data that is no OTLP protobuf".into(),
        _ if file.text().is_none() => return Err(files::not_utf8(file.path)),
        (_, Some((line, why))) if documents.all.len() <= documents.broken.len() => {
            let hint = "Save or export it again, whole.";
            return Err(Error::new(format!("{name}:{line}: the file is broken here: {why}")).hint(hint));
        }
        (Some(Value::Object(fields)), _) if !fields.is_empty() => {
            let names = text::excerpt(&text::join(fields.keys().take(6), ", "), 100);
            format!("JSON of another kind, with the fields {names}")
        }
        (Some(other), _) => format!("JSON of another kind: {}", json::kind(other)),
        _ if file.bytes.trim_ascii().is_empty() => "empty".into(),
        _ => "text with no JSON in it".into(),
    };
    Err(Error::new(format!("{name} is not a Baton session or a run of another tool. It is {what}")).hint(WHAT_IS_READ))
}
