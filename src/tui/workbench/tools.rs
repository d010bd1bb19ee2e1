//! A selected tool call: what the panes show of it, and what the keys do to it.

use super::actions::Plan;
use super::content::{Content, language_of, prompt_pane};
use super::dialog::Question;
use super::editor::Part;
use super::tree::Row;
use super::worker::{Change, Job};
use super::{Pane, Workbench};
use crate::base::{Error, Result, json, text};
use crate::engine::{self, Amendment, Whereabouts};
use crate::inspect;
use crate::ops::Pace;
use crate::protocol;
use crate::session::{CallId, ToolState, ToolUse};
use crate::tui::keys::Command;
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language};

impl Workbench {
    pub(super) fn selected_tool(&self) -> Option<(CallId, &ToolUse, Whereabouts<'_>)> {
        let Some(Row::Tool(id)) = self.tree.selected() else { return None };
        engine::find_tool(&self.run, id).ok().map(|(tool, whereabouts)| (id, tool, whereabouts))
    }

    /// What `e` opens: the arguments of a call that is yet to be made, and else its result, unless the other has the
    /// focus.
    pub(super) fn part_of_tool(&self) -> Option<Part> {
        let (id, _, whereabouts) = self.selected_tool()?;
        Some(match (self.focus, whereabouts) {
            (Pane::Raw, _) => Part::Result(id),
            (Pane::Payload, _) | (_, Whereabouts::Open(_)) => Part::Arguments(id),
            _ => Part::Result(id),
        })
    }

    /// `None` for a key that means the same as on the call's handoff.
    pub(super) fn plan_for_tool(&self, command: Command) -> Option<Result<Plan>> {
        let (id, tool, whereabouts) = self.selected_tool()?;
        let is_open = matches!(whereabouts, Whereabouts::Open(_));
        let agent = match whereabouts {
            Whereabouts::Open(slot) | Whereabouts::InAttempt(slot) => &slot.agent,
            Whereabouts::InHandoff(handoff) => &handoff.slot.agent,
        };
        let is_listed = self.engine().and_then(|it| Ok(it.pipeline.agent(agent)?.tools.named(&tool.name).is_some()));
        let run = Job { change: Some(Change::Amend(id, Amendment::Approve, None)), pace: Some(Pace::Step) };
        Some(match command {
            Command::Edit | Command::EditOutside | Command::Retry if is_listed != Ok(true) => {
                Err(Error::new(format!("{id} is not a call of a tool that {agent} lists"))
                    .hint("R asks the agent afresh."))
            }
            Command::Edit | Command::EditOutside => Ok(Plan::Edit { outside: command == Command::EditOutside }),
            Command::Approve if is_open => Ok(Plan::Send(run)),
            Command::Retry if !is_open => Ok(Plan::Send(run)),
            Command::Abort if is_open => Ok(Plan::Ask(Question::DenyNote(id))),
            Command::Retry | Command::Mark | Command::Override if is_open => {
                Err(Error::new(format!("{id} has no result yet")).hint("a runs it, e edits it, and x denies it."))
            }
            Command::Approve | Command::Abort | Command::Mark | Command::Override => {
                Err(Error::new(format!("{id} is a tool call that has its result"))
                    .hint("e edits that, and r runs it again."))
            }
            _ => return None,
        })
    }

    /// The text to start an edit from.
    pub(super) fn text_of_tool(&self, part: Part) -> Result<String> {
        Ok(json::escape_hidden(&match part {
            Part::Arguments(id) => arguments_text(engine::find_tool(&self.run, id)?.0),
            Part::Result(id) => {
                self.run.calls.get(&id).map(|call| call.reply.text.replace("\r\n", "\n")).unwrap_or_default()
            }
            Part::Payload(_) => String::new(),
        }))
    }

    pub(super) fn tool_panes(&self, folded: bool) -> Option<[Content; 4]> {
        let (id, tool, whereabouts) = self.selected_tool()?;
        let (slot, calls) = match whereabouts {
            Whereabouts::Open(slot) | Whereabouts::InAttempt(slot) => (slot, self.run.calls_for(slot)),
            Whereabouts::InHandoff(handoff) => (&handoff.slot, &handoff.calls[..]),
        };
        let asking = self.run.calls_of(calls).take_while(|call| call.id != id).filter(|call| call.is_answer()).last();
        let prompt = match asking {
            Some(asking) => prompt_pane(&self.run, slot, &asking.messages, folded),
            None => Content::remark(&format!("No model was asked: {} is this one call.", slot.agent), Tone::Muted),
        };

        let (mut arguments, mut account) = (Document::default(), Document::default());
        arguments.push_code(&arguments_text(tool), Language::Json);
        let edited = tool.asked.as_ref().map(|_| ("edited".to_owned(), Tone::Warn));
        account.push(&tool.name, Tone::Accent);
        account.append(if tool.read_only { " (read-only)" } else { "" }, Tone::Muted);

        let pending = self.run.branch().due_for(slot).and_then(|due| due.tool.as_ref()).filter(|call| call.id == id);
        let (result, state) = match (self.run.calls.get(&id), pending.map(|call| &call.state)) {
            (Some(call), _) => {
                let (mut result, tone) = (Document::default(), Tone::from(call.tool_outcome()));
                let said = call.error().map_or_else(|| call.reply.text.to_string(), ToString::to_string);
                result.push_code(&said, language_of(&said));
                let why = (tone != Tone::Pass && !said.is_empty()).then(|| text::excerpt(&said, 400));
                account.push(
                    &format!("{} {}", call.tool_outcome().sign(), why.as_deref().unwrap_or(call.tool_word())),
                    tone,
                );
                let note = call.tool_source().map(|source| (source, Tone::Warn));
                let footnote = Vec::from_iter(call.latency_ms.map(text::duration));
                (Content { footnote, ..Content::new(result, note) }, (call.tool_word().to_uppercase(), tone))
            }
            (None, state) => {
                let (word, why) = match state {
                    Some(ToolState::Held(why)) => ("HELD", format!("It waits, because {why}.")),
                    Some(ToolState::Approved) => ("APPROVED", "Space runs it.".into()),
                    _ => ("SENT", "It has been sent, and has no result.".into()),
                };
                account.push(&format!("? {why}"), Tone::Warn);
                (
                    Content::remark("None yet. With this pane in focus, e types one in its place.", Tone::Muted),
                    (word.into(), Tone::Warn),
                )
            }
        };
        tool.decisions.iter().for_each(|it| _ = account.push(&inspect::tool_decision_words(it), Tone::Warn));
        tool.asked.iter().for_each(|asked| _ = account.push(&format!("{} asked for {asked}", slot.agent), Tone::Muted));
        Some([prompt, result, Content::new(arguments, edited), Content::new(account, Some(state))])
    }
}

fn arguments_text(tool: &ToolUse) -> String {
    protocol::parse_arguments(&tool.arguments).map_or_else(|_| tool.arguments.clone(), |it| json::pretty(&it.into()))
}
