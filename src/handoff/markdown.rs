//! Reads a Markdown reply into one field for each of its sections.

use serde_json::{Map, Value};

use super::extract::{self, Extracted};

/// `Watch out for` is the field `watch_out_for`.
pub fn section_key(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect::<Vec<_>>().join("_")
}

/// The title that a line opens with, as a heading or a bold label, and the rest of the line.
fn label(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_start_matches(' ');
    let heading = Some(line.trim_start_matches('#')).filter(|rest| rest.len() < line.len());
    let start = heading.unwrap_or(line).trim_start();
    let start = start.strip_prefix("- ").or(start.strip_prefix("* ")).unwrap_or(start);
    let start = start.trim_start_matches(|c: char| c.is_ascii_digit() || ".) ".contains(c));
    let bold = ["**", "__"].into_iter().find_map(|mark| start.strip_prefix(mark)?.split_once(mark));
    match (bold, heading) {
        (Some((title, rest)), _) => {
            let after = rest.trim_start().strip_prefix([':', '—', '–']);
            // `**Completed** tasks are listed below` is a sentence.
            let is_label =
                title.trim_end().ends_with(':') || after.is_some() || rest.trim().is_empty() || heading.is_some();
            is_label.then_some((title, after.unwrap_or(rest)))
        }
        (None, Some(_)) => Some(start.split_once(':').unwrap_or((start, ""))),
        (None, None) => None,
    }
}

/// A heading that is none of `titles` is part of the section that it stands in.
pub fn read(raw: &str, titles: &[String]) -> Result<Extracted, String> {
    let Extracted { span, mut repairs, .. } = extract::text(raw)?;
    let (mut start, mut body) = (span.start, raw[span].trim_end());
    let unfenced = body
        .trim_start()
        .strip_prefix("```")
        .and_then(|rest| rest.split_once('\n'))
        .filter(|(kind, _)| ["", "md", "markdown"].contains(&kind.trim()));
    if let Some((rest, inner)) = unfenced.and_then(|(_, rest)| Some((rest, rest.strip_suffix("```")?))) {
        (start, body) = (start + body.len() - rest.len(), inner);
        repairs.push("fence removed");
    }
    let keys: Vec<String> = titles.iter().map(|title| section_key(title)).collect();
    let (mut sections, mut first, mut at, mut in_code) = (Vec::<(&String, String)>::new(), None, 0, false);
    for line in body.split_inclusive('\n') {
        let numbered =
            |title: &str| section_key(title.trim_start_matches(|c: char| c.is_ascii_digit() || ".) ".contains(c)));
        let known = |title: &str| keys.iter().find(|key| **key == section_key(title) || **key == numbered(title));
        match label(line).filter(|_| !in_code).and_then(|(title, rest)| Some((known(title)?, rest))) {
            Some((key, _)) if sections.iter().any(|(earlier, _)| *earlier == key) => {
                return Err(format!("the section {key} appears twice"));
            }
            Some((key, rest)) => {
                first.get_or_insert(at);
                sections.push((key, rest.to_owned()));
            }
            None => sections.last_mut().into_iter().for_each(|(_, text)| text.push_str(line)),
        }
        in_code ^= line.trim_start().starts_with("```") && line.matches("```").count() == 1;
        at += line.len();
    }
    let first = first.ok_or_else(|| {
        format!("the output has none of the sections, such as `## {}`", titles.first().map_or("", String::as_str))
    })?;
    repairs.extend((!body[..first].trim().is_empty()).then_some("prose removed"));
    let fields: Map<String, Value> =
        sections.into_iter().map(|(key, text)| (key.clone(), text.trim().replace("\r\n", "\n").into())).collect();
    Ok(Extracted { value: fields.into(), span: start + first..start + body.len(), repairs })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sections(raw: &str) -> Result<Value, String> {
        read(raw, &["Completed".into(), "Next action".into()]).map(|extracted| extracted.value)
    }

    #[test]
    fn headings_and_bold_labels_give_the_same_payload() {
        for raw in [
            "## Completed\nRead it\n\n## Next action\nWrite it\n",
            "Sure!\r\n# COMPLETED:\r\nRead it\r\n### 2. Next Action ###\r\nWrite it",
            "**Completed:** Read it\n**Next action**: Write it",
            "- **Completed** — Read it\n- __Next action__\n  Write it",
            "<think>## Completed\nno</think>```markdown\n## **Completed**\nRead it\n**2. Next action:** Write it\n```",
        ] {
            assert_eq!(sections(raw), Ok(json!({"completed": "Read it", "next_action": "Write it"})), "{raw}");
        }
    }

    #[test]
    fn what_only_looks_like_a_section_stays_in_its_own() {
        let inner = "### Details\n```\n## Next action\n```\n**Next action** items are below";
        assert_eq!(sections(&format!("## Completed\n{inner}")), Ok(json!({"completed": inner})));
    }

    #[test]
    fn doubt_means_no_payload() {
        assert_eq!(sections("## Completed\na\n## Completed\nb").unwrap_err(), "the section completed appears twice");
        assert!(sections("All done.").unwrap_err().contains("none of the sections"));
    }
}
