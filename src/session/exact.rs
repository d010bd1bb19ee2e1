//! What the stored formats need from serde: JSON that keeps every digit and key, and fields that may be left out.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::json;

/// JSON that is read by Baton's exact parser, with a depth limit of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Exact(pub Value);

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Box::<RawValue>::deserialize(deserializer)?;
        json::parse(text.get()).map(Self).map_err(|invalid| serde::de::Error::custom(invalid.reason))
    }
}

/// Keeps a value that is `null` apart from no value.
pub(super) fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Exact>, D::Error> {
    Exact::deserialize(deserializer).map(Some)
}
