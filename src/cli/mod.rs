//! The command line: arguments, commands, and reports for people and for scripts.

mod args;
mod author;
mod check;
mod completions;
mod doctor;
mod experiments;
mod export;
mod fixture_files;
mod fork;
mod import;
mod json_report;
mod listen;
mod look;
mod man;
mod open;
mod output;
mod probe;
mod proxy;
mod replay;
mod report;
mod resend;
mod resume_many;
mod review;
mod review_list;
mod run;
mod save;
mod session_names;
mod sessions;
mod show_handoff;
mod test;
mod test_report;
mod tools;

use std::process::ExitCode;

use args::{Cli, Command};
use clap::FromArgMatches;

use crate::base::{Error, ErrorKind, Result, log};
use crate::import::is_standard_input;
use crate::ops::Scanner;
use crate::session::Status;
use crate::{findings, sample, tui};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done,
    Failed,
    BadInput,
    Waiting,
    /// The status of a proxied app.
    App(u8),
}

impl Exit {
    /// Reports the error that ends a command.
    fn after(error: &Error) -> Self {
        tracing::error!(kind = ?error.kind, error = error as &dyn std::error::Error);
        output::error(error);
        match error.kind {
            ErrorKind::BadInput | ErrorKind::System | ErrorKind::InUse => Self::BadInput,
            ErrorKind::Failed => Self::Failed,
        }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Finished => Self::Done,
            Status::Failed => Self::Failed,
            Status::Paused | Status::NeedsReview | Status::Stopped => Self::Waiting,
        }
    }
}

pub fn main() -> ExitCode {
    let exit = match args::definition().try_get_matches().and_then(|mut given| Cli::from_arg_matches_mut(&mut given)) {
        Ok(cli) => log::start().and_then(|()| dispatch(cli)).unwrap_or_else(|error| Exit::after(&error)),
        // What `proxy --sample` starts. As a hidden command, it would still be offered by the shells' completions.
        Err(_) if std::env::args_os().skip(1).eq([sample::app::NAME]) => sample::app::run()
            .map(|said| output::result(&said))
            .map_or_else(|error| Exit::after(&error), |()| Exit::Done),
        Err(mistake) if mistake.use_stderr() => mistake.exit(),
        Err(help) => {
            output::note_failure(help.print());
            Exit::Done
        }
    };
    let exit = output::finish().map_or_else(|error| Exit::after(&error), |()| exit);
    ExitCode::from(match exit {
        Exit::Done => 0,
        Exit::Failed => 1,
        Exit::BadInput => 2,
        Exit::Waiting => 3,
        Exit::App(code) => code,
    })
}

fn dispatch(mut cli: Cli) -> Result<Exit> {
    cli.command.iter_mut().try_for_each(Command::resolve_sessions)?;
    findings::allow(&cli.allow)?;
    let reads_a_pipe = matches!(&cli.command, Some(Command::Open { file: Some(file), .. }) if is_standard_input(file));
    let screen = |first: &dyn Fn() -> Result<tui::First>| {
        let theme = tui::prepare(cli.theme.as_deref(), reads_a_pipe)?;
        output::remarks(&tui::run(theme, first()?)?);
        Ok(Exit::Done)
    };
    match &cli.command {
        None => screen(&|| Ok(tui::First::Start)),
        Some(Command::Step(new)) => screen(&|| Ok(open::workbench(run::start(new)?, None))),
        Some(Command::Open { file, pick, again, read_only, .. }) => screen(&|| {
            let file = file.clone().map_or_else(sample::trace::write, Ok)?;
            open::first_screen(&file, pick.run.as_deref(), again, *read_only)
        }),
        Some(Command::Run { new, json }) => run::headless(run::start(new)?, *json),
        Some(Command::Resume(args)) => match &args.sessions[..] {
            [one]
                if !one.is_dir()
                    && let Some(resender) = resend::open(one, None)? =>
            {
                resend::resume(resender, args)
            }
            [one] if !one.is_dir() => {
                run::resume(run::reopen(one, &args.again, args.reload, args.pipeline.as_deref())?, args.json)
            }
            _ => resume_many::run(args),
        },
        Some(Command::Fork(fork)) => fork::run(fork),
        Some(Command::Diff(diff)) => look::diff(diff),
        Some(Command::Trace { looked, text, field, json }) => look::trace(looked, text, *field, *json),
        Some(Command::Memory { file, id, on, json }) => look::memory(file, *id, on.branch, *json),
        Some(Command::Compare { file, id, pick, repeat, many }) => {
            experiments::compare(&look::to_run_from(file, pick.run.as_deref())?, *id, many.options(*repeat), many.json)
        }
        Some(Command::Eval { pipeline, inputs, repeat, many }) => {
            experiments::eval(pipeline, inputs, many.options(*repeat), many.json)
        }
        Some(Command::Probe(probe)) => probe::run(probe),
        Some(Command::Log { session }) => look::log(session),
        Some(Command::Doctor { models, json }) => doctor::check(models, *json),
        Some(Command::Tools { servers, json }) => tools::list(servers, *json),
        // A replay that calls nothing is a test, and needs nobody.
        Some(Command::Proxy(args))
            if proxy::is_headless(args.headless || args.replay.is_some() && args.from.is_none())? =>
        {
            proxy::headless(args)
        }
        Some(Command::Proxy(args)) => screen(&|| Ok(tui::First::Proxy(Box::new(proxy::start(args, true)?)))),
        Some(Command::Replay(replay)) => replay::run(replay),
        Some(Command::Import(args)) => import::import(args),
        Some(Command::Export(args)) => export::run(args, look::read_part(&args.looked)?),
        Some(Command::Listen(args)) if proxy::is_headless(args.headless)? => listen::headless(args),
        Some(Command::Listen(args)) => screen(&|| Ok(tui::First::Listener(Box::new(listen::start(args, true)?)))),
        Some(Command::Show { looked, request: Some(id), curl, .. }) => look::request(looked, id, *curl),
        Some(Command::Show { looked, id, field, json, .. }) if id.is_some() || field.is_some() => {
            show_handoff::run(look::read_part(looked)?, id.as_deref(), field.as_deref(), *json)
        }
        Some(Command::Sessions(args)) => sessions::run(args),
        Some(Command::Show { looked, json, .. }) => look::show(looked, *json),
        Some(Command::Review { command: Some(command), .. }) => review::run(command),
        Some(Command::Review { places, store, .. }) if tui::has_terminal() => {
            screen(&|| Ok(tui::First::Queue { scanner: Scanner::new(places)?, memory: store.memory.clone() }))
        }
        Some(Command::Review { places, .. }) => review_list::run(places, false),
        Some(Command::Save(args)) => save::run(args),
        Some(Command::Test(args)) => test::run(args),
        Some(Command::New { name, from }) => author::new(name, from),
        Some(Command::Check(args)) => check::run(args),
        Some(Command::Completions { shell }) => Ok(completions::print(*shell)),
        Some(Command::Man { folder }) => man::write_all(folder),
    }
}
