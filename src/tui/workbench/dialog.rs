//! Questions that take one line to answer, and what each answer asks for.

use std::path::{Path, PathBuf};

use crossterm::event::Event;

use super::intent::{FieldAction, Intent, Question, Subject};
use super::offers::{self, LAST_RESULT};
use super::panes::Panes;
use super::selection::Selection;
use super::worker::Change;
use super::{field_keys, pipeline_keys, resend, writing};
use crate::base::files::{self, Existing};
use crate::base::{Error, Result, json, redaction};
use crate::capture;
use crate::engine::{Amendment, Choice};
use crate::ops::{self, Pace};
use crate::provider::Endpoint;
use crate::runner::{Redo, Revision, RunOptions};
use crate::session::{Action, FileKind, Item, catalog};
use crate::tui::picker::{Offer, Picker, Reply};

pub struct Dialog {
    question: Question,
    pub picker: Picker,
}

impl Dialog {
    /// With what to warn of first.
    pub fn new(here: &Selection<'_>, panes: &Panes, question: Question) -> Result<(Self, Option<String>)> {
        let mut warning = None;
        let stem = catalog::file_stem(here.run.start.title.as_ref().unwrap_or(&here.run.start.name));
        let free =
            |folder: &str, ending: &str| catalog::free_path(Path::new(folder), &stem, ending).display().to_string();
        let picker = match &question {
            Question::ReviewNote(id) => {
                Picker::new(format!("Mark {id} for review"), "mark", "", "A note for the reviewer")
            }
            Question::Reason(id, action, _) => {
                let (title, verb) = match action {
                    Action::Override => ("Override the failed checks of", "override"),
                    Action::Abort => ("Abort", "abort"),
                    _ => ("Approve", "approve"),
                };
                Picker::new(format!("{title} {id}"), verb, "", "Why, for the record")
            }
            Question::DenyNote(id) => Picker::new(format!("Deny {id}"), "deny", "", "An optional reason for the model"),
            Question::RetryNote(id) => {
                Picker::new(format!("Retry {id}"), "retry", "", "An optional note for the model")
            }
            Question::Answer(id) => {
                Picker::new(format!("Answer {id}"), "answer", "", "Your answer to the question below")
            }
            Question::RerunModel(id) if here.can_resend() => {
                let picker;
                (picker, warning) = resend::which_model(here, *id);
                picker
            }
            Question::Text(id, pointers) => resend::which_text(here, *id, pointers)?,
            Question::RerunModel(id) => {
                let newer = here.newer()?;
                warning = here.idle_changes(newer.as_deref(), Some(*id));
                let with = newer.map(|_| format!(" with the changed {}", here.pipeline_name())).unwrap_or_default();
                Picker::new(
                    format!("Re-run {id}{with}"),
                    "re-run",
                    "",
                    "On the same model, or type another: provider/name",
                )
            }
            Question::SavePath { .. } => {
                let opened = here.opened.as_ref().filter(|path| FileKind::of(path) == Ok(FileKind::Fixture));
                let path = opened.map_or_else(|| free("sessions", ".json"), |path| path.display().to_string());
                let what = here.conversation.map(|name| format!("conversation {name} ")).unwrap_or_default();
                Picker::new(format!("Save {what}as a fixture"), "save", &path, "A path")
            }
            Question::ExportPath => {
                let offer =
                    |(ending, what)| Offer { label: format!("{}  {what}", free("", ending)), answer: free("", ending) };
                let offers =
                    [(".html", "a page with all of the run"), (".md", "a summary for a pull request")].map(offer);
                Picker::new("Export", "export", "", "Or type a path that ends in .html or .md")
                    .offering(offers.into(), Some(0))
            }
            Question::Redaction(_) => {
                Picker::new("Mask anything besides keys?", "export", "", "A regular expression, or nothing")
            }
            Question::CopyPath => {
                Picker::new("Edit a copy of the built-in", "copy and edit", &free("", ".toml"), "A path")
            }
            Question::PipelineFile => pipeline_keys::which_file(here)?,
            Question::Conversation => offers::which_conversation(here),
            Question::Name(id) => {
                let title = format!("Rename {}", here.run.locate(*id)?.0.slot.turn_of());
                Picker::new(title, "rename", "", "Its name in this session")
            }
            Question::KeepName(_, name) => {
                let own = here.run.start.contracts.as_ref().and_then(|source| source.origin.file());
                let path = own.map_or("contracts.toml".into(), |path| path.display().to_string());
                Picker::new(format!("Keep {name} for later runs, in a contracts file?"), "keep it", &path, "A path")
            }
            Question::DiffPath => Picker::new("Diff against a file", "diff", "", "A session or a fixture"),
            Question::Model => {
                let model = here.run.replies().model().unwrap_or_default();
                Picker::new("Model", "use it", model, "provider/name, such as ollama/llama3.2")
            }
            Question::Search => Picker::new("Search", "find", "", ""),
            Question::NewField(object) => field_keys::which_field(here, object)?,
            Question::Trace => offers::what_to_trace(here, panes)?,
            Question::Breakpoint => offers::which_breakpoint(here)?,
            Question::Runs(id) => {
                let picker;
                (picker, warning) = offers::how_many_runs(here, *id)?;
                picker
            }
        };
        Ok((Self { question, picker }, warning))
    }

    /// What its answer would decide.
    pub fn item(&self) -> Option<Item> {
        use Question::*;
        match self.question {
            ReviewNote(id) | Reason(id, ..) | Answer(id) | RetryNote(id) | RerunModel(id) => Some(Item::Handoff(id)),
            DenyNote(id) => Some(Item::Tool(id)),
            _ => None,
        }
    }

    /// `None` while it is neither answered nor cancelled.
    pub fn input(&mut self, here: &Selection<'_>, event: &Event) -> Option<Result<Vec<Intent>>> {
        Some(match self.picker.input(event)? {
            Reply::Picked(field) if self.question == Question::Trace => {
                Ok(vec![Intent::Show(Subject::TraceOfField(field))])
            }
            Reply::Typed(text) | Reply::Picked(text) => self.answer(here, text),
            Reply::Cancelled => Ok(Vec::new()),
        })
    }

    fn answer(&mut self, here: &Selection<'_>, typed: String) -> Result<Vec<Intent>> {
        let (text, note) = (typed.trim(), Some(typed.trim().to_owned()));
        let decide = |handoff, action| Change::Decide(Choice { handoff, action, note: note.clone() });
        Ok(vec![match &mut self.question {
            Question::Answer(id) => Intent::change(Change::Answer(*id, typed), None),
            Question::DenyNote(id) => Intent::change(Change::Amend(*id, Amendment::Deny, note), None),
            Question::ReviewNote(id) => Intent::change(decide(*id, Action::Review), None),
            Question::Reason(id, action, pace) => Intent::change(decide(*id, *action), *pace),
            Question::RetryNote(id) => Intent::change(decide(*id, Action::Retry), Some(Pace::Step)),
            Question::RerunModel(id) if here.can_resend() => {
                resend::ask_again(here, *id, note.filter(|it| !it.is_empty()))?
            }
            Question::Text(_, pointers) => {
                let pointer =
                    pointers.iter().find(|it| **it == typed).ok_or_else(|| Error::new("choose one of these"))?;
                Intent::EditField(FieldAction::Edit(pointer.clone(), None))
            }
            Question::RerunModel(id) => {
                let model = note.filter(|model| !model.is_empty());
                model.as_deref().map(Endpoint::resolve).transpose()?;
                let revision = Revision { pipeline: here.newer()?, model };
                Intent::change(Change::Redo(*id, Redo::Rerun(None), revision), Some(Pace::Step))
            }
            Question::Model => {
                Endpoint::resolve(text)?;
                let way_on =
                    if here.can_resend() { "Space makes the next" } else { "r asks it for the selected handoff" };
                let notice = format!("Calls from here on go to {text}. {way_on}.");
                return Ok(vec![Intent::change(Change::Model(text.to_owned()), None), Intent::tell(notice)]);
            }
            Question::Search | Question::NewField(_) if text.is_empty() => return Ok(Vec::new()),
            Question::Search => Intent::Search(typed),
            Question::NewField(object) => Intent::EditField(FieldAction::Edit(json::child(object, text), None)),
            Question::SavePath { replacing } => save(text, replacing)?,
            Question::ExportPath => {
                let path = typed_path(text)?;
                writing::format_of(&path).map(|_| Intent::Ask(Question::Redaction(path)))?
            }
            Question::Redaction(path) => {
                redaction::pattern(text)?;
                Intent::Export { path: path.clone(), redact: note.filter(|pattern| !pattern.is_empty()) }
            }
            Question::CopyPath => copy_built_in(here, &typed_path(text)?)?,
            Question::PipelineFile => pipeline_keys::open(here, text)?,
            Question::Conversation => Intent::ShowConversation(offers::conversation_named(here, text)?),
            Question::Name(id) => {
                let name = Some(capture::slug(text)).filter(|name| !name.is_empty());
                let name = name.ok_or_else(|| Error::new("a name needs a letter or a digit"))?;
                let rename = Intent::change(Change::Rename(*id, name.clone(), here.file()), None);
                return Ok(vec![rename, Intent::Ask(Question::KeepName(*id, name))]);
            }
            Question::KeepName(id, name) => {
                let path = typed_path(text)?;
                ops::keep_name(&here.run, *id, name, &path)?;
                Intent::tell(format!("Kept. A run with --contracts {} calls it {name}.", files::quoted(&path)))
            }
            Question::DiffPath => Intent::Show(Subject::DiffAgainst(typed_path(text)?)),
            Question::Trace => Intent::Show(Subject::Trace(text.to_owned())),
            Question::Breakpoint => return toggle_breakpoint(here, text),
            Question::Runs(_) if text == LAST_RESULT => Intent::Show(Subject::Rates),
            Question::Runs(id) => {
                let repeat = text.parse().ok().filter(|n| (1..=RunOptions::MOST_REPEATS).contains(n));
                let repeat = repeat
                    .ok_or_else(|| Error::new(format!("Type a number from 1 to {}", RunOptions::MOST_REPEATS)))?;
                let compare = Change::Compare(Box::new(offers::experiment(here, *id, repeat)?));
                return Ok(vec![Intent::change(compare, None), Intent::Show(Subject::Rates)]);
            }
        }])
    }
}

/// A path as it is typed at a shell.
fn typed_path(typed: &str) -> Result<PathBuf> {
    let path = files::expand_home(typed);
    if typed.is_empty() || typed.ends_with('/') || path.is_dir() {
        return Err(Error::new("this needs a file name").hint("Type one, with its ending."));
    }
    Ok(path)
}

fn save(typed: &str, replacing: &mut Option<PathBuf>) -> Result<Intent> {
    let path = typed_path(typed)?;
    let exists = FileKind::of(&path) == Ok(FileKind::Fixture);
    if exists && replacing.replace(path.clone()).as_ref() != Some(&path) {
        return Err(Error::new(format!("{typed} already exists")).hint("Press Enter again to replace it."));
    }
    Ok(Intent::Save { path, replace: exists })
}

/// A built-in lives in the binary, so it is edited as a copy.
fn copy_built_in(here: &Selection<'_>, path: &Path) -> Result<Intent> {
    if path.exists() {
        return Err(Error::new(format!("{} already exists", path.display())).hint("Name another file."));
    }
    files::write_atomic(path, &here.engine()?.pipeline.source.text, Existing::Refuse)?;
    Ok(Intent::EditPipeline(files::absolute(path)))
}

fn toggle_breakpoint(here: &Selection<'_>, spec: &str) -> Result<Vec<Intent>> {
    let mut breakpoints = here.breakpoints.clone();
    let notice = if breakpoints.extract_if(.., |set| set.spec == spec).count() > 0 {
        format!("The breakpoint `{spec}` is cleared.")
    } else {
        breakpoints.push(here.rules()?.breakpoint(spec)?);
        format!("The breakpoint `{spec}` is set. c runs to it.")
    };
    Ok(vec![Intent::change(Change::Breakpoints(breakpoints), None), Intent::tell(notice)])
}
