//! The flags that several commands take.

use std::path::PathBuf;

use clap::Args;

use super::values::{dollars, name_and_value, up_to};
use crate::base::Money;
use crate::pipeline::Budget;
use crate::runner::{JOBS, RunOptions};
use crate::session::{BranchId, catalog};

#[derive(Args, Default, PartialEq)]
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

#[derive(Args, Default, PartialEq)]
pub struct BreakpointArgs {
    /// Pause at AGENT (or only to:AGENT, from:AGENT), at warn, fail or finding, or where an expression such as
    /// "payload.risk == 'high'" holds. May be repeated
    #[arg(long = "break", value_name = "WHERE")]
    pub specs: Vec<String>,
}

#[derive(Args, Default, PartialEq)]
pub struct OnBranch {
    /// A branch, such as b1, in place of the current one
    #[arg(long, value_name = "ID")]
    pub branch: Option<BranchId>,
}

#[derive(Args, Default, PartialEq)]
pub struct MemoryArgs {
    /// Keep shared memory beyond the run, in a .json or .md file, or at redis[s]://HOST:PORT
    #[arg(long, value_name = "FILE|URL")]
    pub memory: Option<String>,
}

/// For going on with a stored run.
#[derive(Args, Default, PartialEq)]
pub struct ResumeArgs {
    #[command(flatten)]
    pub calls: Calls,
    #[command(flatten)]
    pub breaks: BreakpointArgs,
    #[command(flatten)]
    pub store: MemoryArgs,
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
    pub breaks: BreakpointArgs,
    #[command(flatten)]
    pub store: MemoryArgs,
    /// Where to log the session [default: a new file in the data folder]
    #[arg(long, value_name = "FILE")]
    pub session: Option<PathBuf>,
    #[command(flatten)]
    pub naming: Naming,
    /// Start at this receiver, and play its sender yourself
    #[arg(long, value_name = "AGENT", requires = "payload")]
    pub from: Option<String>,
    /// What the receiver named by --from is sent: JSON, or text or Markdown where its sender writes that
    #[arg(long, value_name = "FILE", requires = "from")]
    pub payload: Option<PathBuf>,
}

#[derive(Args)]
pub struct JudgeArgs {
    /// The model that answers judge('…') in an expectation [default: the one that answered last in the run]
    #[arg(long = "judge", id = "judge", value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
}

#[derive(Args)]
pub struct Naming {
    /// A name for the run, which then stands for its session in any command
    #[arg(long, value_name = "NAME", value_parser = catalog::run_name)]
    pub name: Option<String>,
}

/// For many runs at once.
#[derive(Args)]
pub struct ExperimentArgs {
    /// The most runs in flight
    #[arg(long, short, value_name = "N", default_value_t = JOBS, value_parser = up_to(64))]
    jobs: usize,
    /// Also count the runs that meet this, such as "'refund' in output.text" or "judge('Is it polite?')". `payload` is
    /// that of the last handoff. May be repeated
    #[arg(long, value_name = "EXPRESSION")]
    expect: Vec<String>,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    calls: Calls,
    /// Where to keep the sessions [default: a new folder in the data folder]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Print the result as one JSON document
    #[arg(long)]
    pub json: bool,
}

impl ExperimentArgs {
    pub fn options(&self, repeat: usize) -> RunOptions {
        let (model, budget) = (self.calls.model.clone(), self.calls.budget());
        RunOptions {
            repeat,
            jobs: self.jobs,
            model,
            budget,
            expect: self.expect.clone(),
            judge: self.judge.model.clone(),
            folder: self.out.clone(),
        }
    }
}

#[derive(Args)]
pub struct InConversation {
    /// Only this conversation of an app's run, by the number or the name that `show` lists
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
}

#[derive(Args)]
pub struct PickRun {
    /// Which run of a trace file that has several, by the number or the id that `show` lists
    #[arg(long, value_name = "ID")]
    pub run: Option<String>,
}

/// A run to look at, and which part of it.
#[derive(Args)]
pub struct Looked {
    /// A session, a fixture, or a trace or transcript of another tool. - reads standard input
    pub file: PathBuf,
    #[command(flatten)]
    pub pick: PickRun,
    #[command(flatten)]
    pub within: InConversation,
    #[command(flatten)]
    pub on: OnBranch,
}
