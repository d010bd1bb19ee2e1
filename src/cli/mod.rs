//! The command line: arguments, commands, and reports for people and for scripts.

mod args;
mod author;
mod fixtures;
mod json_report;
mod output;
mod report;
mod review;
mod run;

use std::process::ExitCode;

use clap::Parser;

use crate::base::Result;
use crate::runner::Runner;
use crate::session::Status;
use crate::tui;
use args::{Cli, Command};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadInput = 2,
    Waiting = 3,
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Finished => Self::Done,
            Status::Failed => Self::Failed,
            Status::Paused | Status::NeedsReview => Self::Waiting,
        }
    }
}

pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        output::error(&error);
        Exit::BadInput
    });
    ExitCode::from(exit as u8)
}

fn dispatch(cli: Cli) -> Result<Exit> {
    let workbench = |open: &dyn Fn() -> Result<Option<tui::Opened>>| {
        let theme = tui::prepare(cli.theme.as_deref())?;
        tui::run(theme, open()?)?.iter().for_each(|line| output::progress(line));
        Ok(Exit::Done)
    };
    match &cli.command {
        None => workbench(&|| Ok(None)),
        Some(Command::Step(new)) => {
            workbench(&|| Ok(Some(tui::Opened { runner: Runner::start(run::launch(new)?)?, file: None })))
        }
        Some(Command::Open { file, calls }) => {
            workbench(&|| Ok(Some(tui::Opened { runner: run::reopen(file, calls)?, file: Some(file.clone()) })))
        }
        Some(Command::Run { new, json }) => run::headless(Runner::start(run::launch(new)?)?, *json),
        Some(Command::Resume { session, calls, json }) => run::resume(run::reopen(session, calls)?, *json),
        Some(Command::Show { file, request: Some(id), curl, .. }) => run::show_request(file, id, *curl),
        Some(Command::Show { file, json, .. }) => run::show(file, *json),
        Some(Command::Review { command }) => review::run(command.as_ref()),
        Some(Command::Save { session, fixture, force }) => fixtures::save(session, fixture, *force),
        Some(Command::Test(test)) => fixtures::test(test),
        Some(Command::New { name, from }) => author::new(name, from),
        Some(Command::Check { pipeline }) => author::check(pipeline),
    }
}
