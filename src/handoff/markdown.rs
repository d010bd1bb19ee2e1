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

/// Each line, and for one that opens a section, that section's key and the rest of the line.
fn lines<'a>(text: &'a str, titles: &[String]) -> impl Iterator<Item = (&'a str, Option<(String, &'a str)>)> {
    let (keys, mut in_code) = (Vec::from_iter(titles.iter().map(|title| section_key(title))), false);
    text.split_inclusive('\n').map(move |line| {
        let numbered =
            |title: &str| section_key(title.trim_start_matches(|c: char| c.is_ascii_digit() || ".) ".contains(c)));
        let known = |title: &str| keys.iter().find(|key| **key == section_key(title) || **key == numbered(title));
        let opens = label(line).filter(|_| !in_code).and_then(|(title, rest)| Some((known(title)?.clone(), rest)));
        in_code ^= line.trim_start().starts_with("```") && line.matches("```").count() == 1;
        (line, opens)
    })
}

/// The end of its last word. For a heading with nothing below it, that is the start of the next line.
pub fn end_of_section(text: &str, titles: &[String], title: &str) -> Option<usize> {
    let (mut at, mut end, mut is_inside) = (0, None, false);
    for (line, opens) in lines(text, titles) {
        let is_bare_heading = opens.as_ref().is_some_and(|(_, rest)| rest.trim().is_empty());
        is_inside = opens.map_or(is_inside, |(key, _)| key == section_key(title));
        if is_inside && !line.trim().is_empty() {
            end = Some(at + if is_bare_heading { line.len() } else { line.trim_end().len() });
        }
        at += line.len();
    }
    end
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
    let (mut sections, mut first, mut at) = (Vec::<(String, String)>::new(), None, 0);
    for (line, opens) in lines(body, titles) {
        match opens {
            Some((key, _)) if sections.iter().any(|(earlier, _)| *earlier == key) => {
                return Err(format!("the section {key} appears twice"));
            }
            Some((key, rest)) => {
                first.get_or_insert(at);
                sections.push((key, rest.to_owned()));
            }
            None => sections.last_mut().into_iter().for_each(|(_, text)| text.push_str(line)),
        }
        at += line.len();
    }
    let first = first.ok_or_else(|| {
        format!("the output has none of the sections, such as `## {}`", titles.first().map_or("", String::as_str))
    })?;
    repairs.extend((!body[..first].trim().is_empty()).then_some("prose removed"));
    let fields: Map<String, Value> =
        sections.into_iter().map(|(key, text)| (key, text.trim().replace("\r\n", "\n").into())).collect();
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
