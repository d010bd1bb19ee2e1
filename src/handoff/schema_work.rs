//! How much memory it could take to list all that a schema finds wrong with a payload.
//!
//! The validator remembers its verdicts, but not its errors. Where alternatives refer to each other, those multiply
//! with every level of the payload, and each holds a copy of its part.

use serde_json::Value;

use crate::base::json;

/// Of values that are visited or copied. A string counts once for each 64 bytes.
pub const MOST_STEPS: usize = 3_000_000;
/// Of subschemas inside each other.
const DEEPEST: usize = 1000;

struct Walk<'a> {
    /// The whole schema, and each part of it that has a name.
    named: Vec<&'a Value>,
    left: usize,
}

pub fn is_within_limit(schema: &Value, payload: &Value) -> bool {
    let (mut named, mut queue) = (vec![schema], Vec::from_iter(children(schema)));
    while let Some(part) = queue.pop() {
        named.extend(["$id", "id", "$anchor", "$dynamicAnchor"].iter().any(|it| part[it].is_string()).then_some(part));
        queue.extend(children(part));
    }
    Walk { named, left: MOST_STEPS }.visit(schema, payload, false, 0).is_some()
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    json::items(value).chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
}

impl<'a> Walk<'a> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.left.checked_sub(steps).map(|left| self.left = left)
    }

    fn copy(&mut self, value: &Value) -> Option<()> {
        self.spend(1 + value.as_str().map_or(0, str::len) / 64)?;
        children(value).try_for_each(|child| self.copy(child))
    }

    /// All that a reference may lead to, whatever its base.
    fn targets(&self, reference: &str) -> Vec<&'a Value> {
        let (base, fragment) = reference.split_once('#').unwrap_or((reference, ""));
        let fragment = percent_encoding::percent_decode_str(fragment).decode_utf8_lossy();
        let is_at = |part: &&Value| {
            let name = base.rsplit('/').next().unwrap_or_default();
            base.is_empty() || ["$id", "id"].iter().any(|id| part[id].as_str().is_some_and(|id| id.contains(name)))
        };
        let named = self.named.iter().copied();
        if fragment.is_empty() || fragment.starts_with('/') {
            return named.filter(is_at).filter_map(|part| part.pointer(&fragment)).collect();
        }
        let has_anchor = |part: &&Value| {
            let names = ["$id", "id", "$anchor", "$dynamicAnchor"].map(|word| part[word].as_str());
            names.into_iter().flatten().any(|name| name.trim_start_matches('#') == fragment)
        };
        named.filter(has_anchor).collect()
    }

    /// `None` past the limit.
    fn visit(&mut self, schema: &'a Value, value: &Value, is_alternative: bool, depth: usize) -> Option<()> {
        if is_alternative {
            self.copy(value)?
        } else {
            self.spend(1)?
        }
        let depth = Some(depth + 1).filter(|depth| *depth < DEEPEST)?;
        for (word, inner) in schema.as_object().into_iter().flatten() {
            let is_alternative = is_alternative || matches!(word.as_str(), "anyOf" | "oneOf");
            let is_listed = |key: &str| schema["properties"].get(key).is_some();
            let fields = || value.as_object().into_iter().flatten();
            let pairs: Vec<(&Value, &Value)> = match (word.as_str(), inner) {
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(reference)) => {
                    self.spend(self.named.len())?;
                    self.targets(reference).into_iter().map(|target| (target, value)).collect()
                }
                ("allOf" | "anyOf" | "oneOf" | "dependentSchemas" | "dependencies", _) => {
                    children(inner).map(|part| (part, value)).collect()
                }
                ("then" | "else", _) => vec![(inner, value)],
                ("properties", _) => fields().filter_map(|(key, field)| Some((inner.get(key)?, field))).collect(),
                ("patternProperties", _) => {
                    self.spend(children(inner).count() * fields().count())?;
                    children(inner).flat_map(|part| fields().map(move |(_, field)| (part, field))).collect()
                }
                ("additionalProperties" | "unevaluatedProperties", _) => {
                    fields().filter(|(key, _)| !is_listed(key)).map(|(_, field)| (inner, field)).collect()
                }
                ("prefixItems" | "items", Value::Array(parts)) => parts.iter().zip(json::items(value)).collect(),
                ("items" | "additionalItems" | "unevaluatedItems", _) => {
                    json::items(value).map(|item| (inner, item)).collect()
                }
                _ => continue,
            };
            pairs.into_iter().try_for_each(|(part, value)| self.visit(part, value, is_alternative, depth))?;
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::handoff::{Outcome, Schema};

    fn nested(depth: usize, leaf: Value) -> Value {
        (0..depth).fold(leaf, |inner, _| json!({"of": inner}))
    }

    #[test]
    fn alternatives_that_multiply_fail_with_the_cause_and_still_pass_what_fits() {
        for (word, reference) in [("anyOf", "#"), ("allOf", "#/$defs/a"), ("anyOf", "#tree"), ("anyOf", "urn:t")] {
            let branch = json!({"type": ["object", "null"], "properties": {"of": {"$ref": reference}}});
            let source =
                json!({"$id": "urn:t", "$anchor": "tree", word: [branch, branch], "$defs": {"a": {"$ref": "#"}}});
            let schema = Schema::compile(source).unwrap();
            assert_eq!(schema.check(&nested(60, Value::Null)).result, Outcome::Pass);
            let [deep, shallow] = [60, 3].map(|depth| schema.check(&nested(depth, 1.into())));
            assert_eq!((deep.result, shallow.result), (Outcome::Fail, Outcome::Fail));
            assert!(deep.detail.unwrap().contains("limit of 3000000 steps"));
            assert!(!shallow.detail.unwrap().contains("limit"));
        }
    }

    #[test]
    fn a_long_list_with_optional_fields_is_within_the_limit() {
        let optional = json!({"anyOf": [{"type": "string"}, {"type": "null"}]});
        let schema = json!({"items": {"properties": {"a": optional, "b": optional}}});
        assert!(is_within_limit(&schema, &vec![json!({"a": "x", "b": 1}); 50_000].into()));
    }
}
