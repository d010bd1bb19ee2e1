//! The texts of a fixture. Each stands where it first comes, and a long one that comes again is
//! `{"$same_as": "h1/calls/0/raw"}`: a handoff's id, and the way from there.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::base::shared_text::{Size, Stored, Text};
use crate::base::spelling::Spelling;
use crate::base::{json, text};

const SAME_AS: &str = "$same_as";
/// A shorter text is written out wherever it is, for whoever reads the file.
const SHORTEST: usize = 256;
/// Lines are found inside another text by so many of their first bytes.
const OPENING: usize = 64;
/// A reference is one level deeper than what it stands for.
const DEEPEST_REFERENCE: usize = 100;

/// Goes with a reference to some lines of a text, which a line more or less before their end would otherwise shift.
const LAST_LINE: &str = "last_line";

fn last_line(text: &str) -> String {
    text::fingerprint(text.trim_end().rsplit('\n').next().unwrap_or_default())[..4].to_owned()
}

/// Takes those out, for a fixture whose lines are being changed one for one.
pub fn without_line_checks(value: &mut Value) {
    match value {
        Value::Object(fields) if fields.contains_key(SAME_AS) => drop(fields.shift_remove(LAST_LINE)),
        Value::Object(fields) => fields.values_mut().for_each(without_line_checks),
        Value::Array(items) => items.iter_mut().for_each(without_line_checks),
        _ => {}
    }
}

/// How a field is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// As a list of its lines, so that a change reads well in a diff.
    Lines,
    String,
    /// It is JSON, and is written as that.
    Json,
}

/// A key of the user's that looks like a reference gets one more `$`.
fn looks_like_a_reference(key: &str) -> bool {
    key.starts_with('$') && key.trim_start_matches('$') == &SAME_AS[1..]
}

#[derive(Default)]
pub struct Writer {
    /// The first place of each string and of each stretch of JSON, with what a reader will work out for its size.
    places: HashMap<(bool, Text), (String, Size)>,
    /// The latest string with each opening.
    by_opening: HashMap<[u8; OPENING], Text>,
    /// The last text that was written as lines. The JSON after it may have each of its parts.
    latest: Text,
}

impl Writer {
    pub fn store(&mut self, path: String, layout: Layout, text: &mut Text) {
        if layout == Layout::Lines && !text.is_empty() {
            self.latest = text.clone();
        }
        let written = match layout {
            _ if text.is_empty() => return,
            Layout::Json if let Some((reference, _)) = self.reference(true, text) => reference,
            Layout::Json => self.json(path, json::parse(text).unwrap_or_default(), 0).0,
            _ if let Some((reference, _)) = self.reference(false, text) => reference,
            Layout::String => self.json(path, (**text).into(), 0).0,
            Layout::Lines => self.lines(path, text),
        };
        *text = Text::stored(written);
    }

    /// Only to a text that leaves room for being put inside a few others.
    fn reference(&self, is_json: bool, text: &Text) -> Option<(Value, Size)> {
        let (path, size) = self.places.get(&(is_json, text.clone()))?;
        size.has_room().then(|| (json!({SAME_AS: path}), *size))
    }

    fn lines_of_latest(&self, text: &str) -> Option<(Value, Size)> {
        let (before, after) = self.latest.split_once(text)?;
        let is_whole_lines = before.chars().next_back().into_iter().chain(after.chars().next()).all(|c| c == '\n');
        let (mut reference, size) = self.reference(false, &self.latest).filter(|_| is_whole_lines)?;
        reference["skip"] = before.matches('\n').count().into();
        (reference["lines"], reference[LAST_LINE]) = (text.split('\n').count().into(), last_line(text).into());
        let part = Size::default().with(size, Spelling::First(text.len()));
        Some((reference, Size::default().with(part, Spelling::Escaped)))
    }

    fn remember(&mut self, is_json: bool, text: Text, path: String, size: Size) {
        if text.len() >= SHORTEST {
            self.by_opening.extend(text.as_bytes().first_chunk().filter(|_| !is_json).map(|it| (*it, text.clone())));
            self.places.insert((is_json, text), (path, size));
        }
    }

    fn json(&mut self, path: String, value: Value, depth: usize) -> (Value, Size) {
        // Requests repeat their tools and their messages, which stand near the top.
        let whole = match &value {
            Value::String(string) if string.len() >= SHORTEST && depth < DEEPEST_REFERENCE => {
                Some((false, Text::from(&**string)))
            }
            Value::Array(_) | Value::Object(_) if depth <= 2 => Some((true, Text::from(value.to_string()))),
            _ => None,
        };
        if let Some((reference, size)) = whole.as_ref().and_then(|(is_json, text)| self.reference(*is_json, text)) {
            return (
                reference,
                Size::default().with(size, if value.is_string() { Spelling::Escaped } else { Spelling::AsItIs }),
            );
        }
        if let Some(lines) =
            whole.as_ref().filter(|(is_json, _)| !is_json).and_then(|(_, text)| self.lines_of_latest(text))
        {
            return lines;
        }
        let mut size = whole.as_ref().map(|(_, text)| Size::of_plain(text)).unwrap_or_default();
        let mut inner = |key: &str, value: Value| {
            let (written, own) = self.json(json::child(&path, key), value, depth + 1);
            size = size.beside(own);
            written
        };
        let written = match value {
            Value::Array(items) => {
                items.into_iter().enumerate().map(|(index, item)| inner(&index.to_string(), item)).collect()
            }
            Value::Object(fields) => {
                let escaped = fields
                    .into_iter()
                    .map(|(key, value)| (if looks_like_a_reference(&key) { format!("${key}") } else { key }, value));
                escaped.map(|(key, value)| (inner(&key, value), key)).map(|(value, key)| (key, value)).collect()
            }
            other => other,
        };
        whole.into_iter().for_each(|(is_json, text)| self.remember(is_json, text, path.clone(), size));
        (written, size)
    }

    /// An earlier text that stands in it from the start of a line to the end of one, or its first lines, is one item.
    fn lines(&mut self, path: String, text: &Text) -> Value {
        let (mut items, mut size, mut rest) = (Vec::new(), Size::of_plain(text), Some(&**text));
        while let Some(here) = rest {
            let known = here.as_bytes().first_chunk().and_then(|opening| self.by_opening.get(opening));
            let shared = known.and_then(|known| {
                let same = here.split('\n').zip(known.split('\n')).take_while(|(new, old)| new == old);
                let (count, bytes) = same.fold((0, 0), |(count, bytes), (line, _)| (count + 1, bytes + line.len() + 1));
                let (mut reference, own) = self.reference(false, known).filter(|_| bytes > SHORTEST)?;
                if bytes - 1 < known.len() {
                    (reference["lines"], reference[LAST_LINE]) = (count.into(), last_line(&here[..bytes - 1]).into());
                }
                size =
                    size.beside(Size::default().with(Size::default().with(own, Spelling::First(0)), Spelling::AsItIs));
                Some((reference, bytes - 1))
            });
            let line = || here.split('\n').next().map(|line| (line.into(), line.len()));
            let (item, length) = shared.or_else(line).unwrap_or_default();
            items.push(item);
            rest = here.get(length + 1..);
        }
        self.remember(false, text.clone(), path, size);
        items.into()
    }
}

/// Puts back what the fields of a fixture refer to.
pub struct Reader {
    /// Format version 1 has none, so there a key that looks like one is the user's.
    has_references: bool,
    fields: HashMap<String, (Layout, Value)>,
}

/// What has been worked out so far: each place's text and whether that is JSON, and the places that are under way.
#[derive(Default)]
pub struct Resolved(HashMap<String, (Text, bool)>, HashSet<String>);

/// A text that is being put together.
#[derive(Default)]
struct Parts(Vec<(Text, Spelling)>, String);

impl Parts {
    fn refer(&mut self, text: Text, spelling: Spelling) {
        self.0.extend((!self.1.is_empty()).then(|| (std::mem::take(&mut self.1).into(), Spelling::AsItIs)));
        self.0.push((text, spelling));
    }

    fn finish(mut self) -> Result<Text, String> {
        self.0.extend((!self.1.is_empty()).then(|| (self.1.into(), Spelling::AsItIs)));
        Text::joined(self.0)
    }
}

impl Reader {
    pub fn new(version: u32) -> Self {
        Self { has_references: version > 1, fields: HashMap::new() }
    }

    pub fn add(&mut self, path: String, layout: Layout, text: &mut Text) {
        let written = match text.take_stored() {
            Some(Stored::Json(value)) => *value,
            Some(other) => json!(other),
            None => (**text).into(),
        };
        self.fields.insert(path, (layout, written));
    }

    pub fn field(&self, path: &str, layout: Layout, done: &mut Resolved) -> Result<Text, String> {
        match self.place(path, done)? {
            (text, false) if layout == Layout::Json => Ok(Value::from(&*text).to_string().into()),
            (_, true) if layout != Layout::Json => Err(format!("{path} is not a text")),
            (text, _) => Ok(text),
        }
    }

    fn place(&self, path: &str, done: &mut Resolved) -> Result<(Text, bool), String> {
        if let Some(known) = done.0.get(path) {
            return Ok(known.clone());
        }
        let name = text::excerpt(path, 120);
        let mut splits = [(path, "")].into_iter().chain(path.rmatch_indices('/').map(|(at, _)| path.split_at(at)));
        let found =
            splits.find_map(|(field, inner)| self.fields.get(field).map(|(layout, it)| (*layout, it.pointer(inner))));
        let Some((layout, Some(written))) = found else { return Err(format!("the reference to {name} leads nowhere")) };
        if !done.1.insert(path.to_owned()) {
            return Err(format!("the reference to {name} leads in a circle"));
        } else if done.1.len() > 20 {
            return Err(format!("the reference to {name} leads through more than 20 later ones"));
        }
        let mut parts = Parts::default();
        let resolved = match (written, self.target(written, done)?) {
            (_, Some(target)) => target,
            (Value::String(string), _) => (string.as_str().into(), false),
            (Value::Array(lines), _) if layout == Layout::Lines => {
                for (index, line) in lines.iter().enumerate() {
                    parts.1.extend((index > 0).then_some('\n'));
                    match (line, self.target(line, done)?) {
                        (Value::String(line), _) => parts.1.push_str(line),
                        (_, Some((text, false))) => parts.refer(text, Spelling::AsItIs),
                        _ => return Err(format!("a line of {name} is not a text")),
                    }
                }
                (parts.finish()?, false)
            }
            (other, _) => self.json(other, &mut parts, done).and_then(|()| Ok((parts.finish()?, true)))?,
        };
        done.1.remove(path);
        done.0.insert(path.to_owned(), resolved.clone());
        Ok(resolved)
    }

    /// `None` for what is no reference.
    fn target(&self, written: &Value, done: &mut Resolved) -> Result<Option<(Text, bool)>, String> {
        let Some(path) = written.get(SAME_AS).filter(|_| self.has_references) else { return Ok(None) };
        Ok(Some(match self.place(&json::plain(path), done)? {
            (text, false) if written.get("lines").is_some() => (some_lines(text, written)?, false),
            whole => whole,
        }))
    }

    /// Adds it as compact JSON.
    fn json(&self, written: &Value, parts: &mut Parts, done: &mut Resolved) -> Result<(), String> {
        match (written, self.target(written, done)?) {
            (_, Some((text, true))) => parts.refer(text, Spelling::AsItIs),
            (_, Some((text, false))) => {
                parts.1.push('"');
                parts.refer(text, Spelling::Escaped);
                parts.1.push('"');
            }
            (Value::Array(items), _) => {
                parts.1.push('[');
                for (index, item) in items.iter().enumerate() {
                    parts.1.extend((index > 0).then_some(','));
                    self.json(item, parts, done)?;
                }
                parts.1.push(']');
            }
            (Value::Object(fields), _) => {
                parts.1.push('{');
                for (index, (key, value)) in fields.iter().enumerate() {
                    let key = &key[usize::from(self.has_references && looks_like_a_reference(key))..];
                    parts.1.push_str(&format!("{}{}:", if index > 0 { "," } else { "" }, Value::from(key)));
                    self.json(value, parts, done)?;
                }
                parts.1.push('}');
            }
            (other, _) => parts.1.push_str(&other.to_string()),
        }
        Ok(())
    }
}

fn some_lines(text: Text, reference: &Value) -> Result<Text, String> {
    let number = |key: &str| reference.get(key).map_or(Some(0), |it| usize::try_from(it.as_u64()?).ok());
    let whole = text.spelled_out();
    let start_of = |line: usize| {
        [0].into_iter().chain(whole.match_indices('\n').map(|(at, _)| at + 1)).chain([whole.len() + 1]).nth(line)
    };
    let lines = number("skip").zip(number("lines").filter(|count| *count > 0));
    let place = lines.and_then(|(skip, count)| start_of(skip).zip(start_of(skip.checked_add(count)?)));
    let is_as_it_was = |(start, next): &(usize, usize)| {
        reference.get(LAST_LINE).is_none_or(|it| *it == last_line(&whole[*start..next - 1]))
    };
    let spelling = match place.filter(is_as_it_was) {
        Some((0, next)) => Spelling::First(next - 1),
        Some((start, next)) => Spelling::Between(start, next - 1),
        None => {
            let name = text::excerpt(&json::plain(&reference[SAME_AS]), 120);
            return Err(format!("{name} does not have the lines that are referred to"));
        }
    };
    Text::joined(vec![(text, spelling)])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_mix_of_earlier_texts_is_read_back_the_same(
            seeds in prop::collection::vec("[ab é\"\\\\\n\r]{200,400}", 3),
            steps in prop::collection::vec((0_usize..7, 0_usize..99, 0_usize..99), 1..14),
        ) {
            let mut fields = Vec::from_iter(seeds.into_iter().map(|text| (Layout::Lines, text)));
            for (how, one, other) in steps {
                let [one, other] = [one, other].map(|index| fields[index % fields.len()].1.clone());
                let latest = &fields[fields.len() - 1].1;
                let field = match how {
                    0 => (Layout::Lines, format!("{one}\n{other}")),
                    1 => (Layout::Lines, format!("{}\nnew", one.rsplit_once('\n').unwrap_or_default().0)),
                    2 => (Layout::Json, json!({"a/b": one, SAME_AS: "f0", "$$same_as": [other]}).to_string()),
                    3 => (Layout::Json, json!([latest.split_once('\n').unwrap_or_default().1]).to_string()),
                    4 => (Layout::Json, json!(one).to_string()),
                    5 => (Layout::String, one),
                    _ => (Layout::Lines, one),
                };
                fields.push(field);
            }
            let (mut writer, mut reader, mut done) = (Writer::default(), Reader::new(2), Resolved::default());
            for (index, (layout, original)) in fields.iter().enumerate() {
                let (path, mut text) = (format!("f{index}"), Text::from(original.as_str()));
                writer.store(path.clone(), *layout, &mut text);
                reader.add(path.clone(), *layout, &mut text);
                prop_assert_eq!(&*reader.field(&path, *layout, &mut done).unwrap(), original);
            }
        }
    }
}
