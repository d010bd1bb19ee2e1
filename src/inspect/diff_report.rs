//! A diff as text, with `[-removed-]` and `{+added+}` marked word by word.

use serde_json::Value;
use similar::DiffTag;
use unicode_segmentation::UnicodeSegmentation;

use super::diff::{PATIENCE, Pair};
use super::report::Piece;
use super::{Change, Diff, Report, TextStyle};
use crate::base::steps::steps;
use crate::base::text;

/// The unchanged words that are kept on each side of a change.
const CONTEXT: usize = 6;
/// Two texts that share less than this are shown one below the other. Marking words would shred both.
const LEAST_SHARED: f64 = 0.4;
const MOST_CHANGES: usize = 200;
const INDENT: &str = "    ";

impl Pair {
    fn title(&self) -> String {
        match self.ids {
            [Some(old), Some(new)] if old != new => format!("{old} → {new} {}", self.agent),
            [old, new] => format!("{} {}", old.or(new).map(|id| id.to_string()).unwrap_or_default(), self.agent),
        }
    }
}

impl Change {
    fn title(&self) -> String {
        format!("{} {}", self.part, text::visible_line(&self.field)).trim_end().to_owned()
    }
}

impl Diff {
    /// Where the two sides first part.
    pub fn first_divergence(&self) -> Option<String> {
        if let Some(change) = self.inputs.first() {
            return Some(format!("the {}", change.title()));
        }
        let pair = self.pairs.iter().find(|pair| pair.differs())?;
        Some(format!("{}, {}", pair.title(), pair.changes.first().map_or_else(|| self.only_in(pair), Change::title)))
    }

    fn only_in(&self, pair: &Pair) -> String {
        format!("only in {}", self.labels[usize::from(pair.ids[0].is_none())])
    }

    pub fn report(&self) -> Report {
        let mut report = Report::default();
        report
            .line(TextStyle::Bad, format!("- {}", self.labels[0]))
            .line(TextStyle::Good, format!("+ {}", self.labels[1]));
        match self.first_divergence() {
            Some(first) if self.pairs.len() > 1 => report.line(TextStyle::Warn, format!("First divergence: {first}")),
            Some(_) => &mut report,
            None if self.pairs.iter().all(|pair| pair.notes.is_empty()) => report.plain("No difference."),
            None => report.plain("No difference in what was asked or answered."),
        };
        if !self.inputs.is_empty() {
            report.gap().heading("inputs");
            self.inputs.iter().for_each(|change| write_change(&mut report, change));
        }
        for pair in self.pairs.iter().filter(|pair| pair.differs() || !pair.notes.is_empty()) {
            report.gap().heading(pair.title());
            for note in &pair.notes {
                report.muted(format!("  {note}"));
            }
            if pair.ids.contains(&None) {
                let style = if pair.ids[0].is_none() { TextStyle::Good } else { TextStyle::Bad };
                report.line(style, format!("  {}", self.only_in(pair)));
            }
            // What came of it first: a changed contract makes a long prompt diff.
            let (asked, rest): (Vec<&Change>, Vec<&Change>) =
                pair.changes.iter().partition(|change| change.part == "prompt");
            rest.into_iter().chain(asked).take(MOST_CHANGES).for_each(|change| write_change(&mut report, change));
            if pair.changes.len() > MOST_CHANGES {
                report.muted(format!("  and {}", text::count(pair.changes.len() - MOST_CHANGES, "more change")));
            }
        }
        let same: Vec<String> = self.pairs.iter().filter(|pair| !pair.differs()).map(Pair::title).collect();
        if self.differs() && !same.is_empty() {
            report.gap().muted(format!("The same: {}", text::excerpt(&same.join(", "), 300)));
        }
        report
    }
}

fn write_change(report: &mut Report, change: &Change) {
    report.plain(format!("  {}", change.title()));
    let indented = |text: &str| text.replace("\r\n", "\n").replace('\n', &format!("\n{INDENT}  "));
    let is_data = matches!(change.part, "payload" | "input" | "memory");
    let shown = |value: &Value| match value.as_str() {
        Some(text) if !is_data => text.to_owned(),
        Some(text) if text.contains('\n') => format!("\"{text}\""),
        _ => value.to_string(),
    };
    match (&change.before, &change.after) {
        (before, after) if !is_data && !matches!(change.part, "prompt" | "output") => {
            let [before, after] = [before, after].map(|value| value.as_ref().map_or("none".into(), shown));
            let style = if after == "pass" { TextStyle::Good } else { TextStyle::Warn };
            report.add(TextStyle::Plain, ": ").add(style, format!("{before} → {after}"));
        }
        (Some(Value::String(before)), Some(Value::String(after))) if let Some(pieces) = by_word(before, after) => {
            report.muted(format!("{INDENT}~ "));
            pieces.into_iter().for_each(|(style, text)| _ = report.add(style, indented(&text)));
        }
        (before, after) => {
            for (value, sign, style) in [(before, '-', TextStyle::Bad), (after, '+', TextStyle::Good)] {
                value
                    .iter()
                    .for_each(|value| _ = report.line(style, format!("{INDENT}{sign} {}", indented(&shown(value)))));
            }
        }
    }
}

/// `None` where the texts have too little in common.
fn by_word(before: &str, after: &str) -> Option<Vec<Piece>> {
    let [old_words, new_words] = [before, after].map(|text| text.split_word_bounds().collect::<Vec<_>>());
    let steps = steps(&old_words, &new_words, Some(PATIENCE));
    // Stretches of (removed, added) text, or of text that both have.
    let mut stretches: Vec<(String, Option<String>)> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let (old, new) = (old_words[step.old_range()].concat(), new_words[step.new_range()].concat());
        // A space or a sign between two changed words belongs to the change.
        let is_glue = old.len() <= 3 && !old.contains(char::is_alphanumeric) && index > 0 && index + 1 < steps.len();
        let is_same = step.tag() == DiffTag::Equal && !is_glue;
        match stretches.last_mut() {
            _ if is_same => stretches.push((old, None)),
            Some((removed, Some(added))) => {
                removed.push_str(&old);
                added.push_str(&new);
            }
            _ => stretches.push((old, Some(new))),
        }
    }
    let shared: usize = stretches.iter().filter(|(_, added)| added.is_none()).map(|(text, _)| text.len()).sum();
    if shared == 0 || (shared as f64) < LEAST_SHARED * before.len().min(after.len()) as f64 {
        return None;
    }
    let (mut pieces, last) = (Vec::new(), stretches.len() - 1);
    for (index, (old, new)) in stretches.into_iter().enumerate() {
        let Some(new) = new else {
            pieces.push((TextStyle::Plain, shortened(&old, index > 0, index < last)));
            continue;
        };
        pieces.extend((!old.is_empty()).then(|| (TextStyle::Bad, format!("[-{old}-]"))));
        pieces.extend((!new.is_empty()).then(|| (TextStyle::Good, format!("{{+{new}+}}"))));
    }
    Some(pieces)
}

/// Unchanged text, less all but the words that follow one change and those that lead to the next.
fn shortened(same: &str, follows: bool, leads: bool) -> String {
    let words: Vec<(usize, &str)> = same.unicode_word_indices().collect();
    if words.len() <= CONTEXT * (1 + usize::from(follows) + usize::from(leads)) {
        return same.to_owned();
    }
    let ((last, word), (first, _)) = (words[CONTEXT - 1], words[words.len() - CONTEXT]);
    let parts = [follows.then(|| &same[..last + word.len()]), Some("…"), leads.then(|| &same[first..])];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(before: &str, after: &str) -> Option<String> {
        by_word(before, after).map(|pieces| Report(pieces).text())
    }

    #[test]
    fn neighbouring_changed_words_are_one_change() {
        assert_eq!(
            marked("keep it under 150 words", "keep it over 200 words").unwrap(),
            "keep it [-under 150-]{+over 200+} words"
        );
    }

    #[test]
    fn what_is_far_from_a_change_is_left_out() {
        let text = |middle: &str| format!("{}{middle}{}", "a ".repeat(50), " z".repeat(50));
        assert_eq!(marked(&text("old"), &text("new")).unwrap(), "… a a a a a a [-old-]{+new+} z z z z z z …");
    }

    #[test]
    fn text_without_spaces_has_words_too() {
        assert_eq!(
            marked(r#"{"a":"one","b":"two"}"#, r#"{"a":"one","b":"six"}"#).unwrap(),
            r#"{"a":"one","b":"[-two-]{+six+}"}"#
        );
        assert_eq!(marked("不要放花生", "不要放芝麻").unwrap(), "不要放[-花生-]{+芝麻+}");
    }

    #[test]
    fn texts_with_little_in_common_are_not_interleaved() {
        assert_eq!(marked("The Moon pulls on the sea", "Ice floats on water, being lighter"), None);
    }
}
