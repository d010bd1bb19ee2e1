//! Finding and adding fields in a payload that is edited as JSON.

use serde_json::{Value, json};

use crate::base::json::{self, Positions};
use crate::handoff::FieldRule;
use crate::tui::view::TextArea;

/// Puts the cursor where typing extends the field's text, or selects a value that must be replaced. A missing field is
/// added first, empty.
pub fn go_to_field(area: &mut TextArea, pointer: &str, rule: &dyn Fn(&str) -> FieldRule) -> Option<()> {
    if Positions::of(area.text())?.find(pointer).is_none() {
        add_field(area, pointer, rule);
    }
    let place = Positions::of(area.text())?.find(pointer)?;
    let value = &area.text()[place.clone()];
    let inside = value.strip_suffix([']', '}']).map_or(value, str::trim_end);
    let end = place.start + inside.strip_suffix('"').unwrap_or(inside).len();
    let is_choice = value.starts_with('"') && !rule(pointer).choices.is_empty();
    if is_choice || !value.starts_with(['"', '[', '{']) {
        area.select(place.start + usize::from(is_choice)..end);
    } else {
        area.go_to(end);
    }
    Some(())
}

fn add_field(area: &mut TextArea, pointer: &str, rule: &dyn Fn(&str) -> FieldRule) -> Option<()> {
    let (keys, (parent, _)) = (json::keys(pointer), pointer.rsplit_once('/')?);
    let object = Positions::of(area.text())?.find(parent)?;
    let members = area.text()[object.clone()].strip_suffix('}')?.trim_end();
    let empty = match rule(pointer).empty {
        Some(Value::Array(_)) if rule(&format!("{pointer}/0")).empty == Some("".into()) => json!([""]),
        empty => empty.unwrap_or("".into()),
    };
    let (comma, indent) = (if members == "{" { "" } else { "," }, "  ".repeat(keys.len()));
    area.go_to(object.start + members.len());
    area.insert(&json::escape_hidden(&format!("{comma}\n{indent}{}: {empty}", Value::from(keys.last()?.as_str()))));
    Some(())
}
