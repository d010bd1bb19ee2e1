//! Which values of a payload a prompt really gives its model.
//!
//! A short value such as `false` may stand in a prompt for any reason. So it counts only if the prompt has it less
//! often once it is written from a payload without that value.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::Engine;
use super::context::readable;
use crate::base::json;
use crate::pipeline::Agent;
use crate::session::Slot;

/// Text of this many characters is not in a prompt by chance.
const DISTINCTIVE: usize = 24;
const BLANK: &str = "\u{fffc}";

impl Engine<'_> {
    /// The pointers to the values of `sent` that `prompt` lacks, in order.
    pub(super) fn left_out(&self, agent: &Agent, slot: &Slot, sent: &Value, prompt: &str) -> Vec<String> {
        let is_structure = sent.is_object() || sent.is_array();
        if is_structure && (prompt.contains(&json::pretty(sent)) || prompt.contains(&sent.to_string())) {
            return Vec::new();
        }
        let context = self.context(slot);
        let written_from = |received: &Value| {
            let scope = self.prompt_scope(agent, slot).with("received", received);
            let (system, user) = self.render_templates(agent, scope, with_payload(&context, sent, received)).ok()?;
            Some(format!("{}\n{user}", system.text))
        };
        // A summary or a cut is not written from the payload again.
        let shortened = if self.is_context_shortened(slot) && prompt.contains(&context) { &context } else { "" };

        let mut leaves = json::leaves(sent);
        leaves.retain(|(_, leaf)| !leaf.is_object() && !leaf.is_array() && *leaf != "");
        let (mut lost, mut in_doubt) = (HashSet::new(), BTreeMap::<_, Vec<_>>::new());
        for (pointer, leaf) in &leaves {
            let is_distinctive = leaf.as_str().is_some_and(|text| text.chars().count() >= DISTINCTIVE);
            if count(leaf, prompt) == 0 {
                lost.insert(pointer);
            } else if !is_distinctive && !is_stated(pointer, leaf, shortened) {
                // One field of all the items of a list is blanked at once.
                in_doubt.entry(names_in(pointer)).or_default().push((pointer, *leaf));
            }
        }
        let whole = written_from(sent).unwrap_or_default();
        for group in in_doubt.values() {
            let mut blanked = sent.clone();
            for (pointer, _) in group {
                blanked.pointer_mut(pointer).into_iter().for_each(blank);
            }
            let without = written_from(&blanked);
            for (index, (pointer, leaf)) in group.iter().enumerate() {
                let printed =
                    without.as_ref().map_or(0, |without| count(leaf, &whole).saturating_sub(count(leaf, without)));
                if group[..index].iter().filter(|(_, earlier)| earlier == leaf).count() >= printed {
                    lost.insert(pointer);
                }
            }
        }
        leaves.iter().map(|(pointer, _)| pointer).filter(|pointer| lost.contains(pointer)).cloned().collect()
    }
}

/// `context` with `new` where it has `old`, whole or input by input.
fn with_payload(context: &str, old: &Value, new: &Value) -> String {
    let context = context.replace(&json::pretty(old), &json::pretty(new));
    let inputs = json::one_or_more(old).iter().zip(json::one_or_more(new)).filter(|(old, new)| old != new);
    inputs.fold(context, |context, (old, new)| context.replace(&readable(old), &readable(new)))
}

/// To a value that prints differently, and takes a template down the same branches as far as possible.
fn blank(value: &mut Value) {
    *value = match value {
        Value::Null => "".into(),
        Value::Bool(false) => Value::Null,
        Value::Number(_) => 987_654_319.into(),
        _ => BLANK.into(),
    }
}

/// The keys of a pointer, without its positions in lists.
fn names_in(pointer: &str) -> Vec<String> {
    json::keys(pointer).into_iter().filter(|key| key.parse::<usize>().is_err()).collect()
}

/// In prose, a word stands for itself. A flag or a number needs the name of its field in the same clause.
fn is_stated(pointer: &str, leaf: &Value, prose: &str) -> bool {
    let name = Value::from(names_in(pointer).pop().unwrap_or_default().replace('_', " ").to_lowercase());
    let is_a_word = leaf.as_str().is_some_and(|text| text.chars().count() > 3);
    let mut clauses = prose.split(['\n', ';']).flat_map(|line| line.split(". ")).flat_map(|it| it.split(", "));
    let has_name = |clause: &str| count(&name, &clause.replace('_', " ").to_lowercase()) > 0;
    is_a_word && count(leaf, prose) > 0 || clauses.any(|clause| count(leaf, clause) > 0 && has_name(clause))
}

/// How often a value stands in a text, plainly or as JSON. `5` is not in `150` or `5.5`.
fn count(leaf: &Value, text: &str) -> usize {
    let (plain, as_json) = (json::plain(leaf), leaf.to_string());
    let stands_alone = |(at, found): &(usize, &str)| {
        !runs_on(found.chars().next(), text[..*at].chars().rev())
            && !runs_on(found.chars().next_back(), text[at + found.len()..].chars())
    };
    let escaped = if as_json.contains(&plain) { 0 } else { text.matches(&as_json).count() };
    text.match_indices(&plain).filter(stands_alone).count() + escaped
}

/// Whether the word or number that ends in `edge` goes on in what is `beside` it.
fn runs_on(edge: Option<char>, mut beside: impl Iterator<Item = char>) -> bool {
    match (edge, beside.next()) {
        (Some(edge), Some('.')) if edge.is_ascii_digit() => beside.next().is_some_and(|next| next.is_ascii_digit()),
        (Some(edge), Some(next)) => edge.is_ascii_alphanumeric() && next.is_ascii_alphanumeric(),
        _ => false,
    }
}
