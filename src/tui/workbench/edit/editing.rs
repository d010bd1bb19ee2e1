//! An edit from start to end: open it, go to what is wrong, and keep it or leave it. Typed text is never dropped.

use crossterm::event::{KeyCode, KeyEvent};
use serde_json::Value;

use super::drafts::{DraftKey, Drafts};
use super::editor::Editor;
use super::field::Field;
use super::json_text;
use super::rescue;
use super::target::Target;
use crate::base::{Error, Result, json};
use crate::engine::{self, Amendment};
use crate::handoff::{Check, FieldRule, Form, Written, section_key};
use crate::protocol;
use crate::runner::resend::{Again, with_changes};
use crate::session::{Handoff, HandoffId};
use crate::tui::effect::Effect;
use crate::tui::keys::{self, Command};
use crate::tui::terminal::Edited;
use crate::tui::view::Language;
use crate::tui::workbench::intent::{FieldAction, Intent, Question};
use crate::tui::workbench::panes::SelectedField;
use crate::tui::workbench::row::Part;
use crate::tui::workbench::state::RunState;
use crate::tui::workbench::worker::Change;

#[derive(Default)]
pub struct Editing {
    pub editor: Option<Editor>,
    pub drafts: Drafts,
}

/// The reply stands in where there is no payload.
fn as_json(handoff: &Handoff) -> String {
    let unanswered = || handoff.is_question().then(|| "{\n  \"text\": \"\"\n}".to_owned());
    let raw = || handoff.answer.as_ref().map(|call| call.reply.text.replace("\r\n", "\n")).or_else(unanswered);
    let text = handoff
        .value()
        .map(|payload| json::pretty(&payload))
        .or_else(|| handoff.payload.as_deref().map(String::from))
        .or_else(raw);
    json::escape_hidden(text.unwrap_or_default().trim_end())
}

/// A text or Markdown handoff is edited as that, unless its payload cannot be written so.
fn editor_of_payload(state: &RunState, old: &Handoff) -> Result<Editor> {
    let (rules, json) = (state.rules()?, as_json(old));
    let (key, form) = (DraftKey::of_whole(Part::Payload(old.id), &json), rules.form_of(old));
    let text = match old.value() {
        _ if form == Form::Json => None,
        Some(mut payload) => {
            payload
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|name, _| rules.filled_fields(old).all(|it| it != name)));
            form.write(&payload)
        }
        None => Some(old.answer.as_ref().map(|call| call.reply.text.replace("\r\n", "\n")).unwrap_or_default()),
    };
    Ok(text.map_or_else(
        || Editor::new(Part::Payload(old.id), key.clone(), Target::Whole(Form::Json), json),
        |text| Editor::new(Part::Payload(old.id), key.clone(), Target::Whole(form), text),
    ))
}

fn rules_of(state: &RunState, part: Part) -> impl Fn(&str) -> FieldRule {
    move |pointer| {
        state
            .rules()
            .ok()
            .zip(part.handoff(&state.run))
            .map(|(rules, old)| rules.field_rule(old, pointer))
            .unwrap_or_default()
    }
}

impl Editing {
    /// With the drafts that were left earlier on the handoffs that are still open.
    pub fn new(state: &RunState) -> Self {
        let mut drafts = Drafts::default();
        for (handoff, _) in state.run.open_handoffs() {
            drafts.find(state.file().as_deref(), &DraftKey::of_whole(Part::Payload(handoff.id), &as_json(handoff)));
        }
        Self { editor: None, drafts }
    }

    pub fn open(&mut self, state: &RunState, part: Part, outside: bool) -> Result<Option<Intent>> {
        let of_text = |target, text: String| {
            Editor::new(part, DraftKey::of_whole(part, &json::escape_hidden(&text)), target, text)
        };
        let editor = match part {
            Part::Payload(id) => editor_of_payload(state, engine::find(&state.run, id)?.0)?,
            Part::Request(id) => {
                let (_, request) = Again::step(&state.run, id)?.request()?;
                of_text(Target::Whole(Form::Json), json::escape_hidden(&json::pretty(&request)))
            }
            Part::Arguments(id) => {
                let written = &engine::find_tool(&state.run, id)?.0.arguments;
                let text =
                    protocol::parse_arguments(written).map_or_else(|_| written.clone(), |it| json::pretty(&it.into()));
                of_text(Target::Whole(Form::Json), json::escape_hidden(&text))
            }
            Part::Result(id) => {
                let result = state.run.calls.get(&id).map(|call| call.reply.text.replace("\r\n", "\n"));
                of_text(Target::ToolResult, result.unwrap_or_default())
            }
        };
        let notice = self.begin(state, editor);
        Ok(if outside { self.move_outside() } else { notice })
    }

    /// The text of one of its messages, or else all of it as JSON.
    pub fn open_request(
        &mut self,
        state: &RunState,
        id: HandoffId,
        message: Option<usize>,
        outside: bool,
    ) -> Result<Option<Intent>> {
        let (protocol, request) = Again::step(&state.run, id)?.request()?;
        let texts = message.map(|index| protocol.texts_of_message(&request, index)).unwrap_or_default();
        let notice = match &texts[..] {
            [] => self.open(state, Part::Request(id), false)?,
            [only] => self.open_field(state, Part::Request(id), &FieldAction::Edit(only.clone(), None))?,
            _ => return Ok(Some(Intent::Ask(Question::Text(id, texts)))),
        };
        Ok(if outside { self.move_outside() } else { notice })
    }

    pub fn open_field(&mut self, state: &RunState, part: Part, action: &FieldAction) -> Result<Option<Intent>> {
        let payload = match part {
            Part::Payload(id) => {
                engine::find(&state.run, id)?.0.value().ok_or_else(|| Error::new(format!("{id} has no payload")))?
            }
            Part::Request(id) => Again::step(&state.run, id)?.request()?.1,
            Part::Arguments(id) | Part::Result(id) => engine::find_tool(&state.run, id)?.0.arguments_value(),
        };
        Ok(self.begin(state, editor_of_field(state, part, payload, action)?))
    }

    /// Tells of a draft that it goes back to.
    fn begin(&mut self, state: &RunState, mut editor: Editor) -> Option<Intent> {
        let draft = self.drafts.find(state.file().as_deref(), &editor.key).filter(|_| editor.fixed().is_none());
        if let Some(draft) = draft {
            editor.area.replace_all(draft);
            editor.area.go_to(draft.bytes().zip(editor.original.bytes()).take_while(|(new, old)| new == old).count());
        }
        self.editor = Some(editor);
        draft.map(|_| Intent::tell("This is the draft that you left. Ctrl-R goes back to the payload."))
    }

    fn move_outside(&self) -> Option<Intent> {
        let editor = self.editor.as_ref().filter(|editor| editor.fixed().is_none())?;
        let text = editor.area.text();
        Some(Intent::Effect(Effect::EditOutside { text: text.to_owned(), extension: editor.target.extension(text) }))
    }

    pub fn key(&mut self, state: &RunState, key: KeyEvent) -> Result<Option<Intent>> {
        let Some(editor) = &mut self.editor else { return Ok(None) };
        match keys::editing(key) {
            Some(Command::Keep) => return self.keep(state),
            Some(Command::Leave) => return Ok(self.leave(state)),
            _ if editor.fixed().is_some() => {
                return Ok(Some(Intent::tell("Ctrl-S keeps this change, and Esc leaves it.")));
            }
            None if key.code == KeyCode::Enter && editor.target.language().is_none() => return self.keep(state),
            Some(Command::SetNull) if let Some(field) = editor.target.field() => {
                let action = FieldAction::Null(field.pointer.clone());
                return self.move_to_field(state, &action);
            }
            Some(Command::SetNull) => return Err(Error::new("this is for one field").hint("In JSON, type null.")),
            Some(Command::NextProblem) => return self.go_to_problem(state, None),
            Some(Command::MoveOutside) => return Ok(self.move_outside()),
            command => editor.key(key, command),
        }
        Ok(None)
    }

    /// Goes to a field, or else to the syntax error or the next field at fault. With none, it types a tab into a text.
    pub fn go_to_problem(&mut self, state: &RunState, field: Option<String>) -> Result<Option<Intent>> {
        let Some(editor) = &mut self.editor else { return Ok(None) };
        editor.judge(state, true);
        let invalid = editor.judged().and_then(|judged| judged.invalid.clone());
        let (part, language) = (editor.part, editor.target.language());
        let first_section = match (&editor.target, &invalid) {
            (Target::Whole(Form::Markdown(titles)), Some(_)) => {
                titles.first().map(|it| json::child("", &section_key(it)))
            }
            _ => None,
        };
        let field = field.or_else(|| editor.next_problem().map(|(field, _)| field.clone())).or(first_section);
        match (editor.target.clone(), invalid, field) {
            _ if editor.is_untouched_prose() => {
                editor.area.replace_all("{\n}");
                return self.go_to_problem(state, None);
            }
            (_, Some(invalid), _) if language == Some(Language::Json) => editor.area.go_to(invalid.offset),
            (_, _, None) if language == Some(Language::Markdown) => editor.area.insert("\t"),
            (_, _, None) => return Ok(Some(Intent::tell("No check points at another field."))),
            (Target::Field(own), _, Some(field)) if own.pointer == field => editor.area.go_to(usize::MAX),
            (Target::Field(_), _, Some(field)) => return self.move_to_field(state, &FieldAction::Mend(field)),
            (Target::Whole(form), _, Some(field)) => {
                if form == Form::Json || form.is_meant_as_json(editor.area.text()) {
                    json_text::go_to_field(&mut editor.area, &field, &rules_of(state, part));
                } else if let Some((end, heading)) = form.end_of_field(editor.area.text(), &field) {
                    editor.area.go_to(end);
                    editor.area.insert(&heading);
                }
                editor.visited = Some(field);
            }
            (Target::ToolResult, ..) => {}
        }
        Ok(None)
    }

    /// What has been typed so far stays part of the edit.
    fn move_to_field(&mut self, state: &RunState, action: &FieldAction) -> Result<Option<Intent>> {
        let Some(editor) = &mut self.editor else { return Ok(None) };
        let written = editor.target.read(editor.area.text()).map_err(|invalid| Error::new(invalid.reason))?;
        let mut next = editor_of_field(state, editor.part, written.payload, action)?;
        next.earlier = std::mem::take(&mut editor.earlier);
        next.earlier.extend((!editor.is_untouched()).then(|| (editor.key.clone(), editor.area.text().to_owned())));
        Ok(self.begin(state, next))
    }

    /// The worker judges it once more as it logs it, so no verdict on an earlier text is ever kept.
    fn keep(&mut self, state: &RunState) -> Result<Option<Intent>> {
        let Some(editor) = &mut self.editor else { return Ok(None) };
        let Written { payload, left_out } = editor.target.read(editor.area.text()).map_err(|invalid| {
            editor.area.go_to(invalid.offset);
            match editor.target.language() {
                Some(Language::Json) => {
                    Error::new(format!("Not kept, because it is not JSON: {invalid}")).hint("The cursor is there.")
                }
                _ => Error::new(format!("Not kept, because {}", invalid.reason)),
            }
        })?;
        let (part, is_whole_and_untouched) = (editor.part, editor.target.field().is_none() && editor.is_untouched());
        let mut of_the_request = None;
        let is_unchanged = match (part, part.handoff(&state.run)) {
            (Part::Request(id), _) => {
                let (protocol, request) = Again::step(&state.run, id)?.request()?;
                of_the_request =
                    with_changes((protocol, &request), payload.clone()).map_err(|it| Error::new(it.message))?;
                of_the_request.is_none()
            }
            (_, Some(old)) => {
                let is_sound = old.failures().all(|check| check.name != Check::PARSED) && old.mismatch().is_none();
                is_sound && (is_whole_and_untouched || old.payload == Some(payload.to_string().into()))
            }
            (Part::Arguments(id), _) => engine::find_tool(&state.run, id)?.0.arguments_value() == payload,
            _ => is_whole_and_untouched,
        };
        if let Some(what) = left_out.filter(|_| is_unchanged) {
            return Err(Error::new(format!("There is nothing to keep. {what}")).hint("Move it into a section."));
        }
        editor.keeping = true;
        if is_unchanged {
            self.finish(true);
            return Ok(Some(Intent::tell("Nothing was changed.")));
        }
        let change = match part {
            Part::Payload(id) => Change::Edit(id, payload),
            Part::Request(id) => Change::EditRequest(id, of_the_request.unwrap_or_default()),
            Part::Arguments(id) => Change::Amend(id, Amendment::Arguments(payload.to_string()), None),
            Part::Result(id) => Change::Amend(id, Amendment::Result(json::plain(&payload)), None),
        };
        Ok(Some(Intent::change(change, None)))
    }

    /// Closes the editor once its text is on disk, and gives the field that it was in. If the write failed, the text
    /// stays where it is.
    pub fn finish(&mut self, is_written: bool) -> Option<SelectedField> {
        let editor = self.editor.take_if(|editor| std::mem::take(&mut editor.keeping) && is_written)?;
        editor.earlier.iter().map(|(key, _)| key).chain([&editor.key]).for_each(|key| self.drafts.discard(key));
        let field = editor.target.field().filter(|_| !matches!(editor.part, Part::Request(_)));
        Some(SelectedField { pointer: field?.pointer.clone(), offset: Some(editor.area.cursor()) })
    }

    /// Has what is typed so far saved as a draft, should Baton crash.
    pub fn guard_typing(&self, state: &RunState) {
        rescue::note(self.editor.as_ref().map(|editor| (state.file(), editor.typed())).unwrap_or_default());
    }

    pub fn leave(&mut self, state: &RunState) -> Option<Intent> {
        let editor = self.editor.take()?;
        let typed = editor.typed();
        if editor.is_untouched() {
            self.drafts.discard(&editor.key);
        }
        let way_back = typed.last()?.0.way_back();
        typed.into_iter().for_each(|(key, text)| self.drafts.keep(state.file().as_deref(), key, text));
        Some(Intent::tell(format!("Not kept. Your text stays as a draft, and {way_back} goes back to it.")))
    }

    /// Text that is finished and can be read is kept. Anything else stays in the editor here.
    pub fn back_from_outside(
        &mut self,
        state: &RunState,
        Edited { text, trouble, terminated }: Edited,
    ) -> Result<Option<Intent>> {
        let Some(editor) = &mut self.editor else { return Ok(None) };
        let text = text.filter(|text| text.trim_end() != editor.area.text().replace("\r\n", "\n").trim_end());
        let is_changed = text.inspect(|text| editor.area.replace_all(text)).is_some();
        if terminated {
            return Ok(None);
        } else if is_changed && trouble.is_none() {
            return self.keep(state);
        }
        let is_original = editor.is_untouched() && editor.earlier.is_empty();
        if is_original {
            self.leave(state);
        }
        let message =
            if is_original { "Nothing was changed." } else { "Nothing was changed there. Ctrl-S keeps this text." };
        trouble.map_or(Ok(Some(Intent::tell(message))), Err)
    }
}

fn editor_of_field(state: &RunState, part: Part, payload: Value, action: &FieldAction) -> Result<Editor> {
    let field = Field::open(payload, action, &rules_of(state, part))?;
    let name = json::keys(&field.pointer).into_iter().next().unwrap_or_default();
    if let Some(old) = part.handoff(&state.run)
        && state.rules()?.filled_fields(old).any(|filled| *filled == name)
    {
        return Err(Error::new(format!("Baton fills in {name}, so an edit of it would not last"))
            .hint("P edits the agent's `fill`."));
    }
    Ok(match action {
        FieldAction::Edit(_, offset) => Editor::of_field(&state.run, part, field, *offset),
        FieldAction::Mend(pointer) => {
            Editor { visited: Some(pointer.clone()), ..Editor::of_field(&state.run, part, field, Some(usize::MAX)) }
        }
        FieldAction::Add(_) | FieldAction::Remove(_) | FieldAction::Null(_) => {
            Editor::of_field(&state.run, part, field, None)
        }
    })
}
