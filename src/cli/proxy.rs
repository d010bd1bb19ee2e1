//! `proxy`, without the workbench.

use super::{Exit, args, check, output, run};
use crate::base::signals::Signals;
use crate::base::{Error, Result};
use crate::proxy::{self, News, Options, Proxy, Renewal};
use crate::{sample, tui};

/// Fails where the workbench is wanted, and there is no terminal for it.
pub fn is_headless(is_headless: bool) -> Result<bool> {
    if !is_headless && !tui::has_terminal() {
        return Err(Error::new("the workbench needs a terminal").hint("In a script, add --headless."));
    }
    Ok(is_headless)
}

pub fn start(args: &args::Proxy, is_watched: bool) -> Result<Proxy> {
    let sample_app = || -> Result<_> {
        let baton = std::env::current_exe().map_err(|error| Error::cannot("find Baton's own program", error))?;
        Ok(vec![baton.into(), sample::app::NAME.into()])
    };
    Proxy::bind(Options {
        port: args.port,
        upstream: args.upstream.clone(),
        script: args.sample.then_some(sample::app::model),
        name: args.sample.then_some(sample::app::NAME),
        session: args.session.clone(),
        title: args.naming.name.clone(),
        contracts: args.contracts.clone(),
        replay: args.replay.clone(),
        renewal: args.from.map_or(Renewal::None, Renewal::From),
        ignore: args.ignore.clone(),
        breakpoints: args.breaks.specs.clone(),
        command: if args.sample { sample_app()? } else { args.command.clone() },
        is_watched,
        keeps_output: is_watched,
    })
}

pub fn headless(args: &args::Proxy) -> Result<Exit> {
    crate::base::runtime()?.block_on(async {
        let mut signals = Signals::new()?;
        let mut proxy = start(args, false)?;
        let hub = proxy.serve().map(|()| proxy.hub.clone())?;
        hub.watch(run::narrator(), |news| {
            if let News::Notice(notice) = news {
                output::progress(&notice);
            }
        });
        output::progress(&format!("session: {}\nport {} → {}", hub.path.display(), hub.port, hub.source()));
        let ending = match &mut proxy.app {
            None => {
                proxy::variables(hub.port)
                    .iter()
                    .for_each(|(name, value)| output::result(&format!("export {name}={value}")));
                signals.next().await;
                None
            }
            // It is asked to end, and at a second signal made to.
            Some(app) => Some(tokio::select! {
                ending = app.ended() => ending,
                signal = signals.next() => {
                    app.interrupt(signal);
                    tokio::select! {
                        ending = app.ended() => ending,
                        _ = signals.next() => return Ok(Exit::Failed),
                    }
                }
            }),
        };
        hub.settle().await;
        let faults = hub.end(ending.clone())?;
        output::remarks(hub.unused_names().iter().filter(|unused| !faults.contains(unused)));
        let run = hub.run();
        output::progress(&run.total.summary());
        check::point_out_findings(&run, &hub.path);
        if faults.is_empty() {
            return Ok(Exit::App(ending.map_or(0, |ending| ending.code)));
        }
        output::result(&format!("FAIL\n{}", faults.join("\n")));
        output::progress(
            "If the change is meant, `baton test FIXTURE --update -- COMMAND` accepts it, and --record asks a model again.",
        );
        Ok(Exit::Failed)
    })
}
