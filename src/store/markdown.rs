//! Memory as Markdown that people read and change: a `##` section for each key, and the versions in a last comment.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::entry::{Change, Entries, Entry};
use crate::base::text::fenced;
use crate::base::{Error, Result, json, text};
use crate::session::Exact;

const OPENING: &str = "<!-- baton-memory 1: the versions of the sections. Change the sections, and leave this.";
const CLOSING: &str = "-->";

/// What Baton last wrote of a key.
#[derive(Serialize, Deserialize)]
struct History {
    key: String,
    version: u64,
    /// Of its value.
    checksum: String,
    changelog: Vec<Change>,
}

pub struct Document<'a> {
    /// Without Baton's comment.
    lines: Vec<&'a str>,
    /// Each heading's words, with the lines below it.
    sections: Vec<(&'a str, Range<usize>)>,
    histories: BTreeMap<String, History>,
}

/// The run of backticks or tildes that opens or closes a block of code.
fn fence(line: &str) -> Option<&str> {
    let line = line.trim_start_matches(' ');
    let sign = line.chars().next().filter(|sign| ['`', '~'].contains(sign))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(sign).len());
    (fence.len() >= 3 && !rest.contains('`')).then_some(fence)
}

fn closes(line: &str, opening: &str) -> bool {
    fence(line).is_some_and(|fence| fence.starts_with(opening) && fence == line.trim())
}

fn item(line: &str) -> Option<&str> {
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let signs: &[&str] = if unnumbered.len() < line.len() { &[". ", ") "] } else { &["- ", "* ", "+ "] };
    signs.iter().find_map(|sign| unnumbered.strip_prefix(sign)).map(str::trim_start)
}

/// `## Open questions` is the key `open_questions`.
fn is_heading_of(heading: &str, key: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], " ");
    [heading, heading.trim_matches(['*', ':', '`'])].iter().any(|heading| plain(heading) == plain(key))
}

/// The value that these lines begin with, and how many of them it takes. An error is why its JSON is not valid.
fn value_in(lines: &[&str]) -> Result<(Value, usize), String> {
    let first = lines.first().copied().unwrap_or_default();
    if let Some((fence, end)) =
        fence(first).and_then(|it| Some((it, 1 + lines[1..].iter().position(|line| closes(line, it))?)))
    {
        let inner = lines[1..end].join("\n");
        match first.trim()[fence.len()..].trim() {
            "json" => return json::parse(&inner).map(|value| (value, end + 1)).map_err(|invalid| invalid.reason),
            "text" => return Ok((inner.into(), end + 1)),
            _ => {}
        }
    } else if item(first).is_some() {
        let (mut items, mut taken) = (Vec::<String>::new(), 0);
        for (at, line) in lines.iter().enumerate().filter(|(_, line)| !line.trim().is_empty()) {
            match (item(line), items.last_mut()) {
                (Some(text), _) => items.push(text.to_owned()),
                (None, Some(last)) if at == taken || line.starts_with([' ', '\t']) => {
                    last.extend([&"\n".repeat(at + 1 - taken), line.strip_prefix("  ").unwrap_or(line)]);
                }
                // A remark in or after a list is meant for its readers too.
                _ => items.push((*line).to_owned()),
            }
            taken = at + 1;
        }
        return Ok((items.iter().map(|item| item.trim_end()).collect(), taken));
    }
    let text = lines.join("\n");
    let simple = json::parse(text.trim()).ok().filter(|it| it.is_number() || it.is_boolean());
    Ok((simple.unwrap_or_else(|| text.trim_end().into()), lines.len()))
}

/// The plainest form that is read back as the same value. What a viewer would take for markup goes in a block of code.
fn written(value: &Value) -> String {
    let plain = match value {
        Value::Array(items) => {
            let lines = items
                .iter()
                .map(|it| Some(format!("- {}", it.as_str()?.replace('\n', "\n  ").replace("\n  \n", "\n\n"))));
            lines.collect::<Option<Vec<_>>>().map(|lines| lines.join("\n"))
        }
        other => Some(json::plain(other)),
    };
    let has_a_tag = |text: &str| {
        text.split('<').skip(1).any(|rest| rest.starts_with(|c: char| c.is_alphabetic() || "/!?".contains(c)))
    };
    let is_inert = |text: &String| !has_a_tag(text) && !["![", "](", "]:"].iter().any(|it| text.contains(it));
    let is_read_back = |body: &String| {
        let alone = format!("## k\n{body}\n");
        let read = Document::parse(&alone).ok().filter(|it| it.sections.len() == 1 && text::visible(body) == *body);
        read.and_then(|it| it.value("k").ok()?)
            .is_some_and(|(read, lines)| read == *value && lines.len() == body.lines().count())
    };
    let forms = [plain.filter(is_inert), value.as_str().map(|text| fenced("text", text))];
    forms
        .into_iter()
        .flatten()
        .find(is_read_back)
        .unwrap_or_else(|| fenced("json", &json::escape_hidden(&json::pretty(value))))
}

impl<'a> Document<'a> {
    /// An error begins with its line, as in `12: …`.
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut this = Self { lines: Vec::new(), sections: Vec::new(), histories: BTreeMap::new() };
        let (mut code, mut comment, mut is_open) = (None::<(usize, &str)>, None, false);
        for (number, line) in (1..).zip(text.lines()) {
            if comment.is_some() {
                comment = comment.filter(|_| line.trim() != CLOSING);
                if comment.is_some() && !line.trim().is_empty() {
                    let history: History = serde_json::from_str(line).map_err(|_| damaged(number))?;
                    this.histories.insert(history.key.clone(), history);
                }
                continue;
            } else if let Some((_, opening)) = code {
                code = code.filter(|_| !closes(line, opening));
            } else if let Some(version) = line.strip_prefix("<!-- baton-memory ") {
                if !version.starts_with("1:") {
                    return Err(
                        Error::new(format!("{number}: this is a later format")).hint("Upgrade Baton to use it.")
                    );
                }
                comment = Some(number);
                continue;
            } else if let Some(heading) = line.strip_prefix("## ") {
                this.lines.push(line);
                this.sections.push((heading.trim(), this.lines.len()..this.lines.len()));
                is_open = true;
                continue;
            } else {
                code = fence(line).map(|fence| (number, fence));
                is_open &= !line.starts_with("# ") && line.trim_end() != "---";
            }
            this.lines.push(line);
            this.sections
                .last_mut()
                .filter(|_| is_open)
                .into_iter()
                .for_each(|(_, below)| below.end = this.lines.len());
        }
        match (code, comment) {
            (Some((line, fence)), _) => {
                Err(Error::new(format!("{line}: this block of code is not closed"))
                    .hint(format!("End it with {fence}.")))
            }
            (_, Some(line)) => Err(damaged(line)),
            _ => Ok(this),
        }
    }

    /// The lines of a key's section, without the empty ones around them.
    fn section(&self, key: &str) -> Result<Option<Range<usize>>> {
        let mut own = self.sections.iter().filter(|(heading, _)| is_heading_of(heading, key));
        let Some((_, below)) = own.next() else { return self.require_no_other_heading(key).map(|()| None) };
        if let Some((_, again)) = own.next() {
            return Err(
                Error::new(format!("{}: this is a second section for `{key}`", again.start)).hint("Join the two.")
            );
        }
        let mut filled = below.clone().filter(|at| !self.lines[*at].trim().is_empty());
        let first = filled.next();
        Ok(Some(first.map_or(below.start..below.start, |first| first..filled.next_back().unwrap_or(first) + 1)))
    }

    /// A list below `# Lessons` is meant as that key, and would go unread.
    fn require_no_other_heading(&self, key: &str) -> Result<()> {
        let filled = Vec::from_iter((1..).zip(&self.lines).filter(|(_, line)| !line.trim().is_empty()));
        let is_its = |line: &str| line.starts_with('#') && is_heading_of(line.trim_start_matches('#').trim(), key);
        let has_a_list = |pair: &&[(usize, &&str)]| is_its(pair[0].1) && item(pair[1].1).is_some();
        filled.windows(2).find(has_a_list).filter(|_| !self.histories.contains_key(key)).map_or(Ok(()), |pair| {
            Err(Error::new(format!("{}: this is no section for `{key}`", pair[0].0)).hint("Begin its heading with ##."))
        })
    }

    /// The lines to put after those of a list so that it becomes `new`, which leaves a person's own as they are.
    fn appended(&self, (old, place): &(Value, Range<usize>), new: &Value) -> Option<String> {
        let more = written(&new.as_array()?.strip_prefix(&old.as_array()?[..])?.into());
        let lines = Vec::from_iter(self.lines[place.clone()].iter().copied().chain(more.lines()));
        (item(&more).is_some() && value_in(&lines) == Ok((new.clone(), lines.len()))).then_some(more)
    }

    /// With the lines that hold it. An empty section has none.
    fn value(&self, key: &str) -> Result<Option<(Value, Range<usize>)>> {
        let Some(lines) = self.section(key)?.filter(|lines| !lines.is_empty()) else { return Ok(None) };
        let (value, taken) = value_in(&self.lines[lines.clone()]).map_err(|why| {
            Error::new(format!("{}: the JSON of `{key}` is not valid: {why}", lines.start + 1)).hint("Correct it.")
        })?;
        Ok(Some((value, lines.start..lines.start + taken)))
    }

    /// A value that is not as Baton left it counts as a new version, written by a person at `changed`.
    pub fn entries(&self, keys: &[&String], changed: Timestamp) -> Result<Entries> {
        let mut entries = Entries::new();
        for key in keys {
            let Some((value, _)) = self.value(key)? else { continue };
            let history = self.histories.get(*key);
            let (mut version, mut changelog) = history.map(|it| (it.version, it.changelog.clone())).unwrap_or_default();
            if history.is_none_or(|it| it.checksum != checksum(&value)) {
                version = version.saturating_add(1);
                changelog.push(Change { version, by: "a person".into(), at: changed, id: String::new() });
            }
            entries.insert((*key).clone(), Entry { value: Exact(value), version, changelog });
        }
        Ok(entries)
    }

    /// Its text with these entries. Every other line stays as it is.
    pub fn with(mut self, entries: Entries) -> Result<String> {
        let (mut lines, mut added) =
            (Vec::from_iter(self.lines.iter().map(|line| format!("{line}\n"))), Vec::<String>::new());
        let mut headings = Vec::<String>::new();
        for (key, Entry { value: Exact(value), version, changelog }) in entries {
            let has_a_twin =
                headings.iter().chain(self.histories.keys()).any(|it| *it != key && is_heading_of(it, &key));
            if key.trim() != key || key.is_empty() || key.contains(['\n', '<']) || has_a_twin {
                return Err(Error::new(format!(" `{}` cannot be told apart as a heading", text::visible_line(&key)))
                    .hint("Rename that key, or keep the memory in a .json file."));
            }
            match (self.value(&key)?, self.section(&key)?) {
                (Some(old), _) if let Some(more) = self.appended(&old, &value) => {
                    lines[old.1.end - 1].push_str(&format!("{more}\n"))
                }
                (Some((_, place)), _) => {
                    lines[place.clone()].iter_mut().for_each(String::clear);
                    let body = written(&value);
                    // What follows a block of code is no part of the value, and must not become one.
                    let has_more = self.section(&key)?.is_some_and(|section| section.end > place.end);
                    lines[place.start] = body + if has_more { "\n\n---\n" } else { "\n" };
                }
                (None, Some(place)) => lines[place.start - 1].push_str(&format!("\n{}\n", written(&value))),
                (None, None) => added.push(format!("## {key}\n\n{}", written(&value))),
            }
            headings.push(key.clone());
            self.histories.insert(key.clone(), History { key, version, checksum: checksum(&value), changelog });
        }
        let each = |history| Ok(json::escape_hidden(&serde_json::to_string(history)?).replace('>', "\\u003e"));
        let histories = self.histories.values().map(each).collect::<Result<Vec<_>>>()?.join("\n");
        let own = Some(lines.concat().trim_end_matches('\n').to_owned()).filter(|text| !text.is_empty());
        Ok(text::join(own.into_iter().chain(added).chain([format!("{OPENING}\n{histories}\n{CLOSING}\n")]), "\n\n"))
    }
}

fn checksum(value: &Value) -> String {
    text::fingerprint(&json::sorted(value).to_string())
}

fn damaged(line: usize) -> Error {
    Error::new(format!("{line}: Baton's comment is damaged"))
        .hint("Delete the whole comment. Only the versions are lost.")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn with(text: &str, key: &str, value: &Value) -> String {
        let entry = Entry { value: Exact(value.clone()), version: 1, changelog: Vec::new() };
        Document::parse(text).unwrap().with([(key.to_owned(), entry)].into()).unwrap()
    }

    fn read(text: &str, key: &str) -> Option<Value> {
        Document::parse(text).unwrap().value(key).unwrap().map(|(value, _)| value)
    }

    fn values() -> impl Strategy<Value = Value> {
        let pieces = vec![
            "a", " ", "\n", "\n\n", "## b", "# c", "- ", "```", "~~~", "---", OPENING, CLOSING, "7", "\r", "\x1b",
            "json",
        ];
        let text = || {
            prop::collection::vec(prop::sample::select(pieces.clone()), 0..6).prop_map(|it| Value::from(it.concat()))
        };
        prop_oneof![
            text(),
            prop::collection::vec(text(), 0..3).prop_map(Value::from),
            text().prop_map(|it| json!({"x": it}))
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn any_value_is_read_back_and_touches_nothing_else(first in values(), second in values()) {
            let own = "# Notes\n\nMine.\n\n## a\n\n```text\nold\n```\n\nAn aside.\n\n## b\nkept\n";
            let text = with(&with(own, "a", &first), "c", &first);
            prop_assert_eq!((read(&text, "a"), read(&text, "c")), (Some(first.clone()), Some(first)));
            let text = with(&text, "a", &second);
            prop_assert_eq!((read(&text, "a"), read(&text, "b")), (Some(second), Some("kept".into())));
            prop_assert!(text.starts_with("# Notes\n\nMine.\n\n## a\n") && text.contains("\nAn aside.\n"));
        }
    }

    #[test]
    fn sections_are_read_as_people_write_them() {
        let text =
            "## Open Questions\n* one\n  goes on\n\n* two\n## count\n3\n## empty\n\n## note\nSee:\n### More\n- x\n";
        assert_eq!(
            ["open_questions", "count", "empty", "note"].map(|key| read(text, key)),
            [Some(json!(["one\ngoes on", "two"])), Some(json!(3)), None, Some(json!("See:\n### More\n- x"))]
        );
        assert!(with(text, "empty", &json!(["1 < 2. \n\nSo."])).contains("## empty\n\n- 1 < 2. \n\n  So.\n"));
        let own = "## Rules:\n1. [One](x)\n   - in part\n\nNever two.\n";
        let longer = with(own, "rules", &json!(["[One](x)\n - in part", "Never two.", "Three"]));
        assert!(longer.starts_with(&format!("{own}- Three\n")), "{longer}");
        assert_eq!(read(&format!("{longer}- Four\n"), "rules").unwrap()[3], "Four");
        assert!(with(text, "empty", &json!(["<img src=x>"])).contains("## empty\n\n```json\n"));
    }
}
