//! The arguments of those commands that have many of their own.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{InStore, OnBranch};
use crate::session::HandoffId;

#[derive(Args)]
pub struct Fork {
    /// The session file. Forking a fixture starts a new session
    pub session: PathBuf,
    /// The handoff, such as h2. With neither --payload nor --retry, its sender is asked afresh
    pub id: HandoffId,
    /// Replace its payload with this JSON
    #[arg(long, value_name = "FILE", conflicts_with_all = ["retry", "note"])]
    pub payload: Option<PathBuf>,
    /// Ask its sender again, with the failed checks and --note in the prompt
    #[arg(long)]
    pub retry: bool,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
    /// The model for every call on the new branch
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Run the new branch with the pipeline file as it is now
    #[arg(long)]
    pub reload: bool,
    /// Print the new branch as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Diff {
    /// A session or a fixture, perhaps followed by :BRANCH or :HANDOFF
    pub file: PathBuf,
    /// Another such file, or one or two ids in the first
    #[arg(value_name = "FILE|ID", num_args = 0..=2)]
    pub others: Vec<PathBuf>,
    /// Exit 1 if they differ
    #[arg(long)]
    pub exit_code: bool,
    /// Print the diff as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Replay {
    /// A session or a fixture. It is only read
    pub file: PathBuf,
    /// An agent to call for real, or `all`. May be repeated
    #[arg(long, value_name = "AGENT")]
    pub live: Vec<String>,
    /// The model for the live agents, in place of those that the pipeline names
    #[arg(long, value_name = "PROVIDER/NAME", requires = "live")]
    pub model: Option<String>,
    /// Where to log the new run [default: a new file in the data folder]
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    #[command(flatten)]
    pub on: OnBranch,
    /// Print the new run and the diff as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Review {
    /// List what waits, with its note and failed checks
    #[command(after_help = "Example:\n  baton review list --json")]
    List {
        /// The sessions to look in [default: all that you have started]
        sessions: Vec<PathBuf>,
        /// Print the list as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Let a handoff through. `baton resume` then goes on
    #[command(after_help = "Example:\n  baton review approve run.jsonl h2 --payload fixed.json")]
    Approve {
        #[command(flatten)]
        target: Target,
        /// Replace the payload with this JSON first
        #[arg(long, value_name = "FILE")]
        payload: Option<PathBuf>,
        /// Override the checks that fail
        #[arg(long)]
        force: bool,
        #[command(flatten)]
        store: InStore,
    },
    /// Answer a question that an agent has put to a person. `baton resume` then goes on
    #[command(after_help = "Example:\n  baton review answer run.jsonl h2 'The March figures'")]
    Answer {
        /// The session file
        session: PathBuf,
        /// The question, such as h2
        id: HandoffId,
        /// The answer
        text: String,
    },
    /// End the branch at a handoff
    #[command(after_help = "Example:\n  baton review abort run.jsonl h2 --note 'wrong topic'")]
    Abort(Target),
}

#[derive(Args)]
pub struct Target {
    /// The session file
    pub session: PathBuf,
    /// The handoff, such as h2
    pub id: HandoffId,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Args)]
pub struct Test {
    /// Fixtures, or folders to search for them
    #[arg(default_value = "sessions")]
    pub paths: Vec<PathBuf>,
    /// Accept what changed. A reply that answered another prompt is marked stale
    #[arg(long)]
    pub update: bool,
    /// Ask --model again for each stale or missing reply, and save the result
    #[arg(long, requires = "model")]
    pub record: bool,
    /// The model for --record
    #[arg(long, value_name = "PROVIDER/NAME", requires = "record")]
    pub model: Option<String>,
}
