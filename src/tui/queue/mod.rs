//! The review queue: everything that waits for a person, across sessions. It holds no session's lock but to write.

mod decision;
mod draw;
mod filter;
mod input;
mod list;
mod rows;
mod worker;

use std::collections::BTreeSet;

use crossterm::event::Event;
use decision::Decision;
use list::ListPlace;
use ratatui::Frame;
use rows::{Key, Row, Rows};
use worker::{Done, Job, News, Worker};

use super::effect::{Effect, LiveScreen};
use super::picker::Picker;
use super::terminal::Edited;
use super::theme::{Theme, Tone};
use super::workbench::{ItemView, Overlay, Request};
use crate::base::{Error, ErrorKind, Result, files, text};
use crate::ops::{Listing, Outlook, Reviewed, Scanner, Snapshot, Waiting};

pub struct Queue {
    /// The files and folders that it shows, in words.
    places: String,
    memory: Option<String>,
    worker: Worker,
    rows: Rows,
    list: ListPlace,
    detail: Option<Detail>,
    prompt: Option<Prompt>,
    /// What the worker is doing. Keys wait meanwhile, so that typing ahead acts on its result.
    task: Option<Task>,
    /// Shown until the next key.
    flash: Option<(String, Tone)>,
    /// Whether the last key was a quit that would pause runs.
    is_leaving: bool,
    drafts: BTreeSet<String>,
}

/// The row at the cursor, in the workbench's panes.
struct Detail {
    key: Key,
    view: ItemView,
    /// As the view shows it. `None` once it is decided.
    waiting: Option<Waiting>,
    is_outdated: bool,
}

/// What lies over the queue, and takes the keys.
enum Prompt {
    Filter(Picker),
    Reason(Decision),
    Help(Overlay),
}

enum Task {
    Looking,
    FindingNeeds(Decision),
    /// With how many are done.
    Deciding(Decision, usize),
    KeepingAnEdit,
}

impl Queue {
    pub fn new(scanner: Scanner, memory: Option<String>) -> Result<Self> {
        let (places, worker) = (scanner.words(), Worker::start(scanner, memory.clone())?);
        let (rows, list, detail, prompt, task, flash, drafts) = Default::default();
        let mut queue =
            Self { places, memory, worker, rows, list, detail, prompt, task, flash, is_leaving: false, drafts };
        queue.look_again();
        Ok(queue)
    }

    pub fn look_again(&mut self) {
        self.begin(Task::Looking, Job::Look);
    }

    fn begin(&mut self, task: Task, job: Job) {
        self.task = Some(task);
        self.worker.send(job);
    }

    fn fail(&mut self, error: &Error) {
        self.flash = Some((error.to_string(), Tone::Fail));
    }

    /// Reads the session of the row at the cursor, unless it is in view as it stands. Nothing changes under an edit.
    fn update_detail(&mut self) {
        while !self.detail.as_ref().is_some_and(|it| it.view.is_typing()) {
            let Some(key) = self.rows.current().map(Row::key) else { return self.show_detail(None) };
            if self.detail.as_ref().is_some_and(|it| it.key == key && !it.is_outdated) {
                return;
            }
            // The row is brought up to date too, so that a decision is about what the panes show.
            let (listing, run) = match Listing::read(&key.0, self.rows.turns_in(&key.0)) {
                Ok((listing, run)) => (Ok(listing), Some(run)),
                Err(error) => (Err(error), None),
            };
            self.rows.update(vec![(key.0.clone(), listing)]);
            let Some((row, run)) = self.rows.current().filter(|row| row.key() == key).zip(run) else { continue };
            let (item, waiting) = (row.item(), row.waits().then(|| row.waiting.clone()));
            let view = match self.detail.take_if(|it| it.key == key) {
                Some(Detail { mut view, .. }) => {
                    view.update(run, item);
                    view
                }
                None => ItemView::new(run, key.0.clone(), item, self.detail.as_ref().map(|it| &it.view)),
            };
            self.show_detail(Some(Detail { key, view, waiting, is_outdated: false }));
        }
    }

    fn show_detail(&mut self, detail: Option<Detail>) {
        let old = std::mem::replace(&mut self.detail, detail);
        self.drafts.extend(old.into_iter().flat_map(|mut old| old.view.leave()));
    }

    fn grant(&mut self, requests: Vec<Request>) -> Option<Effect> {
        let mut effect = None;
        for request in requests {
            match (request, &mut self.detail) {
                (Request::Effect(asked), _) => effect = Some(asked),
                (Request::Keep(verb), Some(Detail { waiting: Some(item), .. })) => {
                    let review = (item.session.clone(), item.review(verb, None));
                    self.begin(Task::KeepingAnEdit, Job::Decide(vec![review]));
                }
                (Request::Keep(_), detail) => {
                    let error = Error::new("this is decided").hint("Enter in the list opens its run.");
                    detail.iter_mut().for_each(|it| it.view.finish_edit(Some(&error)));
                }
            }
        }
        effect
    }

    fn take_in(&mut self, news: News) {
        match news {
            News::Sessions(sessions) => {
                let changed = |detail: &&mut Detail| sessions.iter().any(|(path, _)| *path == detail.key.0);
                self.detail.iter_mut().filter(changed).for_each(|detail| detail.is_outdated = true);
                self.rows.update(sessions);
            }
            News::Progress(count) if let Some(Task::Deciding(_, done)) = &mut self.task => *done = count,
            News::Progress(_) => {}
            News::Stopped(session, mut error) => {
                match error.take_if(|error| error.kind == ErrorKind::InUse).ok_or(&error) {
                    Ok(open) => self.flash = Some((format!("{}, and goes on from there.", open.message), Tone::Warn)),
                    Err(Some(error)) => self.fail(&error.clone().prefixed(&format!("{}: ", session.display()))),
                    Err(None) => {}
                }
                let listing = Listing::read(&session, self.rows.turns_in(&session)).map(|(listing, _)| listing);
                self.take_in(News::Sessions(vec![(session.clone(), listing)]));
                let run = self.rows.runs.entry(session).or_default();
                (run.is_running, run.error) = (false, error.map(|error| error.message).or(run.error.take()));
            }
            News::Done(done) => match (self.task.take(), done) {
                (Some(Task::FindingNeeds(mut decision)), Done::Needs(Ok(needs))) => {
                    decision.picker.set_preface(needs.report());
                    decision.needs = Some(needs);
                    self.prompt = Some(Prompt::Reason(decision));
                }
                (_, Done::Needs(Err(error))) => self.fail(&error),
                (Some(Task::Deciding(decision, _)), Done::Decided(results)) => self.finish(decision, results),
                (Some(Task::KeepingAnEdit), Done::Decided(results)) => {
                    for (detail, result) in self.detail.iter_mut().zip(results) {
                        detail.view.finish_edit(result.as_ref().err());
                        self.flash = result.ok().map(|reviewed| (reviewed.message, Tone::Accent));
                    }
                }
                _ => {}
            },
        }
    }

    /// Goes on with the runs whose items were all decided. A reason that could not be logged stays typed for another try.
    fn finish(&mut self, mut decision: Decision, results: Vec<Result<Reviewed>>) {
        let (mut done, mut failed, mut messages) = (Vec::new(), Vec::new(), Vec::new());
        for (item, result) in std::mem::take(&mut decision.items).into_iter().zip(results) {
            match result {
                Ok(reviewed) if reviewed.is_overruled => failed.push((item, Error::new(reviewed.message))),
                Ok(reviewed) => {
                    self.rows.runs.entry(item.session.clone()).or_default().is_decided_here |= !decision.is_a_comment();
                    let name = item.session.file_name().unwrap_or_default().to_string_lossy();
                    messages.push(format!("{name}: {}", reviewed.message));
                    done.push(item);
                }
                Err(error) => failed.push((item, error)),
            }
        }
        self.rows.forget_news();
        let is_ready = |run: &_| failed.iter().all(|(item, _)| item.session != *run);
        for session in Vec::from_iter(decision.runs.extract_if(.., is_ready)) {
            let run = self.rows.runs.entry(session.clone()).or_default();
            if let Some(needs) = decision.needs.clone().filter(|_| !run.is_running) {
                (run.is_running, run.error) = (true, None);
                self.worker.go_on(session, needs);
            }
        }
        let summary = match &messages[..] {
            [] => String::new(),
            [one] => format!("{one} "),
            _ => format!("{} {}. ", decision::subject(&done), decision.past_tense()),
        };
        if !decision.is_a_comment() && !done.is_empty() {
            self.rows.go_to_what_waits();
        }
        let Some((first, error)) = failed.first() else {
            self.flash = Some((summary, Tone::Accent)).filter(|(summary, _)| !summary.is_empty());
            return;
        };
        let which = match failed.len() + done.len() {
            1 => String::new(),
            _ => format!("Not {}, such as {}: ", failed.len(), first.session.display()),
        };
        self.flash = Some((format!("{summary}{which}{error}"), Tone::Fail));
        let is_as_it_was = |(item, _): &(Waiting, Error)| {
            self.rows
                .all()
                .any(|row| row.waits() && (&row.waiting.session, &row.waiting.seen) == (&item.session, &item.seen))
        };
        if done.is_empty() && failed.iter().all(is_as_it_was) {
            decision.items = failed.into_iter().map(|(item, _)| item).collect();
            self.prompt = Some(Prompt::Reason(decision));
        }
    }

    /// Pauses the runs that are going on, and gives the command that takes the decided ones further.
    pub fn close(mut self) -> Vec<String> {
        self.show_detail(None);
        self.worker.stop();
        let own = self.rows.runs.iter().filter(|(_, run)| run.is_decided_here || run.is_running).map(|(path, _)| path);
        let goes_on = |path: &&_| Snapshot::read(path).is_ok_and(|it| Outlook::of(&it.run) == Outlook::GoesOn);
        let paused = BTreeSet::from_iter(own.map(|path| path.as_path()).filter(goes_on).map(files::quoted));
        let store = if self.memory.is_some() { " --memory STORE" } else { "" };
        let resume = (!paused.is_empty()).then(|| format!("To go on: baton resume {}{store}", text::join(paused, " ")));
        std::mem::take(&mut self.drafts).into_iter().chain(resume).collect()
    }
}

impl LiveScreen for Queue {
    fn draw(&mut self, frame: &mut Frame<'_>, theme: &Theme) {
        self.update_detail();
        self.draw_all(frame, theme);
    }

    fn takes_input(&self) -> bool {
        self.task.is_none() && !self.detail.as_ref().is_some_and(|detail| detail.view.is_at_work())
    }

    fn is_at_work(&self) -> bool {
        self.detail.as_ref().is_some_and(|detail| detail.view.is_at_work())
    }

    fn input(&mut self, event: Event) -> Option<Effect> {
        self.flash.take_if(|_| matches!(event, Event::Key(_) | Event::Paste(_)));
        self.route(event).unwrap_or_else(|error| {
            self.fail(&error);
            None
        })
    }

    async fn next_report(&mut self) -> Result<()> {
        let Self { worker, detail, .. } = self;
        tokio::select! {
            news = worker.news() => self.take_in(news?),
            Some(()) = async { detail.as_mut()?.view.finish_work().await } => {}
        }
        Ok(())
    }

    fn back_from_editor(&mut self, edited: Edited) {
        let requests = self.detail.as_mut().map(|detail| detail.view.back_from_editor(edited));
        self.grant(requests.unwrap_or_default());
    }
}

impl Drop for Queue {
    /// Also reached by a panic or a lost terminal.
    fn drop(&mut self) {
        self.show_detail(None);
        self.worker.stop();
    }
}
