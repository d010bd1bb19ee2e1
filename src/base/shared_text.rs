//! A prompt, a reply or a payload. These are most of a run, so their copies share them, and one that is made of others
//! is put together only when it is read.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

use super::spelling::Spelling;

/// Texts that are made of each other could otherwise double with every line of a small file.
const LONGEST: usize = 256 << 20;
const DEEPEST: usize = 200;

#[derive(Clone)]
pub struct Text(Arc<Node>);

#[derive(Clone)]
enum Node {
    Plain(String),
    Joined {
        parts: Vec<(Text, Spelling)>,
        size: Size,
        whole: OnceLock<String>,
    },
    /// As a file has it, with references. It is this only on its way to the file or from it.
    Stored(Stored),
}

#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum Stored {
    Json(Box<Value>),
    List(Vec<Text>),
    Reference(Box<Reference>),
}

/// The fields that a reference can have, in a session and then in a fixture. A long session has so many that reading
/// each as a `Value` would take a fifth of its time.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reference {
    pub id: Option<String>,
    pub text: Option<Text>,
    #[serde(rename = "ref")]
    pub target: Option<String>,
    #[serde(rename = "as")]
    pub spelling: Option<String>,
    pub bytes: Option<usize>,
    #[serde(rename = "$same_as", skip_serializing_if = "Option::is_none")]
    same_as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_line: Option<String>,
}

/// The most bytes that a text can come to, and how deeply it is made of others.
#[derive(Clone, Copy, Default)]
pub struct Size {
    most: usize,
    depth: usize,
}

impl Size {
    pub fn of_plain(text: &str) -> Self {
        Self { most: text.len(), depth: 0 }
    }

    /// With one more part.
    pub fn with(self, part: Self, spelling: Spelling) -> Self {
        Self { most: self.most.saturating_add(spelling.most_bytes(part.most)), depth: self.depth.max(part.depth + 1) }
    }

    /// With a part that is written where it stands.
    pub fn beside(self, other: Self) -> Self {
        Self { most: self.most.saturating_add(other.most), depth: self.depth.max(other.depth) }
    }

    /// Whether it is so far within the limits that it can stand in another text, several times and in any spelling.
    pub fn has_room(self) -> bool {
        self.most <= LONGEST / 8 && self.depth < DEEPEST / 2
    }

    pub fn check(self) -> Result<Self, String> {
        if self.most > LONGEST {
            return Err(format!("its references come to more than the limit of {} MB", LONGEST >> 20));
        }
        Some(self)
            .filter(|size| size.depth <= DEEPEST)
            .ok_or_else(|| format!("its references nest deeper than the limit of {DEEPEST}"))
    }
}

impl Text {
    pub fn joined(mut parts: Vec<(Self, Spelling)>) -> Result<Self, String> {
        if let [(_, Spelling::AsItIs)] = parts[..] {
            return Ok(parts.remove(0).0);
        }
        let size =
            parts.iter().fold(Size::default(), |size, (part, spelling)| size.with(part.size(), *spelling)).check()?;
        Ok(Self(Arc::new(Node::Joined { parts, size, whole: OnceLock::new() })))
    }

    pub fn size(&self) -> Size {
        if let Node::Joined { size, .. } = &*self.0 { *size } else { Size::of_plain(self) }
    }

    pub fn stored(value: Value) -> Self {
        Self(Arc::new(Node::Stored(Stored::Json(Box::new(value)))))
    }

    /// What a file had in its place, unless that was a plain string.
    pub fn take_stored(&mut self) -> Option<Stored> {
        let Node::Stored(_) = &*self.0 else { return None };
        if let Node::Stored(stored) = Arc::unwrap_or_clone(std::mem::take(self).0) { Some(stored) } else { None }
    }

    pub fn is_empty(&self) -> bool {
        !matches!(&*self.0, Node::Stored(_)) && self.deref().is_empty()
    }

    pub fn push_str(&mut self, more: &str) {
        match Arc::make_mut(&mut self.0) {
            Node::Plain(text) => text.push_str(more),
            _ => *self = format!("{self}{more}").into(),
        }
    }

    /// Adds it to `out`, stopping once that has `end` bytes.
    fn write(&self, out: &mut String, end: usize) {
        match &*self.0 {
            Node::Joined { parts, whole, .. } if whole.get().is_none() => {
                for (part, spelling) in parts {
                    match spelling {
                        _ if out.len() >= end => break,
                        Spelling::AsItIs => part.write(out, end),
                        Spelling::First(bytes) => part.write(out, end.min(out.len().saturating_add(*bytes))),
                        _ => Self::from(spelling.of(part).as_ref()).write(out, end),
                    }
                }
            }
            _ => out.push_str(&self[..self.floor_char_boundary(end.saturating_sub(out.len()))]),
        }
    }

    /// A copy, for one look at a text that need not stay in memory.
    pub fn spelled_out(&self) -> String {
        let mut whole = String::new();
        self.write(&mut whole, usize::MAX);
        whole
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        match &*self.0 {
            Node::Plain(text) => text,
            Node::Joined { whole, .. } => whole.get_or_init(|| self.spelled_out()),
            Node::Stored(_) => "",
        }
    }
}

impl From<String> for Text {
    fn from(mut text: String) -> Self {
        text.shrink_to_fit();
        Self(Arc::new(Node::Plain(text)))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Default for Text {
    fn default() -> Self {
        static EMPTY: OnceLock<Text> = OnceLock::new();
        EMPTY.get_or_init(|| "".into()).clone()
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Node::Stored(value) = &*self.0 { value.serialize(serializer) } else { serializer.serialize_str(self) }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a text")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Text, A::Error> {
                let list = Stored::List(Vec::deserialize(SeqAccessDeserializer::new(items))?);
                Ok(Text(Arc::new(Node::Stored(list))))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Text, A::Error> {
                let reference = Stored::Reference(Box::deserialize(MapAccessDeserializer::new(fields))?);
                Ok(Text(Arc::new(Node::Stored(reference))))
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}
