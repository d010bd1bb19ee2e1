//! The texts of a session file. A long one is written once, under an id, and referred to from then on.
//!
//! In the file a text is a string, a list of texts to be joined, `{"id", "text"}` or `{"ref"}`. The last two may say
//! `as` what it stands there, or how many `bytes` of it do.

use foldhash::HashMap;
use serde_json::{Value, json};

use crate::base::shared_text::{Size, Stored, Text};
use crate::base::spelling::{Spelling, string_length};
use crate::base::words::{ByHash, hash};
use crate::base::{json, text};

/// A shorter text is written out wherever it is.
const SHORTEST: usize = 128;
/// A text is found inside another by so many of its first bytes.
const OPENING: usize = 64;
/// Of the texts with one opening, only the latest are tried.
const MOST_ALIKE: usize = 6;
/// Of a session that is opened again, only the latest texts are looked for inside new ones.
const MOST_RECALLED: usize = 300;
/// What a request repeats from call to call while the rest of it changes.
const REPEATED_FIELDS: [&str; 2] = ["\"tools\":", "\"response_format\":"];
const SPELLINGS: [(&str, Spelling); 3] =
    [("escaped", Spelling::Escaped), ("compact", Spelling::Compact), ("indented", Spelling::Indented)];

#[derive(Default)]
pub struct Texts {
    known: HashMap<String, (Text, Size)>,
    /// The ids in the order of their definition.
    order: Vec<String>,
    /// How many of them are safely on disk, and how many are in `by_opening`.
    confirmed: usize,
    indexed: usize,
    /// By the hash of an opening: places in `order`. What is found there is compared before it is used.
    by_opening: ByHash<Box<[(usize, Spelling)]>>,
    starts: Starts,
}

/// A bit for the first eight bytes of each opening. Every word of a new text is tried, and this rules out most.
#[derive(Default)]
struct Starts(Vec<u64>);

impl Starts {
    /// The index of a word, and a bit in it.
    fn place_of(text: &str) -> (usize, u64) {
        let bits = text
            .as_bytes()
            .first_chunk()
            .map_or(0, |first| u64::from_le_bytes(*first).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        ((bits >> 52) as usize, 1 << (bits >> 46 & 63))
    }

    fn add(&mut self, text: &str) {
        let (index, bit) = Self::place_of(text);
        self.0.resize(self.0.len().max(index + 1), 0);
        self.0[index] |= bit;
    }

    fn may_have(&self, text: &str) -> bool {
        let (index, bit) = Self::place_of(text);
        self.0.get(index).is_some_and(|word| word & bit != 0)
    }
}

/// A text as it is written, with what a reader will work out for its size.
struct Part {
    written: Value,
    size: Size,
    spelling: Spelling,
}

impl Part {
    fn literal(text: &str) -> Self {
        Self { written: text.into(), size: Size::of_plain(text), spelling: Spelling::AsItIs }
    }

    fn named(mut written: Value, size: Size, spelling: Spelling) -> Self {
        match (spelling, SPELLINGS.iter().find(|(_, it)| *it == spelling)) {
            (Spelling::First(bytes), _) => written["bytes"] = bytes.into(),
            (_, Some((name, _))) => written["as"] = (*name).into(),
            _ => {}
        }
        Self { written, size, spelling }
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

fn opening_of(text: &str) -> Option<u64> {
    text.as_bytes().get(..OPENING).map(hash)
}

impl Texts {
    /// Puts back what a text that was read refers to.
    pub fn resolve(&mut self, text: &mut Text) -> Result<(), String> {
        *text = match text.take_stored() {
            None => return Ok(()),
            Some(Stored::List(parts)) => {
                let each = |mut part: Text| part.take_stored().map_or(Ok((part, Spelling::AsItIs)), |it| self.read(it));
                Text::joined(parts.into_iter().map(each).collect::<Result<_, _>>()?)?
            }
            Some(one) => Text::joined(vec![self.read(one)?])?,
        };
        Ok(())
    }

    fn read(&mut self, part: Stored) -> Result<(Text, Spelling), String> {
        let neither = || "a text is neither a string nor a reference".to_owned();
        let Stored::Reference(reference) = part else { return Err(neither()) };
        let spelling = match &reference.spelling {
            None => reference.bytes.map_or(Spelling::AsItIs, Spelling::First),
            Some(name) => SPELLINGS.iter().find(|(known, _)| name == known).ok_or_else(neither)?.1,
        };
        match (reference.text, reference.id, reference.target) {
            (Some(mut text), Some(id), None) => {
                self.resolve(&mut text)?;
                if self.known.get(&id).is_some_and(|(earlier, _)| *earlier != text) {
                    return Err(format!("two texts have the id {}", text::excerpt(&id, 20)));
                }
                self.define(id, text.clone(), text.size());
                Ok((text, spelling))
            }
            (None, None, Some(id)) => {
                let missing =
                    || format!("it refers to the text {}, which no line before it has", text::excerpt(&id, 20));
                Ok((self.known.get(&id).ok_or_else(missing)?.0.clone(), spelling))
            }
            _ => Err(neither()),
        }
    }

    fn define(&mut self, id: String, text: Text, size: Size) {
        if self.known.insert(id.clone(), (text, size)).is_none() {
            self.order.push(id);
        }
    }

    /// All that has been stored so far is on disk.
    pub fn confirm(&mut self) {
        self.confirmed = self.order.len();
    }

    /// Forgets the texts of a write that has failed.
    pub fn take_back(&mut self) {
        self.order.drain(self.confirmed..).for_each(|id| _ = self.known.remove(&id));
        self.indexed = self.indexed.min(self.confirmed);
    }

    /// Turns a text into what is written for it.
    pub fn store(&mut self, text: &mut Text) {
        if text.len() >= SHORTEST {
            *text = Text::stored(self.part(text.clone(), Spelling::AsItIs).written);
        }
    }

    fn part(&mut self, text: Text, spelling: Spelling) -> Part {
        let id = text::fingerprint(&text);
        match self.known.get(&id) {
            Some((known, size)) if *known == text => return Part::named(json!({"ref": id}), *size, spelling),
            // Somebody has changed that one in the file.
            Some(_) => return Part::literal(&spelling.of(&text)),
            None => {}
        }
        let defined = self.order.len();
        let mut parts = self.split(&text);
        let size = match &parts[..] {
            [Part { size, spelling: Spelling::AsItIs, .. }] => Ok(*size),
            all => all.iter().fold(Size::default(), |size, part| size.with(part.size, part.spelling)).check(),
        };
        if size.is_err() {
            self.order.drain(defined..).for_each(|id| _ = self.known.remove(&id));
            (parts, self.indexed) = (vec![Part::literal(&text)], self.indexed.min(defined));
        }
        let size = size.unwrap_or(Size::of_plain(&text));
        let mut written = json!({"id": id});
        written["text"] =
            if parts.len() == 1 { parts.remove(0).written } else { parts.into_iter().map(|it| it.written).collect() };
        self.define(id, text, size);
        Part::named(written, size, spelling)
    }

    /// Into the texts that are known, the long strings of JSON, and what lies between them.
    fn split(&mut self, text: &str) -> Vec<Part> {
        self.index();
        let (is_json, mut parts, mut done, mut at, mut misses) = (is_json(text), Vec::new(), 0, 0, 0);
        while text.len() - at >= SHORTEST {
            let (before, rest) = text.split_at(at);
            let mut passed = match rest.chars().next() {
                Some('"') if is_json => string_length(rest),
                Some(first) if first.is_alphanumeric() => {
                    rest.bytes().take_while(u8::is_ascii_alphanumeric).count().max(first.len_utf8())
                }
                first => first.map_or(1, char::len_utf8),
            };
            let found = if is_json && rest.starts_with('"') {
                self.string(&rest[..passed]).map(|part| (1, passed - 2, part))
            } else if is_json && rest.starts_with(['[', '{']) && REPEATED_FIELDS.iter().any(|it| before.ends_with(it)) {
                self.field(rest)
            } else if misses < 100
                && (!is_json || rest.starts_with(['[', '{']) || at == 0)
                && self.starts.may_have(rest)
            {
                self.known_at(rest, is_json, &mut misses)
            } else {
                None
            };
            if let Some((skipped, length, part)) = found {
                parts.extend((done < at + skipped).then(|| Part::literal(&text[done..at + skipped])));
                parts.push(part);
                (done, passed) = (at + skipped + length, length + 2 * skipped);
            }
            at += passed;
        }
        parts.extend((done < text.len()).then(|| Part::literal(&text[done..])));
        parts
    }

    /// What a long JSON string holds, since prompts and other JSON may hold it too.
    fn string(&mut self, quoted: &str) -> Option<Part> {
        let inside = quoted.get(1..quoted.len() - 1).filter(|inside| inside.len() >= SHORTEST)?;
        let text = serde_json::from_str::<String>(quoted).ok().filter(|text| json::escaped(text) == inside)?;
        let spelling = if text == inside { Spelling::AsItIs } else { Spelling::Escaped };
        Some(self.part(text.into(), spelling))
    }

    fn field(&mut self, rest: &str) -> Option<(usize, usize, Part)> {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<serde::de::IgnoredAny>();
        let length = values.next().map(|_| values.byte_offset()).filter(|length| *length >= SHORTEST)?;
        Some((0, length, self.part(rest[..length].into(), Spelling::AsItIs)))
    }

    /// The longest known text that `rest` opens with. Outside JSON, the start of one will do.
    fn known_at(&self, rest: &str, is_json: bool, misses: &mut usize) -> Option<(usize, usize, Part)> {
        let alike = self.by_opening.get(&opening_of(rest)?)?;
        let found = alike.iter().filter_map(|(place, spelling)| {
            let id = self.order.get(*place)?;
            let (known, size) = self.known.get(id)?;
            let spelled = spelling.of(known);
            let (length, spelling) = match spelling {
                _ if rest.starts_with(&*spelled) => (spelled.len(), *spelling),
                Spelling::AsItIs if !is_json => {
                    let same =
                        rest.floor_char_boundary(rest.bytes().zip(known.bytes()).take_while(|(a, b)| a == b).count());
                    (same, Spelling::First(same))
                }
                _ => return None,
            };
            Size::default().with(*size, spelling).check().ok()?;
            Some((0, length, Part::named(json!({"ref": id}), *size, spelling)))
        });
        // The earliest of equals is the least deeply nested.
        let longest = found.filter(|(_, length, _)| *length >= SHORTEST).rev().max_by_key(|(_, length, _)| *length);
        *misses += usize::from(longest.is_none());
        longest
    }

    fn index(&mut self) {
        let first = if self.indexed == 0 { self.confirmed.saturating_sub(MOST_RECALLED) } else { self.indexed };
        for (place, id) in self.order.iter().enumerate().skip(first) {
            let Some((text, _)) = self.known.get(id) else { continue };
            let head = Spelling::First(8 * OPENING).of(text);
            let spellings: &[Spelling] = match head.trim_start().starts_with(['{', '[']) {
                true => &[Spelling::AsItIs, Spelling::Compact, Spelling::Indented],
                false => &[Spelling::AsItIs, Spelling::Escaped],
            };
            for spelling in spellings {
                let spelled = spelling.of(&head);
                let Some(opening) = opening_of(&spelled) else { continue };
                self.starts.add(&spelled);
                let alike = self.by_opening.entry(opening).or_default();
                *alike = [&alike[alike.len().saturating_sub(MOST_ALIKE - 1)..], &[(place, *spelling)]].concat().into();
            }
        }
        self.indexed = self.order.len();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// What is written for each, after checking that it is read back the same.
    fn written(texts: &[String]) -> Vec<String> {
        let (mut writer, mut reader) = (Texts::default(), Texts::default());
        let each = |original: &String| {
            let mut text = Text::from(original.as_str());
            writer.store(&mut text);
            let line = serde_json::to_string(&text).unwrap();
            let mut text: Text = serde_json::from_str(&line).unwrap();
            reader.resolve(&mut text).unwrap();
            assert_eq!(&*text, original);
            line
        };
        texts.iter().map(each).collect()
    }

    #[test]
    fn a_text_is_written_once_however_it_comes_again() {
        let body = "The \"pool\" of connections was empty.\nSo évery request had to wait. ".repeat(9) + "NEEDLE";
        let payload = json!({"n": [1, 2], "body": body});
        let texts = [
            format!(" {payload:#}\n").replace("  ", "\t"),
            payload.to_string(),
            format!("Read this:\n{payload:#}\nThen answer."),
            format!("Check: {body}!"),
            json!({"role": "user", "content": json!({"inner": body}).to_string()}).to_string(),
            body,
        ];
        assert_eq!(written(&texts).concat().matches("NEEDLE").count(), 1);
    }

    #[test]
    fn a_transcript_that_grows_in_the_middle_costs_only_what_is_new() {
        let transcript = |turns| {
            format!("So far:\n{}Your turn.", String::from_iter((0..turns).map(|n| format!("Turn {n} was short.\n"))))
        };
        let lines = written(&Vec::from_iter((10..500).map(transcript)));
        assert!(lines.concat().len() < 200 * lines.len());
    }

    #[test]
    fn a_reference_that_leads_nowhere_or_grows_without_bound_is_refused() {
        let read = |texts: &mut Texts, stored: Value| texts.resolve(&mut serde_json::from_value(stored).unwrap());
        let mut texts = Texts::default();
        assert!(
            read(&mut texts, json!({"id": "a", "text": ["x", {"ref": "a"}]}))
                .unwrap_err()
                .contains("the text a, which no line")
        );
        read(&mut texts, json!({"id": "0", "text": "ha"})).unwrap();
        assert!(read(&mut texts, json!({"id": "0", "text": "ho"})).unwrap_err().contains("two texts have the id 0"));
        let double =
            |n: u32| json!({"id": n.to_string(), "text": [{"ref": (n - 1).to_string()}, {"ref": (n - 1).to_string()}]});
        assert!((1..64).try_for_each(|n| read(&mut texts, double(n))).unwrap_err().contains("limit of 256 MB"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_mix_of_earlier_texts_is_read_back_the_same(
            seeds in prop::collection::vec("[ab é潮\"\\\\\n{\\[\u{1}]{100,200}", 2),
            steps in prop::collection::vec((0_usize..7, 0_usize..99, 0_usize..99), 1..12),
        ) {
            let mut texts = seeds;
            for (how, one, other) in steps {
                let [one, other] = [one, other].map(|index| texts[index % texts.len()].clone());
                texts.push(match how {
                    0 => one + &other,
                    1 => json!({"a": one, "tools": [other]}).to_string(),
                    2 => format!("{:#}", json!([one, {"b": other}])),
                    3 => format!("{}…{other}", Spelling::First(150).of(&one)),
                    4 => format!("Said: {}", json::escaped(&one)),
                    5 => Spelling::Compact.of(&one).into(),
                    _ => format!("x {}", Spelling::Indented.of(&one)),
                });
            }
            written(&texts);
        }
    }
}
