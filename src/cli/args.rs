//! The commands and their flags. Scripts depend on these names.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser, Subcommand};

use crate::base::Money;
use crate::pipeline::Budget;
use crate::runner::Terms;
use crate::session::{BranchId, HandoffId};

/// Step through multi-agent LLM runs, one handoff at a time. With no command, opens the start screen.
#[derive(Parser)]
#[command(
    name = "baton",
    version,
    after_help = "\
Examples:
  baton step researcher-writer                            Recorded replies: no key needed
  baton step researcher-writer --model ollama/llama3.2    A live model

Exit status: 0 done, 1 the run or a test failed, 2 bad usage or a bad file, 3 waiting for a person."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Colours of the workbench: terminal, dark, light, or one of your own
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    pub theme: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the workbench on a new run
    #[command(
        after_help = "Example:\n  baton step researcher-writer --input topic='Why ice floats' --model ollama/llama3.2"
    )]
    Step(NewRun),
    /// Open the workbench on a session or a fixture
    #[command(after_help = "Example:\n  baton open run.jsonl")]
    Open {
        /// A session or a fixture. Acting on a fixture starts a new session
        file: PathBuf,
        #[command(flatten)]
        again: Again,
    },
    /// Run a pipeline without the workbench, to the end or a review
    #[command(after_help = "Example:\n  baton run researcher-writer --session run.jsonl --json")]
    Run {
        #[command(flatten)]
        new: NewRun,
        /// Print the run as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Go on from where a session stopped
    #[command(after_help = "Example:\n  baton resume run.jsonl")]
    Resume {
        /// The session file
        session: PathBuf,
        #[command(flatten)]
        again: Again,
        /// Go on with the pipeline file as it is now
        #[arg(long)]
        reload: bool,
        /// Print the run as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Do a handoff over on a new branch. `baton resume` then goes on
    #[command(after_help = "Examples:
  baton fork run.jsonl h1 --payload fixed.json    Edit its payload
  baton fork run.jsonl h2 --reload                Re-run it with the pipeline file as it is now
  baton fork run.jsonl h2 --model ollama/qwen3    Re-run it on another model")]
    Fork(Fork),
    /// Show how two handoffs, branches or files differ
    #[command(after_help = "Examples:
  baton diff run.jsonl                     The current branch against its parent
  baton diff run.jsonl h3                  An edit or a retry against what it replaces
  baton diff run.jsonl b1 b3               Two branches, or two handoffs
  baton diff old.json run.jsonl:b2         Two files, each with an optional branch or handoff")]
    Diff(Diff),
    /// Follow a word, number or phrase through a run, to where it is dropped or changed
    #[command(after_help = "Example:\n  baton trace run.jsonl 'no peanuts'")]
    Trace {
        /// A session or a fixture
        file: PathBuf,
        /// What to follow
        #[arg(allow_negative_numbers = true)]
        text: String,
        /// Take TEXT as the name of a field, such as budget or rules.0, and follow that field's value
        #[arg(long)]
        field: bool,
        #[command(flatten)]
        on: OnBranch,
        /// Print the trace as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Show shared memory as of a handoff, with each key's changelog
    #[command(after_help = "Example:\n  baton memory run.jsonl h3")]
    Memory {
        /// A session or a fixture
        file: PathBuf,
        /// The handoff [default: where the run stands]
        id: Option<HandoffId>,
        #[command(flatten)]
        on: OnBranch,
        /// Print it as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Run from a handoff many times, original against edited, and count what passes
    #[command(after_help = "Example:\n  baton compare run.jsonl --repeat 20")]
    Compare {
        /// A session or a fixture. It is only read
        file: PathBuf,
        /// The handoff that was edited or re-run, or the one that replaces it [default: the latest change]
        id: Option<HandoffId>,
        /// The runs on each side
        #[arg(long, short = 'n', value_name = "N", default_value_t = 10, value_parser = repeats())]
        repeat: usize,
        #[command(flatten)]
        many: Many,
    },
    /// Run a pipeline on each row of a data set, and count what passes
    #[command(after_help = "Example:\n  baton eval triage.toml --inputs tickets.jsonl --repeat 3")]
    Eval {
        /// A pipeline file or a built-in name
        pipeline: PathBuf,
        /// One JSON object a line, with the pipeline's inputs as its keys
        #[arg(long, value_name = "FILE.jsonl")]
        inputs: PathBuf,
        /// The runs of each row
        #[arg(long, short = 'n', value_name = "N", default_value_t = 1, value_parser = repeats())]
        repeat: usize,
        #[command(flatten)]
        many: Many,
    },
    /// Run a recording again with some agents live, and show what changed
    #[command(after_help = "Examples:
  baton replay sessions/ticket.json --live responder --model ollama/llama3.2
  baton replay run.jsonl --live all --model openai/gpt-5.4-mini")]
    Replay(Replay),
    /// Report on a session or a fixture
    #[command(after_help = "Examples:\n  baton show run.jsonl --json\n  baton show run.jsonl --request h1 --curl")]
    Show {
        /// A session or a fixture
        file: PathBuf,
        /// Print the exact request body of a call (c1), or of a handoff's last call (h1)
        #[arg(long, value_name = "ID", conflicts_with = "json")]
        request: Option<String>,
        /// Print that request as a curl command, without the key
        #[arg(long, requires = "request")]
        curl: bool,
        #[command(flatten)]
        on: OnBranch,
        /// Print the run as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Decide the handoffs that wait for a person. With no command, opens the queue
    #[command(after_help = "Examples:\n  baton review\n  baton review list")]
    Review {
        #[command(subcommand)]
        command: Option<Review>,
    },
    /// Freeze a session's current branch as a fixture
    #[command(after_help = "Example:\n  baton save run.jsonl sessions/tides.json")]
    Save {
        /// The session file
        session: PathBuf,
        /// The fixture to write
        fixture: PathBuf,
        /// Replace the fixture if it exists. What it expects is kept
        #[arg(long)]
        force: bool,
        /// What must hold for a handoff in every replay, such as h1='payload.facts | length > 1'. May be repeated
        #[arg(long, value_name = "ID=EXPRESSION", value_parser = id_and_expression)]
        expect: Vec<(HandoffId, String)>,
        #[command(flatten)]
        on: OnBranch,
    },
    /// Replay fixtures offline against the current pipelines
    #[command(
        after_help = "Examples:\n  baton test\n  baton test sessions/tides.json --record --model ollama/llama3.2"
    )]
    Test(Test),
    /// Start a pipeline from a built-in, with its recording
    #[command(after_help = "Example:\n  baton new triage && baton step triage.toml")]
    New {
        /// Writes NAME.toml and sessions/NAME.json
        name: PathBuf,
        /// The built-in to copy
        #[arg(long, value_name = "BUILT-IN", default_value = "researcher-writer")]
        from: String,
    },
    /// Find the mistakes in a pipeline without calling a model
    #[command(after_help = "Example:\n  baton check triage.toml")]
    Check {
        /// A pipeline file or a built-in name
        pipeline: PathBuf,
    },
}

#[derive(Args)]
pub struct Calls {
    /// The model for every agent, in place of those that the pipeline names
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Make no further call once the run has used this many tokens
    #[arg(long, value_name = "TOKENS")]
    token_budget: Option<u64>,
    /// Make no further call once the run has cost this many US dollars
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    usd_budget: Option<Money>,
}

impl Calls {
    pub fn budget(&self) -> Budget {
        Budget { tokens: self.token_budget, usd: self.usd_budget }
    }
}

#[derive(Args)]
pub struct Breaks {
    /// Pause at AGENT (or only to:AGENT, from:AGENT), at warn or fail, or where an expression such as
    /// "payload.risk == 'high'" holds. May be repeated
    #[arg(long = "break", value_name = "WHERE")]
    pub specs: Vec<String>,
}

#[derive(Args)]
pub struct OnBranch {
    /// A branch, such as b1, in place of the current one
    #[arg(long, value_name = "ID")]
    pub branch: Option<BranchId>,
}

#[derive(Args)]
pub struct InStore {
    /// Keep shared memory beyond the run, in a JSON file or at redis://HOST:PORT
    #[arg(long, value_name = "FILE|URL")]
    pub memory: Option<String>,
}

/// For going on with a stored run.
#[derive(Args)]
pub struct Again {
    #[command(flatten)]
    pub calls: Calls,
    #[command(flatten)]
    pub breaks: Breaks,
    #[command(flatten)]
    pub store: InStore,
    #[command(flatten)]
    pub on: OnBranch,
}

#[derive(Args)]
pub struct NewRun {
    /// A pipeline file or a built-in name
    pub pipeline: PathBuf,
    /// Set one of the pipeline's inputs. NAME=@FILE reads a file. May be repeated
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub inputs: Vec<(String, String)>,
    #[command(flatten)]
    pub calls: Calls,
    #[command(flatten)]
    pub breaks: Breaks,
    #[command(flatten)]
    pub store: InStore,
    /// Where to log the session [default: a new file in the data folder]
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    /// Start at this receiver, and play its sender yourself
    #[arg(long, value_name = "AGENT", requires = "payload")]
    pub from: Option<String>,
    /// The JSON that the receiver named by --from is sent
    #[arg(long, value_name = "FILE", requires = "from")]
    pub payload: Option<PathBuf>,
}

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

/// For many runs at once.
#[derive(Args)]
pub struct Many {
    /// The most runs in flight
    #[arg(long, short, value_name = "N", default_value_t = Terms::JOBS, value_parser = up_to(64))]
    jobs: usize,
    /// Also count the runs whose last handoff meets this, such as "'refund' in payload.text". May be repeated
    #[arg(long, value_name = "EXPRESSION")]
    expect: Vec<String>,
    #[command(flatten)]
    calls: Calls,
    /// Where to keep the sessions [default: a new folder in the data folder]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Print the result as one JSON document
    #[arg(long)]
    pub json: bool,
}

impl Many {
    pub fn terms(&self, repeat: usize) -> Terms {
        let (model, budget) = (self.calls.model.clone(), self.calls.budget());
        Terms { repeat, jobs: self.jobs, model, budget, expect: self.expect.clone(), folder: self.out.clone() }
    }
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

fn name_and_value(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE, such as topic=tides")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn id_and_expression(text: &str) -> Result<(HandoffId, String), String> {
    let (id, expression) = text.split_once('=').unwrap_or_default();
    let id = id.trim().parse().map_err(|_| "write ID=EXPRESSION, such as h1='payload.facts | length > 1'")?;
    Ok((id, expression.to_owned()))
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

fn repeats() -> RangedU64ValueParser<usize> {
    up_to(Terms::MOST_REPEATS)
}

fn dollars(text: &str) -> Result<Money, &'static str> {
    text.trim_start_matches('$').parse().ok().and_then(Money::from_dollars).ok_or("write an amount such as 0.50")
}
