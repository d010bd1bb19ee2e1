//! An edit from start to end: open it, judge it as it is typed, and keep it or leave it. Typed text is never dropped.

use crossterm::event::KeyEvent;
use serde_json::Value;

use super::drafts::Drafts;
use super::editor::{Editor, Judged, Part};
use super::intent::Intent;
use super::pane_contents::arguments_text;
use super::selection::Selection;
use super::state::RunState;
use super::worker::Change;
use crate::base::{Error, Result, json};
use crate::engine::{self, Amendment};
use crate::handoff::{Check, Outcome};
use crate::ops;
use crate::session::Handoff;
use crate::tui::effect::Effect;
use crate::tui::keys::{self, Command};
use crate::tui::terminal::Edited;

/// The text area redraws the whole text on each key, which past this is too slow to type in.
const LARGEST_IN_PLACE: usize = 1 << 20;

#[derive(Default)]
pub struct Editing {
    pub editor: Option<Editor>,
    pub drafts: Drafts,
}

fn original_text(handoff: &Handoff) -> String {
    let unanswered = || handoff.is_question().then(|| "{\n  \"text\": \"\"\n}".to_owned());
    let raw = || handoff.answer.as_ref().map(|call| call.reply.text.replace("\r\n", "\n")).or_else(unanswered);
    let text = handoff
        .value()
        .map(|payload| json::pretty(&payload))
        .or_else(|| handoff.payload.as_deref().map(String::from))
        .or_else(raw);
    json::escape_hidden(text.unwrap_or_default().trim_end())
}

impl Editing {
    /// With the drafts that were left earlier on the handoffs that are still open.
    pub fn new(state: &RunState) -> Self {
        let mut drafts = Drafts::default();
        for (handoff, _) in state.run.open_handoffs() {
            drafts.find(state.file().as_deref(), Part::Payload(handoff.id), &original_text(handoff));
        }
        Self { editor: None, drafts }
    }

    pub fn open(&mut self, here: &Selection<'_>, outside: bool) -> Result<Option<Intent>> {
        let (part, original) = match here.part_of_tool() {
            Some(part @ Part::Arguments(id)) => {
                (part, json::escape_hidden(&arguments_text(engine::find_tool(&here.run, id)?.0)))
            }
            Some(part @ Part::Result(id)) => {
                let result = here.run.calls.get(&id).map(|call| call.reply.text.replace("\r\n", "\n"));
                (part, json::escape_hidden(&result.unwrap_or_default()))
            }
            _ => here.target().map(|(handoff, _)| (Part::Payload(handoff.id), original_text(handoff)))?,
        };
        if original.len() > LARGEST_IN_PLACE && !outside {
            return Err(
                Error::new("this payload is over 1 MB, too large to edit in place").hint("E opens it in your editor.")
            );
        }
        let draft = self.drafts.find(here.file().as_deref(), part, &original);
        let editor = self.editor.insert(Editor::new(part, original, draft.as_deref()));
        Ok(match outside {
            true => Some(Intent::Effect(Effect::EditOutside(editor.text()))),
            false => draft.map(|_| Intent::tell("This is the draft that you left. Ctrl-R goes back to the payload.")),
        })
    }

    pub fn key(&mut self, state: &RunState, key: KeyEvent) -> Result<Option<Intent>> {
        Ok(match (keys::editing(key), &mut self.editor) {
            (Some(Command::Keep), _) => self.keep(state)?,
            (Some(Command::Leave), _) => self.leave(state),
            (Some(Command::NextProblem), _) => self.go_to_problem(state, None),
            (Some(Command::MoveOutside), Some(editor)) => Some(Intent::Effect(Effect::EditOutside(editor.text()))),
            (command, editor) => {
                editor.iter_mut().for_each(|editor| editor.key(key, command));
                None
            }
        })
    }

    /// Judges the text if it has changed.
    pub fn judge(&mut self, state: &RunState) {
        let Some(editor) = self.editor.as_mut().filter(|editor| editor.judged.is_none()) else { return };
        let text = editor.text();
        let payload = if matches!(editor.part, Part::Result(_)) { Ok(text.into()) } else { json::parse(&text) };
        let judge = |old: &Handoff| match &payload {
            Ok(payload) => Ok(state.rules()?.judge_edit(&state.run, old, payload.clone(), &ops::operator())?.checks),
            Err(invalid) => Ok(state.rules()?.unreadable(old, invalid.to_string())),
        };
        let failed = |error: Error| vec![Check::plain(Check::PARSED, Outcome::Fail, Some(error.to_string()))];
        let checks = editor.part.handoff(&state.run).map(|old| judge(old).unwrap_or_else(failed)).unwrap_or_default();
        editor.judged = Some(Judged { payload, checks, is_shown: false });
    }

    /// The checks of the text, once each time that they change.
    pub fn new_checks(&mut self) -> Option<&[Check]> {
        let editor = self.editor.as_mut().filter(|editor| matches!(editor.part, Part::Payload(_)))?;
        let judged = editor.judged.as_mut()?;
        (!std::mem::replace(&mut judged.is_shown, true)).then_some(&judged.checks)
    }

    /// The run has changed, so the same text may be judged otherwise.
    pub fn forget_judgement(&mut self) {
        self.editor.iter_mut().for_each(|editor| editor.judged = None);
    }

    /// Moves the cursor to a field, or else to the syntax error or the next field at fault.
    pub fn go_to_problem(&mut self, state: &RunState, field: Option<String>) -> Option<Intent> {
        self.judge(state);
        let editor = self.editor.as_mut()?;
        let agent =
            editor.part.handoff(&state.run).and_then(|it| state.engine().ok()?.pipeline.agent(&it.slot.agent).ok());
        match (&editor.judged, field.or_else(|| editor.next_problem().map(|(field, _)| field))) {
            _ if editor.is_untouched_prose() => {
                editor.replace_all("{\n}");
                return self.go_to_problem(state, None);
            }
            (Some(Judged { payload: Err(invalid), .. }), _) => editor.go_to(invalid.offset),
            (_, Some(field)) => editor.go_to_field(&field, agent.map(|agent| &agent.contract.schema)),
            _ => return Some(Intent::tell("No check points at a field.")),
        }
        None
    }

    fn keep(&mut self, state: &RunState) -> Result<Option<Intent>> {
        self.judge(state);
        let Some(editor) = &mut self.editor else { return Ok(None) };
        let (part, is_untouched) = (editor.part, editor.text() == editor.original);
        let is_unchanged = |payload: &Value| {
            part.handoff(&state.run).map_or(is_untouched, |old| {
                let is_sound = old.failures().all(|check| check.name != Check::PARSED) && old.mismatch().is_none();
                is_sound && old.payload == Some(payload.to_string().into())
            })
        };
        match editor.judged.as_ref().map(|judged| judged.payload.clone()) {
            Some(Ok(payload)) if is_unchanged(&payload) => {
                self.drafts.discard(part);
                self.editor = None;
                Ok(Some(Intent::tell("Nothing was changed.")))
            }
            Some(Ok(payload)) => {
                editor.keeping = true;
                let change = match part {
                    Part::Payload(id) => Change::Edit(id, payload),
                    Part::Arguments(id) => Change::Amend(id, Amendment::Arguments(payload.to_string()), None),
                    Part::Result(id) => Change::Amend(id, Amendment::Result(json::plain(&payload)), None),
                };
                Ok(Some(Intent::change(change, None)))
            }
            Some(Err(invalid)) => {
                editor.go_to(invalid.offset);
                Err(Error::new(format!("Not kept, because it is not JSON: {invalid}")).hint("The cursor is there."))
            }
            None => Ok(None),
        }
    }

    /// Closes the editor once its text is on disk. If the write failed, the text stays where it is.
    pub fn finish(&mut self, is_written: bool) {
        if let Some(editor) = self.editor.take_if(|editor| std::mem::take(&mut editor.keeping) && is_written) {
            self.drafts.discard(editor.part);
        }
    }

    pub fn leave(&mut self, state: &RunState) -> Option<Intent> {
        let editor = self.editor.take()?;
        let text = editor.text();
        if text == editor.original {
            self.drafts.discard(editor.part);
        }
        if text == editor.original || text.trim().is_empty() {
            return None;
        }
        self.drafts.keep(state.file().as_deref(), editor.part, &editor.original, text);
        Some(Intent::tell(format!(
            "Not kept. Your text stays as a draft, and e on {} goes back to it.",
            editor.part.item()
        )))
    }

    /// Text that is finished and is JSON is kept. Anything else stays in the editor here.
    pub fn back_from_outside(
        &mut self,
        state: &RunState,
        Edited { text, trouble, terminated }: Edited,
    ) -> Result<Option<Intent>> {
        let Some(editor) = &mut self.editor else { return Ok(None) };
        let changed =
            text.filter(|text| text != editor.text().trim_end()).inspect(|text| editor.replace_all(text)).is_some();
        if terminated {
            return Ok(None);
        } else if changed && trouble.is_none() {
            return self.keep(state);
        }
        let is_original = editor.text() == editor.original;
        if is_original {
            self.leave(state);
        }
        let message =
            if is_original { "Nothing was changed." } else { "Nothing was changed there. Ctrl-S keeps this text." };
        trouble.map_or(Ok(Some(Intent::tell(message))), Err)
    }
}
