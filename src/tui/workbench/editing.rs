//! The course of an edit: open, judge as it is typed, keep or leave. Typed text is never dropped.

use serde_json::Value;

use super::Workbench;
use super::editor::{Editor, Judged, Part};
use super::worker::{Change, Job};
use crate::base::{Error, Result, json};
use crate::engine::Amendment;
use crate::handoff::{Check, Outcome};
use crate::session::Handoff;
use crate::tui::Effect;
use crate::tui::terminal::Edited;

/// The text area redraws the whole text on each key, which past this is too slow to type in.
const LARGEST_IN_PLACE: usize = 1 << 20;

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

impl Workbench {
    pub(super) fn open_editor(&mut self, outside: bool) -> Result<Option<Effect>> {
        let (part, original) = match self.part_of_tool() {
            Some(part) => (part, self.text_of_tool(part)?),
            None => self.target().map(|(handoff, _)| (Part::Payload(handoff.id), original_text(handoff)))?,
        };
        if original.len() > LARGEST_IN_PLACE && !outside {
            return Err(
                Error::new("this payload is over 1 MB, too large to edit in place").hint("E opens it in your editor.")
            );
        }
        let draft = self.drafts.find(self.file().as_deref(), part, &original);
        if draft.is_some() && !outside {
            self.tell("This is the draft that you left. Ctrl-R goes back to the payload.");
        }
        let editor = self.editor.insert(Editor::new(part, original, draft.as_deref()));
        Ok(outside.then(|| Effect::EditOutside(editor.text())))
    }

    /// Looks for drafts that an earlier sitting left on the handoffs that are still open.
    pub(super) fn recall_drafts(&mut self) {
        for (handoff, _) in self.run.open_handoffs() {
            self.drafts.find(self.file().as_deref(), Part::Payload(handoff.id), &original_text(handoff));
        }
    }

    /// Judges the text if it has changed, and shows the result in the checklist.
    pub(super) fn judge_editor(&mut self) {
        self.update_panes();
        let Some(editor) = self.editor.as_ref().filter(|editor| editor.judged.is_none()) else { return };
        let text = editor.text();
        let payload = if matches!(editor.part, Part::Result(_)) { Ok(text.into()) } else { json::parse(&text) };
        let Part::Payload(id) = editor.part else {
            return self
                .editor
                .iter_mut()
                .for_each(|it| it.judged = Some(Judged { payload: payload.clone(), checks: Vec::new() }));
        };
        let judge = || {
            let old = self.run.handoffs.get(&id)?;
            let rules = self.app.as_ref().map(|app| app.rules.clone()).or(self
                .pipeline
                .clone()
                .ok()
                .map(crate::ops::Rules::Pipeline))?;
            match &payload {
                Ok(payload) => rules
                    .judge_edit(&self.run, old, payload.clone(), &crate::ops::operator())
                    .ok()
                    .map(|edit| edit.checks),
                Err(invalid) => Some(rules.unreadable(old, invalid.to_string())),
            }
        };
        let checks = judge().unwrap_or_else(|| {
            vec![Check::plain(Check::PARSED, Outcome::Fail, Some("the pipeline has no such agent".into()))]
        });
        self.panes.show_checks(&checks, &[]);
        if let Some(editor) = &mut self.editor {
            editor.judged = Some(Judged { payload, checks });
        }
    }

    /// Moves the cursor to a field, or else to the syntax error or the next field at fault.
    pub(super) fn go_to_problem(&mut self, field: Option<String>) {
        self.judge_editor();
        let Some(editor) = &mut self.editor else { return };
        let handoff = if let Part::Payload(id) = editor.part { self.run.handoffs.get(&id) } else { None };
        let agent = handoff.and_then(|handoff| self.pipeline.as_ref().ok()?.agent(&handoff.slot.agent).ok());
        match (&editor.judged, field.or_else(|| editor.next_problem().map(|(field, _)| field)), agent) {
            _ if editor.is_untouched_prose() => {
                editor.replace_all("{\n}");
                self.go_to_problem(None);
            }
            (Some(Judged { payload: Err(invalid), .. }), ..) => editor.go_to(invalid.offset),
            (_, Some(field), agent) => editor.go_to_field(&field, agent.map(|agent| &agent.contract.schema)),
            _ => self.tell("No check points at a field."),
        }
    }

    pub(super) fn keep_edit(&mut self) {
        self.judge_editor();
        let Some(editor) = &mut self.editor else { return };
        let (part, is_untouched) = (editor.part, editor.text() == editor.original);
        let is_unchanged = |payload: &Value| match part {
            Part::Payload(id) => self.run.handoffs.get(&id).is_some_and(|old| {
                let is_sound = old.failures().all(|check| check.name != Check::PARSED) && old.mismatch().is_none();
                is_sound && old.payload == Some(payload.to_string().into())
            }),
            Part::Arguments(_) | Part::Result(_) => is_untouched,
        };
        match editor.judged.as_ref().map(|judged| judged.payload.clone()) {
            Some(Ok(payload)) if is_unchanged(&payload) => {
                editor.replace_all(&editor.original.clone());
                self.leave_editor();
                self.tell("Nothing was changed.");
            }
            Some(Ok(payload)) => {
                editor.keeping = true;
                self.send(Job::of(match part {
                    Part::Payload(id) => Change::Edit(id, payload),
                    Part::Arguments(id) => Change::Amend(id, Amendment::Arguments(payload.to_string()), None),
                    Part::Result(id) => Change::Amend(id, Amendment::Result(json::plain(&payload)), None),
                }));
            }
            Some(Err(invalid)) => {
                editor.go_to(invalid.offset);
                self.refuse(
                    &Error::new(format!("Not kept, because it is not JSON: {invalid}")).hint("The cursor is there."),
                );
            }
            None => {}
        }
    }

    /// Closes the editor once its text is on disk. If the write failed, the text stays where it is.
    pub(super) fn finish_edit(&mut self, logged: bool) {
        let Some(editor) = self.editor.as_mut().filter(|editor| editor.keeping) else { return };
        editor.keeping = false;
        if logged {
            self.drafts.discard(editor.part);
            (self.editor, self.panes.outdated) = (None, true);
        }
    }

    pub(super) fn leave_editor(&mut self) {
        let Some(editor) = self.editor.take() else { return };
        self.panes.outdated = true;
        let text = editor.text();
        if text == editor.original {
            return self.drafts.discard(editor.part);
        } else if text.trim().is_empty() {
            return;
        }
        self.drafts.keep(self.file().as_deref(), editor.part, &editor.original, text);
        self.tell(format!("Not kept. Your text stays as a draft, and e on {} goes back to it.", editor.part.item()));
    }

    /// Text that is finished and is JSON is kept. Anything else stays in the editor here.
    pub fn back_from_editor(&mut self, Edited { text, trouble, terminated }: Edited) {
        let Some(editor) = &mut self.editor else { return };
        let changed =
            text.filter(|text| text != editor.text().trim_end()).inspect(|text| editor.replace_all(text)).is_some();
        match trouble {
            _ if terminated => {}
            None if changed => self.keep_edit(),
            None if editor.text() != editor.original => self.tell("Nothing was changed there. Ctrl-S keeps this text."),
            None => {
                self.leave_editor();
                self.tell("Nothing was changed.");
            }
            Some(error) => {
                if editor.text() == editor.original {
                    self.leave_editor();
                }
                self.refuse(&error);
            }
        }
    }
}
