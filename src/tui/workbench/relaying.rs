//! The worker's side of a proxied run: it serves the app, and carries out the operator's jobs between its calls.

use super::worker::{Change, Inbox, Job, Outbox, Report, watcher};
use crate::base::{Error, Result};
use crate::proxy::{Ending, Hub, News, Proxy};

pub enum AppNews {
    Hub(News),
    Printed(Vec<u8>),
    Ended(Ending),
}

pub async fn relay(mut proxy: Proxy, mut inbox: Inbox, outbox: Outbox) {
    let (hub, news) = (proxy.hub.clone(), outbox.clone());
    let tell = |news: AppNews| drop(outbox.send(Report::App(news)));
    let notice = |words: String| tell(AppNews::Hub(News::Notice(words)));
    hub.watch(watcher(&outbox), move |it| drop(news.send(Report::App(AppNews::Hub(it)))));
    let _note = proxy.serve().map_err(|error| notice(error.to_string()));
    let has_an_app = proxy.app.is_some();
    loop {
        tokio::select! {
            job = inbox.recv() => match job {
                Some((job, _)) => drop(outbox.send(Report::Done(carry_out(&hub, job).map(|()| None)))),
                None => break,
            },
            Some(bytes) = proxy.printed.recv() => tell(AppNews::Printed(bytes)),
            Some(ending) = async { Some(proxy.app.as_mut()?.ended().await) } => {
                proxy.app = None;
                let faults = hub.end(Some(ending.clone())).unwrap_or_else(|error| vec![error.to_string()]);
                tell(AppNews::Printed(faults.iter().flat_map(|fault| format!("\nBaton: {fault}\n").into_bytes()).collect()));
                tell(AppNews::Ended(ending));
                Some(hub.unused_names().join(" ")).filter(|it| !it.is_empty()).into_iter().for_each(notice);
            }
        }
    }
    if !has_an_app {
        let _ = hub.end(None);
    }
}

fn carry_out(hub: &Hub, Job { change, pace }: Job) -> Result<()> {
    match change {
        Some(Change::Decide(choice)) => hub.decide(choice)?,
        Some(Change::Edit(id, payload)) => hub.edit(id, &payload)?,
        Some(Change::Breakpoints(breakpoints)) => hub.set_breakpoints(breakpoints),
        Some(_) => return Err(Error::new("that needs a pipeline")),
        None => {}
    }
    pace.map_or(Ok(()), |pace| hub.set_pace(pace))
}
