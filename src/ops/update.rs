//! What a run tells whoever watches it, and how far it is told to go.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::base::Result;
use crate::engine::Prompt;
use crate::pipeline::Pipeline;
use crate::session::{Event, Item, Slot, Text, ToolUse};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Only ask the judges that are waited for, and carry out what a person decided before they had answered.
    Judges,
    /// Stop at the next handoffs, for the operator to decide.
    Step,
    /// Follow the pipeline's rules until the run ends, needs a person or meets a breakpoint.
    Continue,
}

pub enum Update {
    /// The session file was lost, and has been written again here.
    Moved { session: PathBuf, notice: String },
    /// These events are now on disk.
    Logged(Vec<Event>),
    /// What has just been logged came from another process, and did this.
    Reviewed { item: Item, is_a_comment: bool, notice: String },
    /// The current branch now runs with this version.
    Pipeline(Result<Arc<Pipeline>>),
    /// A call begins, once `wait` is over.
    Calling { slot: Slot, work: Work, wait: Duration },
    /// Why nothing seems to happen.
    Notice(String),
    /// More of the reply to a call in flight.
    Streamed { slot: Slot, text: String, reasoning: String },
}

pub enum Work {
    Ask {
        model: String,
        prompt: Prompt,
        /// Gives the request as JSON text. Making that takes long for a long conversation, and few people look.
        body: Box<dyn Fn() -> Text + Send>,
        notes: Vec<String>,
    },
    /// A tool server.
    Start(String),
    Tool(ToolUse),
}

impl Work {
    /// What its agent is doing.
    pub fn words(&self) -> String {
        match self {
            Self::Ask { model, .. } => format!("is asking {model}"),
            Self::Start(server) => format!("waits for the tool server {server} to start"),
            Self::Tool(tool) => format!("is calling {}", tool.summary()),
        }
    }

    pub fn notes(&self) -> &[String] {
        if let Self::Ask { notes, .. } = self { notes } else { &[] }
    }
}

pub type Watcher = Arc<dyn Fn(Update) + Send + Sync>;
