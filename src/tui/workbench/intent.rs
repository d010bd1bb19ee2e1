//! What a part of the screen asks of the workbench. No part changes another.

use std::path::PathBuf;

use super::worker::{Change, Job};
use crate::engine::Choice;
use crate::ops::Pace;
use crate::session::{Action, CallId, HandoffId};
use crate::tui::effect::Effect;
use crate::tui::theme::Tone;

pub enum Intent {
    Send(Job),
    /// Cancels the job in progress.
    Cancel,
    Probe(HandoffId),
    Effect(Effect),
    /// In the user's editor. It is the run's pipeline file from here on.
    EditPipeline(PathBuf),
    Ask(Question),
    Show(Subject),
    CloseOverlay,
    OpenOverview,
    NextFinding,
    /// Of a finding, both by their index.
    GoToEvidence(usize, usize),
    Select(HandoffId),
    /// That of this handoff, or else all.
    ShowConversation(Option<HandoffId>),
    /// By so many rows of the Run pane.
    MoveSelection(isize),
    Search(String),
    /// As a fixture.
    Save {
        path: PathBuf,
        replace: bool,
    },
    Export {
        path: PathBuf,
        /// A pattern for what to mask.
        redact: Option<String>,
    },
    Edit {
        outside: bool,
    },
    EditField(FieldAction),
    /// Opens the editor at this field, or else at the next that is at fault.
    GoToProblem(Option<String>),
    Notice(String, Tone),
}

impl Intent {
    pub fn change(change: Change, pace: Option<Pace>) -> Self {
        Self::Send(Job { change: Some(change), pace })
    }

    pub fn decide(handoff: HandoffId, action: Action, pace: Option<Pace>) -> Self {
        Self::change(Change::Decide(Choice { handoff, action, note: None }), pace)
    }

    pub fn advance(pace: Pace) -> Self {
        Self::Send(Job { change: None, pace: Some(pace) })
    }

    pub fn tell(message: impl Into<String>) -> Self {
        Self::Notice(message.into(), Tone::Accent)
    }
}

/// What a dialog asks.
#[derive(Clone, PartialEq, Eq)]
pub enum Question {
    ReviewNote(HandoffId),
    /// For a decision on a handoff that is marked for review, and how far to run after it.
    Reason(HandoffId, Action, Option<Pace>),
    Answer(HandoffId),
    DenyNote(CallId),
    RetryNote(HandoffId),
    RerunModel(HandoffId),
    /// `replacing` is the fixture that the operator has been warned about.
    SavePath {
        replacing: Option<PathBuf>,
    },
    ExportPath,
    /// For the export to this file.
    Redaction(PathBuf),
    CopyPath,
    PipelineFile,
    Conversation,
    /// For the agent of a handoff.
    Name(HandoffId),
    /// The contracts file that is to keep that name.
    KeepName(HandoffId, String),
    DiffPath,
    Model,
    Search,
    Trace,
    Breakpoint,
    Runs(HandoffId),
    /// With the pointer to the object that gets it.
    NewField(String),
    /// Of a message in the request of a handoff, by their pointers.
    Text(HandoffId, Vec<String>),
}

/// What an overlay shows.
#[derive(Clone, PartialEq, Eq)]
pub enum Subject {
    Help,
    Costs,
    /// The request in flight, or else the last call.
    Request,
    Call(CallId),
    /// By its place among several.
    Diff(isize),
    DiffAgainst(PathBuf),
    Preview(isize),
    Trace(String),
    TraceOfField(String),
    Memory,
    Rates,
    Output,
}

/// What to do to the field at a JSON Pointer.
pub enum FieldAction {
    /// With the place in its text to start at. A field that is missing is added.
    Edit(String, Option<usize>),
    /// Edits what a check has refused there.
    Mend(String),
    /// A new field, or a new item that takes this place in its list.
    Add(String),
    Remove(String),
    Null(String),
}
