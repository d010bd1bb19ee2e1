//! The course of an edit: open, judge as it is typed, keep or leave. Typed text is never dropped.

use super::Workbench;
use super::editor::{Editor, Judged};
use super::worker::{Change, Job};
use crate::base::{Error, Result, json};
use crate::handoff::{Check, Outcome};
use crate::runner;
use crate::session::Handoff;
use crate::tui::Effect;
use crate::tui::terminal::Edited;

/// The text area redraws the whole text on each key, which past this is too slow to type in.
const LARGEST_IN_PLACE: usize = 1 << 20;

fn original_text(handoff: &Handoff) -> String {
    let unanswered = || handoff.is_question().then(|| "{\n  \"text\": \"\"\n}".to_owned());
    let raw = || handoff.answer.as_ref().map(|call| call.reply.text.replace("\r\n", "\n")).or_else(unanswered);
    let text = handoff.value().map(|payload| json::pretty(&payload)).or_else(|| handoff.payload.clone()).or_else(raw);
    json::escape_hidden(text.unwrap_or_default().trim_end())
}

impl Workbench {
    pub(super) fn open_editor(&mut self, outside: bool) -> Result<Option<Effect>> {
        let (handoff, _) = self.target()?;
        let (id, original) = (handoff.id, original_text(handoff));
        if original.len() > LARGEST_IN_PLACE && !outside {
            return Err(
                Error::new("this payload is over 1 MB, too large to edit in place").hint("E opens it in your editor.")
            );
        }
        let draft = self.drafts.find(self.file().as_deref(), id, &original);
        if draft.is_some() && !outside {
            self.tell("This is the draft that you left. Ctrl-R goes back to the payload.");
        }
        let editor = self.editor.insert(Editor::new(id, original, draft.as_deref()));
        Ok(outside.then(|| Effect::EditOutside(editor.text())))
    }

    /// Looks for drafts that an earlier sitting left on the handoffs that are still open.
    pub(super) fn recall_drafts(&mut self) {
        for (handoff, _) in self.run.open_handoffs() {
            self.drafts.find(self.file().as_deref(), handoff.id, &original_text(handoff));
        }
    }

    /// Judges the text if it has changed, and shows the result in the checklist.
    pub(super) fn judge_editor(&mut self) {
        self.update_panes();
        let Some(editor) = self.editor.as_ref().filter(|editor| editor.judged.is_none()) else { return };
        let payload = json::parse(&editor.text());
        let judge = || {
            let (engine, old) = (self.engine().ok()?, self.run.handoffs.get(&editor.id)?);
            match &payload {
                Ok(payload) => {
                    engine.judge_edit(old, payload.clone(), &runner::operator()).ok().map(|edit| edit.checks)
                }
                Err(invalid) => {
                    Some(engine.pipeline.agent(&old.slot.agent).ok()?.contract.unreadable(invalid.to_string()).checks)
                }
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
        let (Some(editor), Ok(pipeline)) = (&mut self.editor, &self.pipeline) else { return };
        let agent = self.run.handoffs.get(&editor.id).and_then(|handoff| pipeline.agent(&handoff.slot.agent).ok());
        match (&editor.judged, field.or_else(|| editor.next_problem().map(|(field, _)| field)), agent) {
            _ if editor.is_untouched_prose() => {
                editor.replace_all("{\n}");
                self.go_to_problem(None);
            }
            (Some(Judged { payload: Err(invalid), .. }), ..) => editor.go_to(invalid.offset),
            (_, Some(field), Some(agent)) => editor.go_to_field(&field, &agent.contract.schema),
            _ => self.tell("No check points at a field."),
        }
    }

    pub(super) fn keep_edit(&mut self) {
        self.judge_editor();
        let Some(editor) = &mut self.editor else { return };
        let (id, old) = (editor.id, self.run.handoffs.get(&editor.id));
        let read_cleanly = old.filter(|old| old.failures().all(|check| check.name != Check::PARSED));
        match editor.judged.as_ref().map(|judged| judged.payload.clone()) {
            Some(Ok(payload)) if read_cleanly.is_some_and(|old| old.payload == Some(payload.to_string())) => {
                editor.replace_all(&editor.original.clone());
                self.leave_editor();
                self.tell("Nothing was changed.");
            }
            Some(Ok(payload)) => {
                editor.keeping = true;
                self.send(Job::of(Change::Edit(id, payload)));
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
            self.drafts.discard(editor.id);
            (self.editor, self.panes.outdated) = (None, true);
        }
    }

    pub(super) fn leave_editor(&mut self) {
        let Some(editor) = self.editor.take() else { return };
        self.panes.outdated = true;
        let text = editor.text();
        if text == editor.original {
            return self.drafts.discard(editor.id);
        } else if text.trim().is_empty() {
            return;
        }
        self.drafts.keep(self.file().as_deref(), editor.id, &editor.original, text);
        self.tell(format!("Not kept. Your text stays as a draft, and e on {} goes back to it.", editor.id));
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
