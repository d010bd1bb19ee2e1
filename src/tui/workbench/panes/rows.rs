//! What the four panes show for each kind of row.

use super::content::{Content, Manner, Subject};
use super::prompt::Prompt;
use super::{checklist, fields, reply};
use crate::base::{Result, text};
use crate::engine::{self, ToolLocation};
use crate::findings::Finding;
use crate::inspect::{self, Edits};
use crate::ops::Work;
use crate::protocol;
use crate::runner::resend::Again;
use crate::session::{Action, Driver, Handoff, Hold, Item, Origin, Run, Slot, Standing, ToolState, Totals};
use crate::tui::theme::Tone;
use crate::tui::view::Document;
use crate::tui::workbench::row::Row;
use crate::tui::workbench::selection::Selection;

/// The prompt, the raw output, the payload and the checklist.
pub type Contents = [Content; 4];

pub fn of_row(here: &Selection<'_>, manner: &Manner) -> Contents {
    let (run, nothing) = (&here.run, Content::default);
    match &here.row {
        Some(Row::Handoff(id)) if let Some(found) = run.find(*id) => {
            of_handoff(run, found, &here.findings_here(), manner)
        }
        // Where a branch parts from its parent is what tells it from the others.
        Some(Row::Branch(id))
            if let Ok(branch) = run.branch_named(*id)
                && let Some(first) = run.first_on(branch)
                && let Some(standing) = branch.standing(first.id) =>
        {
            of_handoff(run, (first, standing), &[], manner)
        }
        Some(Row::Due(slot)) => [
            prompt_to_come(here, slot, Some(manner), manner.is_exact),
            reply_to_come(here, slot),
            nothing(),
            match &here.findings_here()[..] {
                [] => checks_to_come(here, &slot.agent),
                findings => checklist::content(&[], "", &[], findings),
            },
        ],
        Some(Row::Tool(_)) if let Some(panes) = tool_panes(here, manner) => panes,
        Some(Row::Later(agent)) => {
            let why = "It is written once a payload is forwarded to this agent. p previews the next one.";
            [Content::remark(why, Tone::Muted), nothing(), nothing(), checks_to_come(here, agent)]
        }
        Some(Row::Output) => of_output(run, manner),
        _ => Default::default(),
    }
}

pub fn of_output(run: &Run, manner: &Manner) -> Contents {
    let result = run.output().or_else(|| run.last_handoff()?.value());
    let content = result.map(|result| fields::content(result, &[], &Edits::default(), manner));
    [Content::default(), Content::default(), content.unwrap_or_default(), Content::default()]
}

fn payload(run: &Run, handoff: &Handoff, manner: &Manner) -> Content {
    let Some(payload) = handoff.value() else {
        let why = if handoff.is_question() {
            "a types the answer, and e gives it as JSON."
        } else {
            "No payload could be read. e opens the editor on the raw text."
        };
        return Content::remark(why, Tone::Muted);
    };
    let note = match handoff.origin {
        _ if handoff.mismatch().is_some() => Some(("checksum mismatch".to_owned(), Tone::Fail)),
        Origin::Edit => Some(("edited".to_owned(), Tone::Warn)),
        _ => (!handoff.repairs.is_empty()).then(|| (handoff.repairs.join(", "), Tone::Muted)),
    };
    let checksum = manner.is_exact.then(|| handoff.shown_checksum()).flatten();
    let footnote = Vec::from_iter(checksum.map(|it| format!("sha256 {}", text::excerpt(it, 13))));
    Content { note, footnote, ..fields::content(payload, &handoff.checks, &Edits::of(run, handoff), manner) }
}

pub fn of_handoff(
    run: &Run,
    (handoff, standing): (&Handoff, &Standing),
    findings: &[(usize, Finding)],
    manner: &Manner,
) -> Contents {
    let made = match run.original_of(handoff) {
        None => "No model was asked: this payload was supplied by hand.".into(),
        Some(original) if let Some(tool) = original.answer.as_ref().and_then(|call| call.tool.as_ref()) => {
            format!("No model was asked: this is the result of {}", tool.summary())
        }
        Some(original) if original.is_question() => {
            format!("A person is asked: {}", original.onward.review.as_deref().unwrap_or_default())
        }
        Some(_) if run.driver().holds_requests() => {
            "This is a request of the app, before it is sent. The payload is its context.".into()
        }
        Some(original) if original.slot.prepares.is_some() => "No model was asked: this step is Baton's own.".into(),
        Some(_) => "No model was asked: this payload is the value of the agent's `emit`.".to_owned(),
    };
    let by_hand = || Content::remark(&made, Tone::Muted);
    let (original, call) = (run.original_of(handoff), handoff.answer.as_deref());
    let whole = original.zip(call).filter(|(it, _)| it.payload.is_some()).map(|(_, call)| 0..call.reply.text.len());
    let span = original.and_then(|original| original.span.clone()).or(whole);
    let asked = call.filter(|call| call.tool.is_none()).map(|call| call.messages.clone());
    let asked =
        asked.or_else(|| Some(protocol::messages_in(handoff.value().filter(|_| run.driver().holds_requests())?)));
    // What is new in a request that is sent again is what was new the first time.
    let first = original.map(|it| if run.driver() == Driver::Resend { run.recorded_as(it) } else { it });
    let since = first.and_then(|it| run.original_of(it)?.calls.first().copied()).unwrap_or_else(|| run.next_call_id());
    let prompt = asked.map_or_else(by_hand, |messages| {
        Prompt { run, slot: &handoff.slot, messages: &messages, call, since }.content(Some(manner), manner.is_exact)
    });
    let totals = Totals::of(run.calls_of(&handoff.calls));
    let raw = call.map(|call| reply::content(call, span, totals)).unwrap_or_default();

    let mut remarks = Vec::from_iter(handoff.mismatch().map(|mismatch| format!("✗ {mismatch}")));
    if matches!(standing.hold, Some(Hold::Marked(_) | Hold::Asked(_))) {
        remarks.push(format!("Review: {}", standing.review_note().unwrap_or("asked for, with no note")));
    }
    let decided = standing.decisions.iter().filter(|decision| {
        decision.action.forwards()
            || matches!(decision.action, Action::Abort | Action::Reroute | Action::Rerun)
            || decision.action == Action::Retry && decision.note.is_some()
    });
    remarks.extend(decided.filter_map(inspect::decision_words));
    let comments = Vec::from_iter(run.comments_on(Item::Handoff(handoff.id)).map(inspect::comment_words));
    let mut checklist = match handoff.is_question() {
        true => Content::remark("There is nothing to check until it is answered.", Tone::Muted),
        false => checklist::content(&handoff.checks, &handoff.receivers(), &remarks, findings),
    };
    for line in inspect::link_lines(run, handoff) {
        checklist.viewer.document.push(&format!("← {line}"), Tone::Muted);
    }
    comments.iter().for_each(|comment| _ = checklist.viewer.document.push(comment, Tone::Accent));
    [prompt, raw, payload(run, handoff, manner), checklist]
}

/// With no `manner`, nothing is folded.
pub fn prompt_to_come(here: &Selection<'_>, slot: &Slot, manner: Option<&Manner>, is_exact: bool) -> Content {
    if here
        .engine()
        .and_then(|engine| engine.pipeline.agent(&slot.agent).map(|agent| !agent.calls_a_model()))
        .unwrap_or(false)
    {
        return Content::remark(&format!("{} asks no model, so it has no prompt.", slot.agent), Tone::Muted);
    }
    let prompt = match here.call_in_flight(slot).map(|flight| &flight.work) {
        Some(Work::Ask { prompt, .. }) => Ok(prompt.clone()),
        _ if here.run.driver() == Driver::Resend => request_to_come(&here.run, slot),
        _ => here.engine().and_then(|engine| engine.prompt_so_far(slot)),
    };
    match prompt {
        Ok(prompt) => {
            let replaced =
                slot.replaces.filter(|_| here.run.driver() == Driver::Resend).and_then(|id| here.run.handoffs.get(&id));
            let since = replaced.and_then(|it| Some(here.run.recorded_as(it).answer.as_ref()?.id));
            let since = since.or(here.run.calls_for(slot).first().copied()).unwrap_or_else(|| here.run.next_call_id());
            Prompt { run: &here.run, slot, messages: &prompt.messages, call: None, since }.content(manner, is_exact)
        }
        Err(error) => Content::remark(&error.to_string(), Tone::Fail),
    }
}

/// With any edits of it, or else as it was last tried.
fn request_to_come(run: &Run, slot: &Slot) -> Result<engine::Prompt> {
    let tried = run.calls_so_far(slot).next_back().map(|call| call.messages.clone());
    let edited = slot.replaces.map(|id| Again::step(run, id)?.request()).transpose()?;
    let messages = edited.map(|(protocol, request)| protocol.split(request).1).or(tried).unwrap_or_default();
    Ok(engine::Prompt { messages, ..Default::default() })
}

fn reply_to_come(here: &Selection<'_>, slot: &Slot) -> Content {
    if let Some(flight) = here.call_in_flight(slot) {
        return reply::streaming(flight.work.notes(), &flight.reasoning, &flight.text);
    }
    match here.run.branch().due_for(slot).map(|due| (due, &due.stop, here.run.last_try(due))) {
        Some((_, Some(stop), _)) => Content::remark(&format!("✗ {}", stop.error), Tone::Fail),
        Some((due, None, Some(call))) => reply::content(call, None, Totals::of(here.run.calls_of(&due.calls))),
        _ => Content::remark(&format!("Space runs {}.", slot.agent), Tone::Muted),
    }
}

fn checks_to_come(here: &Selection<'_>, agent: &str) -> Content {
    let contract = here.engine().ok().and_then(|engine| engine.pipeline.agent(agent).ok()).map(|agent| &agent.contract);
    let names = contract.iter().flat_map(|contract| contract.check_names());
    Content::remark(&names.map(|name| format!("- {name}")).collect::<Vec<_>>().join("\n"), Tone::Muted)
}

fn tool_panes(here: &Selection<'_>, manner: &Manner) -> Option<Contents> {
    let (id, tool, location) = here.selected_tool()?;
    let (slot, calls) = match location {
        ToolLocation::Open(slot) | ToolLocation::InAttempt(slot) => (slot, here.run.calls_for(slot)),
        ToolLocation::InHandoff(handoff) => (&handoff.slot, &handoff.calls[..]),
    };
    let asking = here.run.calls_of(calls).take_while(|call| call.id != id).filter(|call| call.is_answer()).last();
    let prompt = match asking {
        Some(call) => Prompt { run: &here.run, slot, messages: &call.messages, call: Some(call), since: call.id }
            .content(Some(manner), manner.is_exact),
        None => Content::remark(&format!("No model was asked: {} is this one call.", slot.agent), Tone::Muted),
    };

    let (arguments, mut account) =
        (fields::content(tool.arguments_value(), &[], &Edits::default(), manner), Document::default());
    let edited = tool.asked.as_ref().map(|_| ("edited".to_owned(), Tone::Warn));
    account.push(&tool.name, Tone::Accent);
    account.append(if tool.read_only { " (read-only)" } else { "" }, Tone::Muted);

    let pending = here.run.branch().due_for(slot).and_then(|due| due.tool.as_ref()).filter(|call| call.id == id);
    let (result, state) = match (here.run.calls.get(&id), pending.map(|call| &call.state)) {
        (Some(call), _) => {
            let (mut result, tone) = (Document::default(), Tone::from(call.tool_outcome()));
            let output = call.error().map_or_else(|| call.reply.text.to_string(), ToString::to_string);
            if manner.is_exact {
                result.push(&output, Tone::Text);
            } else {
                fields::push_text(&mut result, &output);
            }
            let why = (tone != Tone::Pass && !output.is_empty()).then(|| text::excerpt(&output, 400));
            account
                .push(&format!("{} {}", call.tool_outcome().sign(), why.as_deref().unwrap_or(call.tool_word())), tone);
            let note = call.tool_source().map(|source| (source, Tone::Warn));
            let footnote = Vec::from_iter(call.latency_ms.map(text::duration));
            (
                Content { footnote, subject: Subject::Text(output), ..Content::new(result, note) },
                (call.tool_word().to_uppercase(), tone),
            )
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
    here.run.comments_on(Item::Tool(id)).for_each(|it| _ = account.push(&inspect::comment_words(it), Tone::Accent));
    tool.asked.iter().for_each(|asked| _ = account.push(&format!("{} asked for {asked}", slot.agent), Tone::Muted));
    Some([prompt, result, Content { note: edited, ..arguments }, Content::new(account, Some(state))])
}
