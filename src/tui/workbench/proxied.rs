//! The workbench on an app's run: where that stands, what the keys do to it, and what the app has printed.

use std::sync::Arc;

use super::actions::{Plan, advance, decide};
use super::dialog::Question;
use super::overlay::{Overlay, Subject};
use super::status::{Situation, situation};
use super::worker::{AppNews, Source, Worker};
use super::{Opening, Workbench};
use crate::base::{Error, Result, text};
use crate::ops::Pace;
use crate::proxy::{self, Ending, News, Proxy};
use crate::session::{Action, HandoffId, State};
use crate::tui::chrome;
use crate::tui::keys::Command::{self, *};
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Viewer};

/// How much of the end of the app's output is kept.
const KEPT_OUTPUT: usize = 256 << 10;

pub struct Proxied {
    pub rules: crate::ops::Rules,
    /// Where its calls go.
    pub source: String,
    pub is_stepping: bool,
    port: u16,
    has_command: bool,
    printed: Vec<u8>,
    ending: Option<Ending>,
}

impl Proxied {
    fn output(&self) -> Document {
        let mut document = Document::default();
        match (self.has_command, self.printed.is_empty()) {
            (false, _) => {
                let lines =
                    proxy::variables(self.port).into_iter().map(|(name, value)| format!("\nexport {name}={value}"));
                document.push(
                    &format!("Baton has started no app. Start yours with:\n{}", String::from_iter(lines)),
                    Tone::Text,
                )
            }
            (true, true) => document.push("It has printed nothing.", Tone::Muted),
            (true, false) => {
                document.push(String::from_utf8_lossy(&self.printed).replace("\r\n", "\n").trim_end(), Tone::Text)
            }
        };
        document
    }

    /// The last line that it printed.
    fn last_words(&self) -> String {
        let printed = String::from_utf8_lossy(&self.printed[self.printed.len().saturating_sub(1000)..]);
        let last = printed.lines().rfind(|line| !line.trim().is_empty());
        last.map(|line| format!(". It last printed: {}", text::excerpt(line, 100))).unwrap_or_default()
    }
}

impl Workbench {
    pub fn proxying(proxy: Proxy) -> Result<Self> {
        let hub = proxy.hub.clone();
        let app = Proxied {
            rules: hub.drive(|it| it.rules())?,
            source: hub.source(),
            is_stepping: hub.is_stepping(),
            port: hub.port,
            has_command: proxy.app.is_some(),
            printed: Vec::new(),
            ending: None,
        };
        let (run, breakpoints) = (hub.run(), hub.breakpoints());
        let opening = Opening {
            pipeline: run.current_pipeline().map(Arc::new),
            run,
            breakpoints,
            session: Some(hub.path.clone()),
        };
        let mut workbench = Self::new(opening, Worker::start(Source::App(Box::new(proxy)))?);
        workbench.app = Some(app);
        Ok(workbench)
    }

    pub(super) fn hear_of_the_app(&mut self, news: AppNews) {
        let Some(app) = &mut self.app else { return };
        match news {
            AppNews::Hub(News::Notice(notice)) => self.flash = Some((notice, Tone::Warn)),
            AppNews::Hub(News::Pace(is_stepping, hit)) => (app.is_stepping, self.hit) = (is_stepping, hit),
            AppNews::Ended(ending) => {
                (app.ending, self.flights) = (Some(ending), Vec::new());
                self.refresh(self.tree.following);
            }
            AppNews::Printed(bytes) => {
                app.printed.extend(bytes);
                app.printed.drain(..app.printed.len().saturating_sub(KEPT_OUTPUT));
                if let Some(overlay) = self.overlay.as_mut().filter(|overlay| overlay.subject == Subject::Output) {
                    overlay.viewer.replace(app.output());
                }
            }
        }
    }

    pub(super) fn show_output(&mut self) -> Result<()> {
        let app =
            self.app.as_ref().ok_or_else(|| Error::new("there is no app here").hint("`baton proxy` runs one."))?;
        let mut viewer = Viewer::new(app.output());
        viewer.follow = true;
        self.overlay = Some(Overlay { title: "The app's output".into(), viewer, subject: Subject::Output });
        Ok(())
    }

    /// The one that the keys for running act on: the selected one if that waits, or else the first that does.
    fn stopped(&self) -> Option<HandoffId> {
        let waits = |id: &HandoffId| self.run.find(*id).is_some_and(|(_, standing)| standing.state == State::Open);
        self.selected_handoff().filter(waits).or_else(|| self.run.branch().open.iter().copied().find(waits))
    }

    pub(super) fn plan_for_the_app(&self, app: &Proxied, command: Command) -> Result<Plan> {
        let permitted = |id, action| {
            let ruling = crate::engine::allows(&self.run, id, action);
            ruling
                .map(|()| id)
                .map_err(|error| if error.hint.is_some() { error } else { self.way_past(id, action, error) })
        };
        let allowed = |action| permitted(self.target()?.0.id, action);
        Ok(match (command, self.stopped()) {
            (Breakpoint, _) => Plan::Ask(Question::Breakpoint),
            (Preview, _) => {
                return Err(Error::new("only the app knows what comes next").hint("Space stops at its request."));
            }
            (Model | Branch | Compare | Probe | Judge | EditPipeline | UsePipeline | Enter, _) => {
                return Err(Error::new("that key needs a pipeline, and this is an app's run"));
            }
            _ if app.ending.is_some() || self.run.branch().aborted.is_some() => {
                self.pipeline.clone().map(|_| advance(Pace::Step))?
            }
            (Step, Some(id)) => decide(permitted(id, Action::Forward)?, Action::Forward, Some(Pace::Step)),
            (Step, None) if app.is_stepping => {
                return Err(Error::new("nothing is held").hint("The app has yet to hand over."));
            }
            (Step, None) => advance(Pace::Step),
            (Continue, Some(id)) if self.run.branch().open.len() == 1 => {
                permitted(id, Action::Forward).map(|_| advance(Pace::Continue))?
            }
            (Continue, _) => advance(Pace::Continue),
            (Edit | EditOutside, _) => {
                allowed(Action::Review).map(|_| Plan::Edit { outside: command == EditOutside })?
            }
            (Retry, _) => Plan::Ask(Question::RetryNote(allowed(Action::Retry)?)),
            (Mark, _) => Plan::Ask(Question::ReviewNote(allowed(Action::Review)?)),
            (Rerun, _) => decide(allowed(Action::Rerun)?, Action::Rerun, Some(Pace::Step)),
            (Override, _) => decide(allowed(Action::Override)?, Action::Override, None),
            (Approve, _) => decide(allowed(Action::Approve)?, Action::Approve, None),
            _ => decide(allowed(Action::Abort)?, Action::Abort, None),
        })
    }

    pub(super) fn situation_of_the_app(&self, app: &Proxied) -> Situation {
        let afterwards: &[Command] = &[Output, Save, Earlier, Trace, Diff, Costs, Quit];
        match (&app.ending, self.run.branch().aborted, self.stopped().and_then(|id| self.run.find(id))) {
            (_, Some(id), _) => situation(
                format!("ABORTED {id}"),
                Tone::Fail,
                "Aborted. The app's calls are refused from here on.",
                afterwards,
            ),
            (Some(_), ..) => match self.run.error() {
                Some(error) => situation("FAILED", Tone::Fail, format!("{error}{}", app.last_words()), afterwards),
                None => situation("FINISHED", Tone::Pass, format!("The app has ended{}", app.last_words()), afterwards),
            },
            (None, None, Some((handoff, standing))) => {
                let (mut at, others) = (self.at_open(handoff, standing), self.run.branch().open.len() - 1);
                if others > 0 {
                    let verb = if others == 1 { "is" } else { "are" };
                    at.message = format!("{} {others} more {verb} held.", chrome::sentence(&at.message));
                }
                at
            }
            (None, None, None) => {
                let pace = if app.is_stepping { "It stops at each handoff" } else { "It runs on, up to a breakpoint" };
                let offers: &[Command] = if app.is_stepping {
                    &[Continue, Breakpoint, Output, Save, Quit]
                } else {
                    &[Step, Breakpoint, Output, Save, Quit]
                };
                match self.flights.first() {
                    Some(flight) => situation(
                        "RUNNING",
                        Tone::Accent,
                        format!("{} {}. {pace}.", flight.slot.agent, flight.work.words()),
                        offers,
                    ),
                    None if app.has_command => {
                        situation("WAITING", Tone::Accent, format!("Waiting for the app. {pace}."), offers)
                    }
                    None => {
                        let message =
                            format!("Point your app at http://127.0.0.1:{}/v1, as o shows. {pace}.", app.port);
                        situation("LISTENING", Tone::Accent, message, offers)
                    }
                }
            }
        }
    }
}
