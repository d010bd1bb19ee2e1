//! `listen`, without the workbench.

use super::{Exit, args, check, output};
use crate::base::Result;
use crate::base::signals::Signals;
use crate::listen::{self, Listener, Options, Report};
use crate::ops::Snapshot;

pub fn start(args: &args::Listen, keeps_output: bool) -> Result<Listener> {
    Listener::bind(Options {
        port: args.port,
        session: args.session.clone(),
        title: args.naming.name.clone(),
        command: args.command.clone(),
        keeps_output,
    })
}

pub fn headless(args: &args::Listen) -> Result<Exit> {
    crate::base::runtime()?.block_on(async {
        let (mut signals, mut listener) = (Signals::new()?, start(args, false)?);
        listener.serve()?;
        output::progress(&format!("session: {}\nport {}", listener.session.display(), listener.port.number));
        if listener.app.is_none() {
            let variables = listen::variables(listener.port.number);
            variables.iter().for_each(|(name, value)| output::result(&format!("export {name}={value}")));
        }
        let (mut last, mut code, mut is_asked_to_end) = (None::<Box<Snapshot>>, 0, false);
        let result = loop {
            tokio::select! {
                report = listener.reports.recv() => match report {
                    Some(Report::Run(snapshot)) => {
                        let total = &snapshot.run.total;
                        let is_news = last.as_ref().is_none_or(|last| last.run.total.calls != total.calls);
                        output::remarks(is_news.then(|| total.summary()));
                        last = Some(snapshot);
                    }
                    Some(Report::Notice(notice)) => output::progress(&notice),
                    Some(Report::Ended(result)) => break result,
                    None => break Ok(()),
                },
                Some(ending) = async { Some(listener.app.as_mut()?.ended().await) } => {
                    (code, listener.app) = (ending.code, None);
                    listener.end(Some(ending));
                }
                // An app is asked to end, so that it can send what it has, and at a second signal made to.
                signal = signals.next() => match &listener.app {
                    Some(app) if !std::mem::replace(&mut is_asked_to_end, true) => app.interrupt(signal),
                    app => {
                        (code, listener.app) = (code.max(app.is_some().into()), None);
                        listener.end(None);
                    }
                },
            }
        };
        if let Some(snapshot) = last {
            output::remarks(&snapshot.notice);
            check::point_out_findings(&snapshot.run, &listener.session);
        }
        match result {
            Err(error) => Ok(Exit::after(&error)).map(|exit| if code == 0 { exit } else { Exit::App(code) }),
            Ok(()) => Ok(Exit::App(code)),
        }
    })
}
