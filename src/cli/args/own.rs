//! The arguments of those commands that have many of their own.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand, ValueEnum};

use super::values::{name_and_expression, up_to};
use super::{BreakpointArgs, InConversation, JudgeArgs, Looked, MemoryArgs, Naming, OnBranch, PickRun, ResumeArgs};
use crate::runner::JOBS;
use crate::session::{CallId, HandoffId, Item};

#[derive(Args)]
pub struct Resume {
    /// Sessions, or folders to search for them
    #[arg(value_name = "DIR|SESSION", required = true)]
    pub sessions: Vec<PathBuf>,
    #[command(flatten)]
    pub again: ResumeArgs,
    /// Use the pipeline file as it is now, and check each held handoff again
    #[arg(long)]
    pub reload: bool,
    /// The same with this pipeline file, as after it has moved
    #[arg(long, value_name = "FILE")]
    pub pipeline: Option<PathBuf>,
    /// The most runs in flight
    #[arg(long, short, value_name = "N", default_value_t = JOBS, value_parser = up_to(64))]
    pub jobs: usize,
    /// Print the run, or the table of runs, as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Fork {
    /// The session file. Forking a fixture or another tool's trace starts a new session
    pub session: PathBuf,
    /// A handoff such as h2, or a tool call such as c3. With no flag, the sender is asked again, or the tool is run again
    pub id: Item,
    /// Give a tool call the text of this file as its result
    #[arg(long, value_name = "FILE", conflicts_with_all = ["retry", "payload"])]
    pub result: Option<PathBuf>,
    /// Replace its payload, or a tool call's arguments, with this file: JSON, or text or Markdown for such a handoff
    #[arg(long, value_name = "FILE", conflicts_with_all = ["retry", "note"])]
    pub payload: Option<PathBuf>,
    /// For an app's run or an import: send this in place of its request. It is JSON as `show --request` prints it, or only
    /// the fields to change
    #[arg(long, value_name = "FILE", conflicts_with_all = ["retry", "payload", "result", "reload"])]
    pub request: Option<PathBuf>,
    /// Keep this handoff, and run everything after it again
    #[arg(long, conflicts_with_all = ["retry", "payload", "result", "request", "note"])]
    pub after: bool,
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
    #[command(flatten)]
    pub pick: PickRun,
    /// Print the new branch as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Diff {
    /// A session, a fixture or another tool's trace, perhaps followed by :BRANCH or :HANDOFF
    pub file: PathBuf,
    /// Another such file, or one or two ids in the first
    #[arg(value_name = "FILE|ID", num_args = 0..=2)]
    pub others: Vec<PathBuf>,
    /// Which run of a trace file that has several. Give it twice for one on each side
    #[arg(long, value_name = "ID")]
    pub run: Vec<String>,
    /// Exit 1 if they differ
    #[arg(long)]
    pub exit_code: bool,
    /// Print the diff as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Probe {
    /// A session or a fixture. It is only read
    pub file: PathBuf,
    /// The handoff, such as h1
    pub id: HandoffId,
    /// The receiver to play [default: each that it goes to]
    #[arg(long, value_name = "AGENT")]
    pub to: Option<String>,
    /// The model that plays the receiver [default: the receiver's own]
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// The model that judges what it says [default: the same]
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub judge: Option<String>,
    /// Print the result as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Proxy {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub port: u16,
    /// The real server [default: what OPENAI_BASE_URL and ANTHROPIC_BASE_URL name, or else those providers]
    #[arg(long, value_name = "URL")]
    pub upstream: Option<String>,
    /// Where to log the session [default: a new file in the data folder]
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    #[command(flatten)]
    pub naming: Naming,
    /// Without the workbench: hold only at breakpoints, and end with the command's exit status
    #[arg(long)]
    pub headless: bool,
    /// Checklists by agent or tool
    #[arg(long, value_name = "FILE")]
    pub contracts: Option<PathBuf>,
    #[command(flatten)]
    pub breaks: BreakpointArgs,
    /// Answer from this fixture or session, and fail with a diff where a request has changed
    #[arg(long, value_name = "FIXTURE")]
    pub replay: Option<PathBuf>,
    /// Answer from it only before this handoff, and then go live
    #[arg(long, value_name = "ID", requires = "replay")]
    pub from: Option<HandoffId>,
    /// What a replay does not compare in the texts of a request. May be repeated
    #[arg(long, value_name = "REGEX", requires = "replay")]
    pub ignore: Vec<String>,
    /// Run a small built-in app against scripted replies. It needs no key
    #[arg(long, conflicts_with_all = ["command", "upstream", "replay"])]
    pub sample: bool,
    /// The app to start. With none, Baton prints the address to point one at
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Replay {
    /// A session, a fixture or a folder of fixtures. They are only read
    pub file: PathBuf,
    /// An agent to call for real, or `all`. May be repeated
    #[arg(long, value_name = "AGENT")]
    pub live: Vec<String>,
    /// The model for the live agents, in place of those that the pipeline names
    #[arg(long, value_name = "PROVIDER/NAME", requires = "live")]
    pub model: Option<String>,
    #[command(flatten)]
    pub judge: JudgeArgs,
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
        /// Sessions, or folders to search for them [default: all that you have started]
        #[arg(value_name = "DIR|FILE")]
        places: Vec<PathBuf>,
        /// Print the list as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Let a handoff or a tool call through. Then continue with `baton resume`
    #[command(
        after_help = "Examples:\n  baton review approve run.jsonl h2 --payload fixed.json\n  baton review approve run.jsonl c3"
    )]
    Approve {
        #[command(flatten)]
        target: Target,
        /// First replace the payload, or a tool call's arguments, with this file: JSON, or text or Markdown for such a handoff
        #[arg(long, value_name = "FILE")]
        payload: Option<PathBuf>,
        /// Take the text of this file as a tool call's result, and do not run it
        #[arg(long, value_name = "FILE", conflicts_with_all = ["payload", "force"])]
        result: Option<PathBuf>,
        /// Override the checks that fail
        #[arg(long)]
        force: bool,
        /// For an edit of an app's request: make it again in the later requests of its conversation
        #[arg(long, conflicts_with = "result")]
        stick: bool,
        #[command(flatten)]
        then: GoOn,
    },
    /// Clear an edit of an app's request that sticks
    #[command(after_help = "Example:\n  baton review unstick run.jsonl h3")]
    Unstick {
        /// The session file
        session: PathBuf,
        /// The edit, such as h3
        id: HandoffId,
    },
    /// Send a handoff back to its sender, which tries again at `baton resume`
    #[command(after_help = "Example:\n  baton review retry run.jsonl h2 --note 'Quote the order number'")]
    #[command(mut_arg("note", |note| note.help("What to tell the model, beside the failed checks")))]
    Retry {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        then: GoOn,
    },
    /// Answer a question that an agent has put to a person. Then continue with `baton resume`
    #[command(after_help = "Example:\n  baton review answer run.jsonl h2 'The March figures'")]
    Answer {
        /// The session file
        session: PathBuf,
        /// The question, such as h2
        id: HandoffId,
        /// The answer
        text: String,
        #[command(flatten)]
        then: GoOn,
    },
    /// Refuse a tool call. Its agent is told when you continue with `baton resume`
    #[command(after_help = "Example:\n  baton review deny run.jsonl c3 --note 'not that file'")]
    Deny {
        /// The session file
        session: PathBuf,
        /// The tool call, such as c3
        id: CallId,
        /// Why, for the agent and the record
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        #[command(flatten)]
        then: GoOn,
    },
    /// End the branch at a handoff
    #[command(after_help = "Example:\n  baton review abort run.jsonl h2 --note 'wrong topic'")]
    Abort(Target),
    /// Leave a comment on a handoff or a tool call, and decide nothing
    #[command(after_help = "Example:\n  baton review comment run.jsonl h2 'Asked legal'")]
    Comment {
        /// The session file
        session: PathBuf,
        /// What it is about, such as h2
        id: Item,
        /// The comment
        text: String,
    },
}

/// What follows a decision.
#[derive(Args, Default)]
pub struct GoOn {
    /// Continue the run at once, on your own models and tool servers
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub store: MemoryArgs,
}

#[derive(Args)]
pub struct Target {
    /// The session file
    pub session: PathBuf,
    /// What waits, such as h2
    pub id: Item,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("accept").multiple(true))]
pub struct Test {
    /// Fixtures, or folders to search for them
    #[arg(default_value = "sessions")]
    pub paths: Vec<PathBuf>,
    /// Accept what changed. A reply that answered another prompt is marked stale
    #[arg(long, group = "accept")]
    pub update: bool,
    /// Ask again for each stale or missing reply, and save the result
    #[arg(long, group = "accept")]
    pub record: bool,
    /// Accept a change also where it loses an edit, a decision or the end of the run
    #[arg(long, requires = "accept")]
    pub force: bool,
    /// An agent for --record to ask again although nothing is stale, or `all`. May be repeated
    #[arg(long, value_name = "AGENT", requires = "record")]
    pub live: Vec<String>,
    /// With --record, call a pipeline's tools again
    #[arg(long, requires = "record")]
    pub run_tools: bool,
    /// The model for --record, in place of those that the pipeline names
    #[arg(long, value_name = "PROVIDER/NAME", requires = "record")]
    pub model: Option<String>,
    #[command(flatten)]
    pub judge: JudgeArgs,
    /// Where the pipeline is now. --update keeps it
    #[arg(long, value_name = "FILE")]
    pub pipeline: Option<PathBuf>,
    /// What is not compared in an app's requests. May be repeated, and --update keeps it
    #[arg(long, value_name = "REGEX", requires = "command")]
    pub ignore: Vec<String>,
    /// Checklists for an app, in place of those that it was recorded with. --update keeps them
    #[arg(long, value_name = "FILE", requires = "command")]
    pub contracts: Option<PathBuf>,
    /// The server for --record of an app [default: as for `baton proxy`]
    #[arg(long, value_name = "URL", requires = "command")]
    pub upstream: Option<String>,
    /// Print the results as one JSON document
    #[arg(long)]
    pub json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// The app to run for each fixture that an app made. BATON_FIXTURE tells it which
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Save {
    /// The session file, or another tool's trace
    pub session: PathBuf,
    /// The fixture to write
    pub fixture: PathBuf,
    /// Replace the fixture if it exists, keeping what it expects. Also save a run that ended on a failed call
    #[arg(long)]
    pub force: bool,
    /// What must hold in every replay for a handoff, or for an agent's last, such as h1='payload.facts | length > 1', or
    /// for the result, such as "'refund' in output.text" or "judge('Is it polite?')". May be repeated
    #[arg(long, value_name = "[ID|AGENT=]EXPRESSION", value_parser = name_and_expression)]
    pub expect: Vec<(String, String)>,
    #[command(flatten)]
    pub judge: JudgeArgs,
    /// Mask the words that this matches, such as customers' names. May be repeated
    #[arg(long, value_name = "REGEX")]
    pub redact: Vec<String>,
    /// What a replay does not compare in an app's requests. May be repeated
    #[arg(long, value_name = "REGEX")]
    pub ignore: Vec<String>,
    #[command(flatten)]
    pub pick: PickRun,
    #[command(flatten)]
    pub within: InConversation,
    #[command(flatten)]
    pub on: OnBranch,
}

#[derive(Args)]
#[command(mut_arg("file", |file| file.help("A session, a fixture, another tool's trace, a pipeline file or a built-in's name")))]
pub struct Check {
    #[command(flatten)]
    pub looked: Looked,
    /// Print the findings as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Import {
    /// Traces, transcripts or recordings, which are only read. Spans and logs may be in several. - reads standard input
    #[arg(value_name = "FILE", required = true)]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub naming: Naming,
    /// The session to write [default: a new file in the data folder]
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    #[command(flatten)]
    pub pick: PickRun,
}

#[derive(Args)]
pub struct Listen {
    /// The port on 127.0.0.1 [default: any that is free, or 4318 with no command]
    #[arg(long, value_name = "N")]
    pub port: Option<u16>,
    /// Where to log the session [default: a new file in the data folder]
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    #[command(flatten)]
    pub naming: Naming,
    /// Without the workbench: only record, and end with the command's exit status
    #[arg(long)]
    pub headless: bool,
    /// The app to start. With none, Baton prints the address to point one at
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    pub looked: Looked,
    /// What to write
    #[arg(long, value_name = "FORMAT")]
    pub format: ExportFormat,
    /// A new file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Mask the words that this matches, such as customers' names. May be repeated
    #[arg(long, value_name = "REGEX")]
    pub redact: Vec<String>,
}

#[derive(Args)]
pub struct Sessions {
    /// Only those that have all these words in their name, source, status, inputs, output, agents or findings
    #[arg(value_name = "TEXT")]
    pub words: Vec<String>,
    /// Only those that were last written more than this many days ago
    #[arg(long, value_name = "DAYS")]
    pub older_than: Option<u32>,
    /// Delete those that are listed, after a confirmation
    #[arg(long, conflicts_with = "json")]
    pub delete: bool,
    /// Take that confirmation as given
    #[arg(long, requires = "delete")]
    pub yes: bool,
    /// Print the list as one JSON document
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    /// One page that needs no other file
    Html,
    /// A summary for a pull request
    #[value(alias = "md")]
    Markdown,
    /// OpenTelemetry spans, as JSON
    Otlp,
    /// The same as protobuf, which every OTLP receiver takes
    OtlpProto,
}
