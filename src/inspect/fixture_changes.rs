//! How a replayed fixture differs from the stored one. Baton's own wording is never compared.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use similar::ChangeTag;
use unicode_segmentation::UnicodeSegmentation;

use crate::base::steps::steps;
use crate::base::{json, text};
use crate::pipeline::route::HUMAN;
use crate::session::{
    Action, Call, Exact, Fixture, FrozenHandoff, HandoffId, Origin, Output, Run, ToolAction, ToolUse, Write,
};

const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, PartialEq, Eq)]
pub struct Difference {
    pub what: String,
    /// Diff lines, each starting with `-`, `+` or a space.
    pub lines: Vec<String>,
}

impl Difference {
    pub fn note(what: String) -> Self {
        Self { what, lines: Vec::new() }
    }

    /// What one change has in common in every fixture that it fails: the words that went and came, and not the id or
    /// the data around them.
    pub fn essence(&self) -> String {
        let side = |sign: char| text::join(self.lines.iter().filter_map(|line| line.strip_prefix(sign)), "\n");
        let (old, new) = (side('-'), side('+'));
        let [old, new] = [&old, &new].map(|it| Vec::from_iter(it.split_word_bounds()));
        let changes = steps(&old, &new, Some(PATIENCE)).into_iter().flat_map(|step| step.iter_changes(&old, &new));
        let changed = changes.filter(|it| it.tag() != ChangeTag::Equal && !it.value().trim().is_empty());
        let without_id =
            self.what.split_once(' ').filter(|(id, _)| id.parse::<HandoffId>().is_ok()).map(|(_, rest)| rest);
        let words = text::join(changed.map(|it| format!("{}{}", it.tag(), it.value())), " ");
        format!("{} {words}", without_id.unwrap_or(&self.what))
    }
}

/// A replayed handoff has the id of the stored one that it was made from. Each fixture comes with its run.
pub fn fixture_changes((old, old_run): (&Fixture, &Run), (new, new_run): (&Fixture, &Run)) -> Vec<Difference> {
    let mut found = Differences::default();
    found.text("the start agent changed", &old.start.join("\n"), &new.start.join("\n"));
    let by_id: HashMap<_, _> = new.handoffs.iter().map(|handoff| (handoff.id, handoff)).collect();
    let mut agents = HashSet::new();
    for stored in &old.handoffs {
        let place = format!("{} {}", stored.id, stored.from);
        let Some(replayed) = by_id.get(&stored.id) else {
            let what = match stored.origin {
                Origin::Edit if stored.from == HUMAN => "answer",
                Origin::Edit => "hand edit",
                _ if stored.calls.is_empty() => "recorded step",
                _ => "recorded reply",
            };
            found.note(format!("{place}: the {what} is unused"));
            continue;
        };
        let known = found.0.len();
        if agents.insert(&stored.from) {
            if stored.from != replayed.from {
                found.note(format!("{place}: the agent is now {}", replayed.from));
            }
            let tools = Some(("tools", &old.tools, &new.tools)).filter(|_| !old.lacks_tools);
            for (what, before, after) in [("contract", &old.contracts, &new.contracts)].into_iter().chain(tools) {
                let (before, after) = (before.get(&stored.from), after.get(&replayed.from));
                if before != after {
                    found.text(&format!("{place}: the {what} changed"), &pretty(before), &pretty(after));
                }
            }
        }
        let (before, after) = (authored_prompts(old_run, stored), authored_prompts(new_run, replayed));
        found.text(&format!("{place}: the prompt changed"), &before, &after);
        found.handoff(&place, stored, replayed);
        if old.lacks_tools && found.0.len() == known {
            found.signs_of_other_tools(&place, stored, replayed, new.tools.get(&replayed.from));
        }
    }
    for added in new.handoffs.iter().filter(|it| it.calls.is_empty() && !old_run.handoffs.contains_key(&it.id)) {
        found.note(format!("{} {}: this step is new", added.id, added.from));
    }
    let [before, after] = [old, new].map(|fixture| match &fixture.output {
        Some(Output::Value(value)) => json::pretty(&json::sorted(&value.0)),
        Some(Output::Error(_) | Output::Stopped(_)) => "an error".into(),
        None => String::new(),
    });
    found.text("the output changed", &before, &after);
    let [before, after] = [old, new].map(|fixture| fixture.stop.as_ref().map_or("none", |stop| &stop.rule));
    if before != after {
        found.note(match &new.stop {
            None => format!("the run no longer stops on `{before}`"),
            Some(stop) => format!("the run now stops: {}", stop.error),
        });
    }
    found.0
}

/// In `run`, each prompt has the messages that it repeats.
fn authored_prompts(run: &Run, handoff: &FrozenHandoff) -> String {
    let whole = run.handoffs.get(&handoff.id).into_iter().flat_map(|it| run.calls_that_count(it));
    let calls = handoff.calls.iter().filter(|call| call.check.is_none()).zip(whole);
    let authored = |(_, call): (_, &Call)| {
        let messages = call.messages.iter().filter(|message| !message.text.trim().is_empty());
        text::join(messages.map(|message| format!("[{}]\n{}", message.role.word(), message.text)), "\n")
    };
    // A prompt is stored again where its history was fitted to a server, and a replay has no server.
    let mut prompts: Vec<String> = calls.filter(|(frozen, _)| !frozen.continues).map(authored).collect();
    prompts.retain(|prompt| !prompt.is_empty());
    prompts.dedup();
    prompts.join("\n")
}

fn pretty(value: Option<&Exact>) -> String {
    value.map(|value| json::pretty(&value.0)).unwrap_or_default()
}

fn payload(handoff: &FrozenHandoff) -> Option<Exact> {
    json::parse(handoff.payload.as_ref()?).ok().map(Exact)
}

#[derive(Default)]
struct Differences(Vec<Difference>);

impl Differences {
    fn note(&mut self, what: String) {
        self.0.push(Difference::note(what));
    }

    /// For a fixture that does not list its tools. `tools` are the agent's today.
    fn signs_of_other_tools(&mut self, place: &str, old: &FrozenHandoff, new: &FrozenHandoff, tools: Option<&Exact>) {
        let is_current =
            |handoff: &FrozenHandoff| handoff.calls.iter().find(|it| it.tool.is_none()).is_some_and(|it| !it.stale);
        if is_current(old) && !is_current(new) && self.0.is_empty() {
            self.note(format!("{place}: the tools changed"));
        }
        for tool in old.calls.iter().filter_map(|call| call.tool.as_ref()) {
            let was_held = tool.decisions.iter().any(|it| matches!(it.action, ToolAction::Approve | ToolAction::Deny));
            if was_held && tools.is_some_and(|tools| tools.0[&tool.name]["approve"] != true) {
                self.note(format!(
                    "{place}: a person decided on {}, and the pipeline does not ask for that",
                    tool.name
                ));
            }
        }
    }

    fn handoff(&mut self, place: &str, old: &FrozenHandoff, new: &FrozenHandoff) {
        let mut part = |name: &str, text_of: &dyn Fn(&FrozenHandoff) -> String| {
            self.text(&format!("{place}: the {name} changed"), &text_of(old), &text_of(new));
        };
        part("tool calls", &|handoff| {
            let tools = handoff.calls.iter().filter_map(|call| call.tool.as_ref());
            let line = |tool: &ToolUse| {
                format!("{} {}: {}", tool.name, json::sorted(&tool.arguments_value()), tool.status.word())
            };
            text::join(tools.map(line), "\n")
        });
        // A formatter may have sorted the fixture's keys.
        let is_same = old.payload == new.payload || payload(old) == payload(new);
        if is_same && old.checksum.is_some() {
            part("checksum", &|handoff| handoff.checksum.clone().unwrap_or_default());
        }
        if !is_same {
            part("payload", &|handoff| pretty(payload(handoff).as_ref()));
        }
        part("route", &|handoff| {
            let abort = handoff.onward.abort.as_ref().map(|message| format!("abort: {message}"));
            let receivers =
                if handoff.to.is_empty() { abort.unwrap_or_else(|| "end".into()) } else { handoff.to.join("\n") };
            format!("{receivers}{}", if handoff.onward.review.is_some() { "\nafter a review" } else { "" })
        });
        if old.onward.review.is_some() && new.onward.review.is_some() && old.from != HUMAN && old.payload.is_some() {
            part("review's question", &|handoff| handoff.onward.review.clone().unwrap_or_default());
        }
        part("question", &|handoff| {
            text::join(handoff.onward.sends.iter().filter_map(|send| Some(&send.question.as_ref()?.text)), "\n")
        });
        if old.memory.writes != new.memory.writes {
            let written = |write: &Write| {
                let verb = if write.append { "append to" } else { "write" };
                format!("{verb} {}: {}", write.key, json::pretty(&write.value.0))
            };
            part("memory", &|handoff| text::join(handoff.memory.writes.iter().map(written), "\n"));
        }
        part("decision", &|handoff| match handoff.decisions.last().map(|decision| decision.action) {
            Some(Action::Forward | Action::Approve | Action::Override) => "forwarded".into(),
            Some(Action::Retry | Action::Rerun) => "retried".into(),
            Some(Action::Reroute) => {
                format!("rerouted to {}", handoff.decisions.last().and_then(|it| it.to.as_deref()).unwrap_or_default())
            }
            Some(Action::Abort) => "aborted".into(),
            Some(Action::Hold | Action::Review | Action::Judge) | None => "not forwarded".into(),
        });
        for check in &new.checks {
            let before = old.checks.iter().find(|before| before.name == check.name).map(|before| before.result);
            if before.map_or(check.objects(), |before| before != check.result) {
                let before = before.map_or("new", |before| before.word());
                let why = check.detail.as_ref().map(|detail| format!(" ({detail})")).unwrap_or_default();
                self.note(format!(
                    "{place}: the check `{}` went from {before} to {}{why}",
                    check.name,
                    check.result.word()
                ));
            }
        }
    }

    fn text(&mut self, what: &str, old: &str, new: &str) {
        self.0.extend((old != new).then(|| Difference { what: what.to_owned(), lines: changed_lines(old, new) }));
    }
}

/// Each starts with `-`, `+` or a space.
pub fn changed_lines(old: &str, new: &str) -> Vec<String> {
    let (old, new): (Vec<&str>, Vec<&str>) = (old.split('\n').collect(), new.split('\n').collect());
    let mut lines = Vec::new();
    for group in similar::group_diff_ops(steps(&old, &new, Some(PATIENCE)), 2) {
        lines.extend((!lines.is_empty()).then(|| "  …".to_owned()));
        for change in group.iter().flat_map(|op| op.iter_changes(&old, &new)) {
            lines.push(format!("{} {}", change.tag(), change.value()));
        }
    }
    lines
}
