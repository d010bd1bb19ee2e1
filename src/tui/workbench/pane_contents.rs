//! What the four panes show for each kind of row.

use std::ops::Range;

use super::content::{Content, language_of, payload_pane, prompt_pane, raw_pane, streaming_pane};
use super::row::Row;
use super::selection::Selection;
use crate::base::{json, text};
use crate::engine::ToolLocation;
use crate::handoff::{Check, Outcome, Verdict};
use crate::ops::Work;
use crate::session::{Action, Handoff, Hold, Run, Slot, Standing, ToolState, ToolUse, Totals};
use crate::tui::theme::Tone;
use crate::tui::view::{Document, Language};
use crate::{inspect, protocol};

/// Each check's place in the checklist, and its first field at fault.
pub type CheckPlaces = Vec<(Range<usize>, Option<String>)>;

/// The prompt, the raw output, the payload and the checklist.
pub type Contents = ([Content; 4], CheckPlaces);

/// Where it is `folded`, the contract in the prompt is reduced to a line, which leaves room for the author's words.
pub fn of_row(here: &Selection<'_>, folded: bool) -> Contents {
    let (run, nothing) = (&here.run, || Content::remark("", Tone::Muted));
    let contents = match &here.row {
        Some(Row::Handoff(id)) if let Some(found) = run.find(*id) => return of_handoff(run, found, folded),
        // Where a branch parts from its parent is what tells it from the others.
        Some(Row::Branch(id))
            if let Ok(branch) = run.branch_named(*id)
                && let Some(first) = run.first_on(branch)
                && let Some(standing) = branch.standing(first.id) =>
        {
            return of_handoff(run, (first, standing), folded);
        }
        Some(Row::Due(slot)) => [
            prompt_to_come(here, slot, folded),
            reply_to_come(here, slot),
            nothing(),
            checks_to_come(here, &slot.agent),
        ],
        Some(Row::Tool(_)) if let Some(panes) = tool_panes(here, folded) => panes,
        Some(Row::Later(agent)) => {
            let why = "It is written once a payload is forwarded to this agent. p previews the next one.";
            [Content::remark(why, Tone::Muted), nothing(), nothing(), checks_to_come(here, agent)]
        }
        _ => [nothing(), nothing(), nothing(), nothing()],
    };
    (contents, Vec::new())
}

pub fn of_handoff(run: &Run, (handoff, standing): (&Handoff, &Standing), folded: bool) -> Contents {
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
    let span = run.original_of(handoff).and_then(|original| original.span.clone());
    let totals = Totals::of(run.calls_of(&handoff.calls));
    let asked = handoff.answer.as_ref().filter(|call| call.tool.is_none()).map(|call| call.messages.clone());
    let asked =
        asked.or_else(|| Some(protocol::messages_in(handoff.value().filter(|_| run.driver().holds_requests())?)));
    let prompt = asked.map_or_else(by_hand, |messages| prompt_pane(run, &handoff.slot, &messages, folded));
    let raw = handoff.answer.as_ref().map_or_else(by_hand, |call| raw_pane(call, span, totals));

    let mut remarks = Vec::from_iter(handoff.mismatch().map(|mismatch| format!("✗ {mismatch}")));
    if matches!(standing.hold, Some(Hold::Marked(_) | Hold::Asked(_))) {
        remarks.push(format!("Review: {}", standing.review_note().unwrap_or("asked for, with no note")));
    }
    let decided = standing.decisions.iter().filter(|decision| {
        decision.action.forwards() || matches!(decision.action, Action::Abort | Action::Reroute | Action::Rerun)
    });
    remarks.extend(decided.filter_map(inspect::decision_words));
    let (checklist, places) = match handoff.is_question() {
        true => (Content::remark("There is nothing to check until it is answered.", Tone::Muted), Vec::new()),
        false => checklist(&handoff.checks, &remarks),
    };
    ([prompt, raw, payload_pane(run, handoff), checklist], places)
}

/// Lists the checks with what needs attention first, below any `remarks` on the handoff.
pub fn checklist(checks: &[Check], remarks: &[String]) -> (Content, CheckPlaces) {
    let mut document = Document::default();
    for remark in remarks {
        document.push(remark, Tone::Warn);
    }
    let mut ordered: Vec<&Check> = checks.iter().collect();
    ordered.sort_by_key(|check| (!check.failed(), !check.objects(), !check.is_pending()));
    let mut places = Vec::new();
    for check in ordered {
        let tone = Tone::from(check.result);
        let start = document.push(&format!("{} ", check.result.sign()), tone).start;
        document.append(&check.title(), if check.result == Outcome::Pass { Tone::Text } else { tone });
        match (&check.detail, check.objects() || check.judged) {
            (Some(detail), true) => document.append(&format!(": {detail}"), Tone::Text),
            (Some(detail), false) => document.append(&format!(" ({detail})"), Tone::Muted),
            (None, _) if check.name == Check::SCHEMA && check.result == Outcome::Pass => {
                document.append(" (right format)", Tone::Muted)
            }
            (None, _) if check.is_pending() => document.append(": pending", Tone::Muted),
            (None, _) => 0..0,
        };
        places.push((start..document.text().len(), check.fields.first().cloned()));
    }
    let (outcome, passed) =
        (Verdict::of(checks).outcome(), checks.iter().filter(|check| check.result == Outcome::Pass).count());
    let note = format!("{} {passed}/{}", outcome.word().to_uppercase(), checks.len());
    (Content::new(document, Some((note, outcome.into()))), places)
}

pub fn prompt_to_come(here: &Selection<'_>, slot: &Slot, folded: bool) -> Content {
    if here
        .engine()
        .and_then(|engine| engine.pipeline.agent(&slot.agent).map(|agent| !agent.calls_a_model()))
        .unwrap_or(false)
    {
        return Content::remark(&format!("{} asks no model, so it has no prompt.", slot.agent), Tone::Muted);
    }
    let prompt = match here.call_in_flight(slot).map(|flight| &flight.work) {
        Some(Work::Ask { prompt, .. }) => Ok(prompt.clone()),
        _ => here.engine().and_then(|engine| engine.prompt_so_far(slot)),
    };
    match prompt {
        Ok(prompt) => prompt_pane(&here.run, slot, &prompt.messages, folded),
        Err(error) => Content::remark(&error.to_string(), Tone::Fail),
    }
}

fn reply_to_come(here: &Selection<'_>, slot: &Slot) -> Content {
    if let Some(flight) = here.call_in_flight(slot) {
        return streaming_pane(flight.work.notes(), &flight.reasoning, &flight.text);
    }
    match here.run.branch().due_for(slot).map(|due| (due, &due.stop, here.run.last_try(due))) {
        Some((_, Some(stop), _)) => Content::remark(&format!("✗ {}", stop.error), Tone::Fail),
        Some((due, None, Some(call))) => raw_pane(call, None, Totals::of(here.run.calls_of(&due.calls))),
        _ => Content::remark(&format!("Space runs {}.", slot.agent), Tone::Muted),
    }
}

fn checks_to_come(here: &Selection<'_>, agent: &str) -> Content {
    let contract = here.engine().ok().and_then(|engine| engine.pipeline.agent(agent).ok()).map(|agent| &agent.contract);
    let names = contract.iter().flat_map(|contract| contract.check_names());
    Content::remark(&names.map(|name| format!("- {name}")).collect::<Vec<_>>().join("\n"), Tone::Muted)
}

fn tool_panes(here: &Selection<'_>, folded: bool) -> Option<[Content; 4]> {
    let (id, tool, location) = here.selected_tool()?;
    let (slot, calls) = match location {
        ToolLocation::Open(slot) | ToolLocation::InAttempt(slot) => (slot, here.run.calls_for(slot)),
        ToolLocation::InHandoff(handoff) => (&handoff.slot, &handoff.calls[..]),
    };
    let asking = here.run.calls_of(calls).take_while(|call| call.id != id).filter(|call| call.is_answer()).last();
    let prompt = match asking {
        Some(asking) => prompt_pane(&here.run, slot, &asking.messages, folded),
        None => Content::remark(&format!("No model was asked: {} is this one call.", slot.agent), Tone::Muted),
    };

    let (mut arguments, mut account) = (Document::default(), Document::default());
    arguments.push_code(&arguments_text(tool), Language::Json);
    let edited = tool.asked.as_ref().map(|_| ("edited".to_owned(), Tone::Warn));
    account.push(&tool.name, Tone::Accent);
    account.append(if tool.read_only { " (read-only)" } else { "" }, Tone::Muted);

    let pending = here.run.branch().due_for(slot).and_then(|due| due.tool.as_ref()).filter(|call| call.id == id);
    let (result, state) = match (here.run.calls.get(&id), pending.map(|call| &call.state)) {
        (Some(call), _) => {
            let (mut result, tone) = (Document::default(), Tone::from(call.tool_outcome()));
            let output = call.error().map_or_else(|| call.reply.text.to_string(), ToString::to_string);
            result.push_code(&output, language_of(&output));
            let why = (tone != Tone::Pass && !output.is_empty()).then(|| text::excerpt(&output, 400));
            account
                .push(&format!("{} {}", call.tool_outcome().sign(), why.as_deref().unwrap_or(call.tool_word())), tone);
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

pub fn arguments_text(tool: &ToolUse) -> String {
    protocol::parse_arguments(&tool.arguments).map_or_else(|_| tool.arguments.clone(), |it| json::pretty(&it.into()))
}
