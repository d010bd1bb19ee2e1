//! The commands and their flags. Scripts depend on these names.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::base::Money;
use crate::pipeline::Budget;
use crate::session::HandoffId;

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
        calls: Calls,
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
        calls: Calls,
        /// Print the run as one JSON document
        #[arg(long)]
        json: bool,
    },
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
        /// Print the run as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// List and decide the handoffs that wait for a person
    #[command(after_help = "Example:\n  baton review list")]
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
        /// Replace the fixture if it exists
        #[arg(long)]
        force: bool,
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
pub struct NewRun {
    /// A pipeline file or a built-in name
    pub pipeline: PathBuf,
    /// Set one of the pipeline's inputs. NAME=@FILE reads a file. May be repeated
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub inputs: Vec<(String, String)>,
    #[command(flatten)]
    pub calls: Calls,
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

fn dollars(text: &str) -> Result<Money, &'static str> {
    text.trim_start_matches('$').parse().ok().and_then(Money::from_dollars).ok_or("write an amount such as 0.50")
}
