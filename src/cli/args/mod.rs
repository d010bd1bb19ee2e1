//! The commands and their flags. Scripts depend on these names.

mod groups;
mod own;
mod shared;
mod values;

use std::path::PathBuf;

use clap::{Parser, Subcommand};
pub use groups::{definition, grouped};
pub use own::*;
pub use shared::*;
use values::repeats;

use crate::session::HandoffId;

/// Find and fix the handoff that went wrong in a multi-agent LLM run
#[derive(Parser)]
#[command(
    name = "baton",
    version,
    after_help = "\
Examples, which answer from scripts and need no key:
  baton step researcher-writer  # step through a pipeline
  baton proxy --sample          # step through an app
  baton open --sample           # look at a trace

With no command, Baton opens its start screen.
`baton COMMAND --help` gives a command's flags and examples.

Exit status: 0 done, 1 the run or a test failed, 2 bad usage or a bad file,
3 waiting for a person."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Colours of the workbench: terminal, dark, light, or one of your own
    #[arg(long, global = true, value_name = "NAME", display_order = 100)]
    pub theme: Option<String>,
    /// Report no finding of this kind, such as prompt-jump. May be repeated
    #[arg(long, global = true, value_name = "KIND", value_delimiter = ',', display_order = 101)]
    pub allow: Vec<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Step through a pipeline in the workbench
    #[command(after_help = "Example:\n  baton step researcher-writer --input topic=Tides --model ollama/llama3.2")]
    Step(NewRun),
    /// Open a session, a fixture or a trace in the workbench
    #[command(after_help = "Examples:\n  baton open run.jsonl\n  baton open trace.json\n  baton open --sample")]
    Open {
        /// A session, a fixture, or a trace or transcript of another tool. Acting on a fixture starts a new session
        #[arg(required_unless_present = "sample")]
        file: Option<PathBuf>,
        /// Open a small built-in trace, whose replies are scripted
        #[arg(long, conflicts_with = "file")]
        sample: bool,
        #[command(flatten)]
        pick: PickRun,
        #[command(flatten)]
        again: ResumeArgs,
        /// Only look, and follow a run that another process is writing
        #[arg(long, conflicts_with_all = ["model", "token_budget", "usd_budget", "specs", "memory", "branch"])]
        read_only: bool,
    },
    /// Run a pipeline without the workbench
    #[command(after_help = "Example:\n  baton run researcher-writer --session run.jsonl --json")]
    Run {
        #[command(flatten)]
        new: NewRun,
        /// Print the run as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Continue a run from where it stopped
    #[command(after_help = "Examples:
  baton resume run.jsonl
  baton resume held/           # all that has been decided, a few at a time
  baton resume held/ --reload  # judge what is held by today's contracts")]
    Resume(Resume),
    /// Edit or re-run a handoff on a new branch, for `resume` to continue
    #[command(after_help = "Examples:
  baton fork run.jsonl h1 --payload fixed.json  # edit its payload
  baton fork run.jsonl h2 --reload              # re-run it with today's file
  baton fork run.jsonl h1 --after --reload      # keep it, and re-run the rest
  baton fork run.jsonl h2 --model ollama/qwen3  # re-run it on another model
  baton fork run.jsonl c2 --result other.txt    # replace a tool's result
  baton fork app.jsonl h2 --request fixed.json  # ask again without the app")]
    Fork(Fork),
    /// Show how two handoffs, branches or files differ
    #[command(after_help = "Examples:
  baton diff run.jsonl              # the current branch against its parent
  baton diff run.jsonl h3           # an edit or a retry against its original
  baton diff run.jsonl b1 b3        # two branches, or two handoffs
  baton diff old.json run.jsonl:b2  # two files, or a branch or handoff of one")]
    Diff(Diff),
    /// Find where in a run a word or a number is dropped or changed
    #[command(after_help = "Example:\n  baton trace run.jsonl 'no peanuts'")]
    Trace {
        #[command(flatten)]
        looked: Looked,
        /// What to follow
        #[arg(allow_negative_numbers = true)]
        text: String,
        /// Take TEXT as the name of a field, such as budget or rules.0, and follow that field's value
        #[arg(long)]
        field: bool,
        /// Print the trace as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Show a run's shared memory, and who changed each key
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
    /// Run the original and your fix many times, and compare pass rates
    #[command(after_help = "Example:\n  baton compare run.jsonl --repeat 20")]
    Compare {
        /// A session, a fixture or another tool's trace. It is only read
        file: PathBuf,
        /// The handoff that was edited or re-run, or the one that replaces it [default: the latest change]
        id: Option<HandoffId>,
        #[command(flatten)]
        pick: PickRun,
        /// The runs on each side
        #[arg(long, short = 'n', value_name = "N", default_value_t = 10, value_parser = repeats())]
        repeat: usize,
        #[command(flatten)]
        many: ExperimentArgs,
    },
    /// Check that a payload alone tells a fresh receiver enough
    #[command(after_help = "Example:\n  baton probe run.jsonl h1 --model ollama/llama3.2")]
    Probe(Probe),
    /// Print who decided what in a run, as JSON lines
    #[command(after_help = "Example:\n  baton log run.jsonl")]
    Log {
        /// A session or a fixture
        session: PathBuf,
    },
    /// Check your config, keys, tool servers and models
    #[command(
        after_help = "Examples:\n  baton doctor                  # calls no model\n  baton doctor ollama/llama3.2  # makes four small calls"
    )]
    Doctor {
        /// The models to try, as PROVIDER/NAME
        #[arg(value_name = "MODEL")]
        models: Vec<String>,
        /// Print the results as one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Start the tool servers in your config, and list their tools
    #[command(after_help = "Examples:\n  baton tools\n  baton tools fetch --json")]
    Tools {
        /// The servers to start [default: all]
        servers: Vec<String>,
        /// Print the list as one JSON document, with each tool's schema
        #[arg(long)]
        json: bool,
    },
    /// Run a pipeline on each row of a data set, and count what passes
    #[command(after_help = "Example:\n  baton eval triage.toml --inputs tickets.jsonl --repeat 3")]
    Eval {
        /// A pipeline file or a built-in name
        pipeline: PathBuf,
        /// A .csv file with a column for each input, or one JSON object a line
        #[arg(long, value_name = "FILE")]
        inputs: PathBuf,
        /// The runs of each row
        #[arg(long, short = 'n', value_name = "N", default_value_t = 1, value_parser = repeats())]
        repeat: usize,
        #[command(flatten)]
        many: ExperimentArgs,
    },
    /// Replay a run with some agents live, and show what changed
    #[command(after_help = "Examples:
  baton replay sessions/ticket.json --live responder --model ollama/llama3.2
  baton replay run.jsonl --live all --model openai/gpt-5.4-mini")]
    Replay(Replay),
    /// Step through your own app's agents, with no change to its code
    #[command(after_help = "Examples:
  baton proxy --sample                                         # needs no key
  baton proxy -- python app.py
  baton proxy --headless --session run.jsonl -- python app.py  # only record
  baton proxy --replay sessions/app.json -- python app.py      # test offline")]
    Proxy(Proxy),
    /// Keep another tool's trace as a session
    #[command(after_help = "Examples:
  baton import trace.json --session run.jsonl
  baton import spans.jsonl logs.jsonl --run 3  # one run of many")]
    Import(Import),
    /// Receive an app's OpenTelemetry traces while it runs
    #[command(after_help = "Examples:
  baton listen -- python app.py
  baton listen --headless --session run.jsonl -- python app.py")]
    Listen(Listen),
    /// Write a run as a web page, as Markdown, or for a tracing tool
    #[command(after_help = "Examples:
  baton export last --format html --output run.html
  baton export last --format markdown --redact 'Ada \\w+'
  baton export run.jsonl --format otlp --output trace.json")]
    Export(Export),
    /// Print a run or one handoff, or list the runs in a trace
    #[command(after_help = "Examples:
  baton show last
  baton show run.jsonl h2 --field steps.0.owner
  baton show run.jsonl --request h1 --curl")]
    Show {
        #[command(flatten)]
        looked: Looked,
        /// A handoff such as h2, or an agent for its last
        #[arg(conflicts_with = "request")]
        id: Option<String>,
        /// Print only this value of its payload, such as note or steps.0.owner. With no ID, of the run's output
        #[arg(long, value_name = "PATH", conflicts_with = "request")]
        field: Option<String>,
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
    /// List, search and delete your runs
    #[command(after_help = "Examples:
  baton sessions refund                    # search them
  baton sessions --older-than 30 --delete  # asks first")]
    Sessions(Sessions),
    /// Decide the handoffs and tool calls that wait for a person
    #[command(
        after_help = "Examples:\n  baton review        # opens the queue\n  baton review held/  # for the runs in a folder\n  baton review list held/",
        args_conflicts_with_subcommands = true
    )]
    Review {
        #[command(subcommand)]
        command: Option<Review>,
        /// Sessions, or folders to search for them [default: all that you have started]
        #[arg(value_name = "DIR|FILE")]
        places: Vec<PathBuf>,
        #[command(flatten)]
        store: MemoryArgs,
    },
    /// Save a run as a fixture, for `test` to replay
    #[command(after_help = "Example:\n  baton save run.jsonl sessions/tides.json")]
    Save(Save),
    /// Replay fixtures offline against your pipelines or your app
    #[command(after_help = "Examples:
  baton test
  baton test sessions/tides.json --record --model ollama/llama3.2
  baton test sessions/app.json -- python app.py")]
    Test(Test),
    /// Start a pipeline of your own from a built-in one
    #[command(after_help = "Example:\n  baton new triage && baton step triage.toml")]
    New {
        /// Writes NAME.toml and sessions/NAME.json
        name: PathBuf,
        /// The built-in to copy
        #[arg(long, value_name = "BUILT-IN", default_value = "researcher-writer")]
        from: String,
    },
    /// Print what went wrong in a run, or the mistakes in a pipeline
    #[command(after_help = "Examples:
  baton check run.jsonl --allow prompt-jump    # exits 1 on a fault
  baton check triage.toml")]
    Check(Check),
    /// Print the script that completes commands in your shell
    #[command(after_help = "Examples:
  source <(baton completions bash)    # in ~/.bashrc
  source <(baton completions zsh)     # in ~/.zshrc, after compinit
  baton completions fish > ~/.config/fish/completions/baton.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write the man pages to a folder
    #[command(after_help = "Example:\n  baton man ~/.local/share/man/man1")]
    Man {
        /// Where to write them
        folder: PathBuf,
    },
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn check(command: &clap::Command, name: &str) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples = Vec::from_iter(help.lines().filter_map(|line| line.strip_prefix("  ")?.split("  ").next()));
        assert!(examples.iter().any(|example| example.starts_with(name)), "`{name} --help` has no example");
        assert!(help.lines().all(|line| line.chars().count() <= 80), "a terminal would break an example of `{name}`");
        for example in examples.iter().flat_map(|it| it.split(" && ")).filter(|it| it.starts_with("baton")) {
            let words = shlex::split(example.split(" > ").next().unwrap()).unwrap();
            assert!(Cli::try_parse_from(words).is_ok(), "{example}");
        }
        assert!(include_str!("../../../docs/reference/commands.md").contains(name), "the manual lacks `{name}`");
        command.get_subcommands().for_each(|sub| check(sub, &format!("{name} {}", sub.get_name())));
    }

    #[test]
    fn every_command_is_in_the_manual_and_has_an_example_that_parses() {
        check(&Cli::command(), "baton");
    }
}
