//! The parts of the screen, and which of them gets an event. It reads the run and never changes it.

use std::borrow::Cow;

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::allowed::IN_FLIGHT;
use super::background::{Background, Outcome};
use super::dialog::Dialog;
use super::edit::Editing;
use super::field_keys::plan_for_field;
use super::intent::{FieldAction, Intent, Subject};
use super::overlay::Overlay;
use super::overview::{Marks, Overview};
use super::panes::Panes;
use super::plan::plan;
use super::row::{Pane, Part, Row};
use super::search::Search;
use super::selection::Selection;
use super::state::RunState;
use super::tree::Tree;
use super::{calls, footer, reports, writing};
use crate::base::{Error, Result, nested, text};
use crate::inspect::{Report, TextStyle};
use crate::ops::Pace;
use crate::session::{Item, Run};
use crate::tui::effect::Effect;
use crate::tui::keys::{self, Command};
use crate::tui::theme::Tone;

const WHEEL_ROWS: isize = 3;

/// What another thread has finished.
pub enum Work {
    Background(Result<Outcome>),
    Panes,
    Verdict,
}

pub struct View {
    pub tree: Tree,
    pub panes: Panes,
    pub overview: Overview,
    pub editing: Editing,
    pub overlay: Option<Overlay>,
    pub(super) dialog: Option<Dialog>,
    /// One whose answer is being carried out. If that fails it comes back, with its text.
    answered: Option<Dialog>,
    pub background: Option<Background>,
    /// Shown in place of the status until the next key.
    pub notice: Option<(String, Tone)>,
}

impl View {
    pub fn new(state: &RunState) -> Self {
        let (tree, panes, overview, overlay, dialog, answered, background, notice) = Default::default();
        let mut view =
            Self { tree, panes, overview, editing: Editing::new(state), overlay, dialog, answered, background, notice };
        view.tree.follow(None);
        view.refresh(state, true);
        view
    }

    pub(super) fn selection<'a>(&self, state: &'a RunState) -> Selection<'a> {
        Selection::of(state, &self.tree, self.panes.focus)
    }

    pub fn has_a_dialog(&self) -> bool {
        self.dialog.is_some()
    }

    /// Whether the person is typing, and the selection should stay.
    pub fn is_working(&self) -> bool {
        self.dialog.is_some() || self.editing.editor.as_ref().is_some_and(|it| !it.keeping)
    }

    /// The run has changed.
    pub fn refresh(&mut self, state: &RunState, follow: bool) {
        // An app's other calls go on while one is being worked on.
        self.tree.refresh(state, follow && !(self.is_working() && state.run.driver().runs_by_itself()));
        (self.panes.outdated, self.overview.outdated) = (true, true);
    }

    pub fn take_findings(&mut self, have_changed: bool) {
        self.panes.outdated |= have_changed;
        self.overview.outdated |= have_changed;
    }

    /// Another person has decided or changed `item`, so what was being typed about it no longer applies.
    pub fn give_way(&mut self, state: &RunState, item: Item) -> Option<&'static str> {
        let was_asking = self.dialog.take_if(|dialog| dialog.item() == Some(item)).is_some();
        let was_editing = self.editing.editor.as_ref().is_some_and(|editor| editor.part.item() == item);
        let has_a_draft = was_editing && self.editing.leave(state).is_some();
        if was_asking || was_editing {
            self.refresh(state, self.tree.following);
        }
        has_a_draft.then_some("Your text stays as a draft.").or(was_asking.then_some("Yours was not made."))
    }

    /// Waits for what another thread does for it. `None` where there is nothing to wait for.
    pub async fn next_work(&mut self) -> Option<Work> {
        tokio::select! {
            Some(outcome) = async { Some(self.background.as_mut()?.finished().await) } => Some(Work::Background(outcome)),
            Some(()) = self.panes.take_built() => Some(Work::Panes),
            Some(()) = async { self.editing.editor.as_mut()?.judge.finished().await } => Some(Work::Verdict),
            else => None,
        }
    }

    pub fn take_in(&mut self, state: &RunState, work: Work) {
        match work {
            Work::Background(outcome) => self.finish_background(state, outcome),
            Work::Panes => self.panes_were_built(state),
            Work::Verdict => {}
        }
    }

    /// Makes the overlay again if it shows `subject`, and keeps the place in it.
    pub fn refresh_overlay(&mut self, state: &RunState, subject: Subject) {
        let here = self.selection(state);
        if let Some(overlay) = self.overlay.as_mut().filter(|overlay| overlay.is_of(&subject))
            && let Ok(reports::Report::Ready(new)) = reports::overlay(&here, subject, self.panes.manner.is_exact)
        {
            overlay.viewer.replace(new.viewer.document);
        }
    }

    /// Or the overview, while that takes their place.
    pub(super) fn update_panes(&mut self, state: &RunState) {
        if self.overview.is_open {
            self.overview.update(state, &self.tree);
        } else if self.panes.update(&self.selection(state), self.editing.editor.is_some()) {
            self.judge_afresh();
        }
    }

    /// The run has changed, or the checklist has been built from it again.
    fn judge_afresh(&mut self) {
        self.editing.editor.iter_mut().for_each(|editor| editor.judge = Default::default());
    }

    fn panes_were_built(&mut self, state: &RunState) {
        self.judge_afresh();
        if !self.panes.outdated {
            self.search(state).resume();
        }
    }

    pub fn input(&mut self, state: &RunState, event: Event) -> Result<Vec<Intent>> {
        self.notice.take_if(|_| matches!(event, Event::Key(_) | Event::Paste(_)));
        self.update_panes(state);
        let here = self.selection(state);
        if let Some(dialog) = &mut self.dialog {
            let Some(intents) = dialog.input(&here, &event) else { return Ok(Vec::new()) };
            self.answered = self.dialog.take();
            return intents;
        }
        match (event, &mut self.editing.editor) {
            (Event::Key(key), Some(_)) => return self.editing.key(state, key).map(Vec::from_iter),
            (Event::Key(key), None) if let Some(command) = keys::browsing(key) => {
                return self.command(state, command, key);
            }
            (Event::Paste(text), Some(editor)) => editor.paste(&text),
            (Event::Mouse(mouse), _) => return self.mouse(state, mouse).map(Vec::from_iter),
            _ => {}
        }
        Ok(Vec::new())
    }

    /// What an event asked for has been carried out, or has failed.
    pub fn finish_input(&mut self, error: Option<&Error>) {
        let answered = self.answered.take_if(|_| self.background.is_none());
        if let Some(error) = error {
            tracing::warn!(kind = ?error.kind, error = error as &dyn std::error::Error);
            (self.notice, self.dialog) = (Some((error.to_string(), Tone::Fail)), answered.or(self.dialog.take()));
        }
    }

    pub fn finish_job(&mut self, state: &RunState, was_comparing: bool, error: Option<&Error>) {
        self.notice.take_if(|(message, _)| message.starts_with(IN_FLIGHT));
        if was_comparing && self.overlay.is_none() && self.dialog.is_none() {
            let _ = self.apply(state, Intent::Show(Subject::Rates));
        }
        self.editing.finish(error.is_none()).into_iter().for_each(|field| self.panes.return_to(field));
        self.finish_input(error);
    }

    pub fn finish_background(&mut self, state: &RunState, outcome: Result<Outcome>) {
        self.background = None;
        let result = outcome.and_then(|outcome| {
            match outcome {
                Outcome::Overlay(overlay) => self.overlay = Some(*overlay),
                Outcome::Found { handoff, forward } => self.search(state).go_on_in(handoff, forward)?,
                Outcome::Marks(marks) => self.overview.mark(state, &mut self.tree, marks)?,
                Outcome::Notice(message, tone) => self.notice = Some((message, tone)),
            }
            Ok(())
        });
        self.finish_input(result.as_ref().err());
    }

    /// A key goes to the overlay, then to the overview or the panes, and what neither takes acts on the run.
    fn command(&mut self, state: &RunState, command: Command, key: KeyEvent) -> Result<Vec<Intent>> {
        use Command::*;
        let (here, name) = (self.selection(state), keys::name(key));
        if let Some(overlay) = &mut self.overlay {
            let is_running = state.comparing && overlay.is_of(&Subject::Rates) && name != "q";
            if let Some(intents) = overlay.command(if name == "q" { Back } else { command }, is_running) {
                return Ok(intents);
            }
        }
        let shown_call = self.overlay.as_ref().and_then(Overlay::call);
        self.overlay
            .take_if(|_| ![Quit, Suspend, Curl, Copy, Exact, Search, NextMatch, PreviousMatch].contains(&command));
        if self.overview.is_open && self.overlay.is_none() {
            if let Some(result) = self.overview.command(state, &mut self.tree, command) {
                return result;
            }
            self.panes.update(&here, false);
        }
        let focus = self.panes.focus;
        match command {
            Curl | Copy if command == Curl || shown_call.is_some() => {
                return calls::copy_request(&here, shown_call, command == Curl);
            }
            Copy => {
                return copy(
                    self.overlay
                        .as_ref()
                        .map_or_else(|| self.panes.text_to_copy(), |it| it.viewer.document.text().into()),
                );
            }
            NextMatch | PreviousMatch => self.background = self.search(state).next(command == NextMatch)?,
            Back if state.app.as_ref().is_some_and(|app| !app.is_stepping) && !state.can_resend() => {
                return Ok(vec![Intent::advance(Pace::Step)]);
            }
            Back if state.is_waiting_for_a_call() || state.comparing => return Ok(vec![Intent::Cancel]),
            Earlier | Later => self.tree.move_by(if command == Later { 1 } else { -1 }),
            Enter
                if focus == Pane::Checklist
                    && let Some((finding, evidence)) = self.panes.selected_finding() =>
            {
                return Ok(vec![Intent::GoToEvidence(finding, evidence.unwrap_or(0))]);
            }
            Enter if focus == Pane::Checklist => {
                return Ok(vec![Intent::GoToProblem(self.panes.refused_field().map(String::from))]);
            }
            Enter if self.panes.toggle_fold() => {}
            Enter
                if focus == Pane::Payload
                    && here.selected_handoff().is_some()
                    && self.panes.selected_field().is_none() =>
            {
                return Ok(vec![plan(&here, Edit)?]);
            }
            AddField | RemoveField | Enter if command != Enter || focus == Pane::Payload => {
                let field = self.panes.selected_field().filter(|_| focus == Pane::Payload);
                return Ok(vec![plan_for_field(&here, field, command)?]);
            }
            Exact => {
                self.panes.switch_view();
                let shown = self.overlay.as_ref().and_then(|overlay| overlay.subject.clone());
                shown.into_iter().for_each(|subject| self.refresh_overlay(state, subject));
            }
            Enter if focus == Pane::Run && matches!(here.row, Some(Row::Branch(_))) => {
                return Ok(vec![plan(&here, command)?]);
            }
            _ if self.panes.command(command, name.parse().ok()) => {}
            _ if command.is_a_move() => self.tree.scroll(&state.run, command),
            _ => return Ok(vec![plan(&here, command)?]),
        }
        Ok(Vec::new())
    }

    fn mouse(&mut self, state: &RunState, mouse: MouseEvent) -> Result<Option<Intent>> {
        let at = Position::new(mouse.column, mouse.row);
        let is_its_own = |pane: &Pane| *pane != Pane::Run || !self.tree.is_pinned || self.overlay.is_some();
        let pane = if self.overview.is_open { Some(Pane::Run) } else { self.panes.pane_at(at).filter(is_its_own) };
        let Some(pane) = pane else { return Ok(None) };
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            MouseEventKind::Down(MouseButton::Left) if self.overlay.is_none() => return self.click(state, pane, at),
            _ => return Ok(None),
        };
        match (&mut self.editing.editor, &mut self.overlay, pane) {
            (Some(editor), _, Pane::Payload) => editor.area.viewer.scroll(wheel),
            (_, Some(overlay), _) => overlay.viewer.scroll(wheel),
            (None, None, _) if self.overview.is_open => self.overview.move_by(state, &mut self.tree, wheel),
            (None, None, Pane::Run) => self.tree.walk(&state.run, wheel.signum()),
            _ => self.panes.scroll(pane, wheel),
        }
        Ok(None)
    }

    fn click(&mut self, state: &RunState, pane: Pane, at: Position) -> Result<Option<Intent>> {
        if self.overview.is_open {
            self.overview.click(state, &mut self.tree, at.y);
            return Ok(None);
        }
        let field = self.panes.click(pane, at);
        match &mut self.editing.editor {
            Some(editor) if pane == Pane::Payload => editor.area.click(at),
            None if pane == Pane::Run => {
                self.tree.click(&state.run, at.y);
                if matches!(self.tree.selected(), Some(Row::Branch(_))) {
                    return plan(&self.selection(state), Command::Enter).map(Some);
                }
            }
            _ => {}
        }
        Ok(field.map(|field| Intent::GoToProblem(Some(field))))
    }

    fn search<'a>(&'a mut self, state: &'a RunState) -> Search<'a> {
        Search { state, tree: &mut self.tree, panes: &mut self.panes, overlay: self.overlay.as_mut() }
    }

    /// Gives what is left for the workbench to do.
    pub fn apply(&mut self, state: &RunState, intent: Intent) -> Result<Option<Intent>> {
        let here = self.selection(state);
        match intent {
            Intent::Ask(question) => {
                let (dialog, warning) = Dialog::new(&here, &self.panes, question)?;
                (self.dialog, self.notice) = (Some(dialog), warning.map(|warning| (warning, Tone::Warn)));
            }
            Intent::Show(subject @ (Subject::Trace(_) | Subject::TraceOfField(_))) if self.overview.is_open => {
                self.background = Some(reports::trace(&here, subject, |it| Outcome::Marks(Marks::of_trace(&it)))?);
            }
            Intent::Search(query) if self.overview.is_open && self.overlay.is_none() => {
                self.answered = None;
                match query.trim().parse().ok().filter(|id| state.run.find(*id).is_some()) {
                    Some(id) => self.overview.go_to(state, &mut self.tree, id),
                    None => {
                        let marks =
                            move |run: &Run, progress: &_| Marks::of_search(run, &query, progress).map(Outcome::Marks);
                        self.background = Some(Background::start("Searching", &state.run, marks)?);
                    }
                }
            }
            Intent::OpenOverview => self.overview.open(),
            Intent::NextFinding => self.go_to_next_finding(state),
            Intent::GoToEvidence(finding, evidence) => return self.go_to_evidence(state, finding, evidence),
            Intent::Show(subject) => match reports::overlay(&here, subject, self.panes.manner.is_exact)? {
                reports::Report::Ready(overlay) => self.overlay = Some(*overlay),
                reports::Report::UnderWay(background) => self.background = Some(background),
            },
            Intent::Save { path, replace } => {
                self.background = Some(writing::save(&*shown(&self.tree, &state.run)?, path, replace)?)
            }
            Intent::Export { path, redact } => {
                self.background = Some(writing::export(&*shown(&self.tree, &state.run)?, path, redact)?)
            }
            Intent::ShowConversation(of) => {
                self.tree.show_conversation(state, of);
                (self.panes.outdated, self.overview.outdated) = (true, true);
            }
            Intent::CloseOverlay => self.overlay = None,
            Intent::Select(id) => _ = self.tree.select(&state.run, id),
            Intent::MoveSelection(rows) => self.tree.move_by(rows),
            Intent::Search(query) => {
                self.answered = None;
                self.background = self.search(state).start(query)?;
            }
            Intent::Edit { outside } if let Ok(Part::Request(id)) = here.part_to_edit() => {
                let message = self.panes.selected_message().filter(|_| !self.panes.manner.is_exact);
                return self.editing.open_request(state, id, message, outside);
            }
            Intent::Edit { outside } => return self.editing.open(state, here.part_to_edit()?, outside),
            Intent::EditField(action) => return self.editing.open_field(state, here.part_to_edit()?, &action),
            Intent::GoToProblem(field) if self.editing.editor.is_some() => {
                return self.editing.go_to_problem(state, field);
            }
            Intent::GoToProblem(field) => {
                let part = plan(&here, Command::Edit).and_then(|_| here.part_to_edit())?;
                // A list or an object that is refused as a whole is mended in the JSON.
                let payload = part.handoff(&state.run).and_then(|handoff| handoff.value());
                let is_one_value = |field: &&String| {
                    payload.as_ref().is_some_and(|payload| {
                        nested::get(payload, field).is_none_or(|value| !value.is_array() && !value.is_object())
                    })
                };
                if let Some(field) = field.as_ref().filter(is_one_value) {
                    return self.editing.open_field(state, part, &FieldAction::Mend(field.clone()));
                }
                let draft = self.editing.open(state, part, false)?;
                return Ok(if field.is_some() { self.editing.go_to_problem(state, field)?.or(draft) } else { draft });
            }
            Intent::Notice(message, tone) => self.notice = Some((message, tone)),
            Intent::Send(_) | Intent::Cancel | Intent::Probe(_) | Intent::Effect(_) | Intent::EditPipeline(_) => {
                return Ok(Some(intent));
            }
        }
        Ok(None)
    }

    /// The pipeline file has been read again, after an editor had it.
    pub fn back_from_pipeline(&mut self, state: &RunState, trouble: Option<Error>) {
        let tell = |message: &str| Some((message.to_owned(), Tone::Accent));
        match (&state.pipeline_file.on_disk, trouble) {
            (Some(Err(error)), _) => {
                let mut report = Report::default();
                report.line(TextStyle::Plain, error.to_string());
                self.overlay = Some(Overlay::new(format!("Mistakes in {}", state.pipeline_name()), report));
            }
            _ if footer::news(&self.selection(state)).is_some() => {}
            (_, Some(error)) => self.finish_input(Some(&error)),
            _ if matches!(state.newer(), Ok(Some(_))) => {
                self.notice = tell("The file has another branch's version. R and U use it here.")
            }
            _ => self.notice = tell("Nothing was changed."),
        }
    }
}

/// The conversation that is shown, or else all of the run.
fn shown<'a>(tree: &Tree, run: &'a Run) -> Result<Cow<'a, Run>> {
    tree.conversation(run).map_or(Ok(Cow::Borrowed(run)), |name| run.only_conversation(name).map(Cow::Owned))
}

fn copy(text: String) -> Result<Vec<Intent>> {
    if text.is_empty() {
        return Err(Error::new("there is nothing here to copy"));
    }
    let message = format!("Copied {} to the terminal's clipboard.", text::count(text.chars().count(), "character"));
    Ok(vec![Intent::tell(message), Intent::Effect(Effect::Copy(text))])
}
