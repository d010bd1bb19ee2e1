//! A run in brief, for a pull request. Whatever a model wrote stands in a block of code, where it is no markup, no link
//! and no mention.

use super::page::Page;
use crate::base::text;
use crate::inspect::{Report, TextStyle};

/// Of findings, and of edits.
const MOST_BLOCKS: usize = 5;
const MOST_LINES: usize = 20;
const LONGEST_LINE: usize = 240;
const MOST_AGENTS: usize = 30;

fn block(text: &str) -> String {
    let cut = |line: &str| match line.char_indices().nth(LONGEST_LINE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    let more = text
        .lines()
        .count()
        .checked_sub(MOST_LINES + 1)
        .map(|more| format!("… {}", text::count(more + 1, "more line")));
    text::fenced("text", &text::join(text.lines().take(MOST_LINES).map(cut).chain(more), "\n"))
}

fn blocks<'a>(reports: impl Iterator<Item = &'a Report>) -> String {
    let all = Vec::from_iter(reports);
    let more = all.len().checked_sub(MOST_BLOCKS + 1).map(|more| format!("And {} more.", more + 1));
    text::join(all.iter().take(MOST_BLOCKS).map(|report| block(&report.text())).chain(more), "\n\n")
}

/// Mermaid reads `#35;` as that character, and as nothing else.
fn label(name: &str) -> String {
    let name = text::excerpt(name, 40);
    name.chars()
        .map(|c| if c.is_alphanumeric() || " -".contains(c) { c.into() } else { format!("#{};", u32::from(c)) })
        .collect()
}

/// A node for each agent, so that it stays small however long the run is.
fn graph(page: &Page) -> String {
    let entries = || page.handoffs.iter().filter(|entry| !entry.is_replaced);
    let mut agents = Vec::<&String>::new();
    entries().for_each(|entry| {
        agents.extend((!agents.contains(&&entry.agent) && agents.len() < MOST_AGENTS).then_some(&entry.agent))
    });
    let (mut lines, mut edges) = (vec!["flowchart LR".to_owned()], Vec::<((usize, usize), usize)>::new());
    for (to, agent) in agents.iter().enumerate() {
        let own = || entries().filter(|entry| entry.agent == **agent);
        let times =
            Some(own().count()).filter(|times| *times > 1).map(|times| format!(" ×{times}")).unwrap_or_default();
        let worst = [TextStyle::Bad, TextStyle::Warn].into_iter().find_map(|style| own().find(|it| it.style == style));
        let mark = worst
            .map(|it| format!("<br>{} {} {}", it.sign, it.id, it.kinds.first().unwrap_or(&"")))
            .unwrap_or_default();
        lines.push(format!("  a{to}[\"{}{times}{}\"]", label(agent), mark.trim_end()));
        let colour = worst.map(|it| if it.style == TextStyle::Bad { "#d33" } else { "#c80" });
        lines.extend(colour.map(|colour| format!("  style a{to} stroke:{colour},stroke-width:3px")));
        let senders =
            own().flat_map(|entry| &entry.senders).filter_map(|it| agents.iter().position(|agent| *agent == it));
        for from in senders.filter(|from| *from != to) {
            match edges.iter_mut().find(|(edge, _)| *edge == (from, to)) {
                Some((_, count)) => *count += 1,
                None => edges.push(((from, to), 1)),
            }
        }
    }
    lines.extend(edges.iter().map(|((from, to), count)| match count {
        1 => format!("  a{from} --> a{to}"),
        _ => format!("  a{from} -->|×{count}| a{to}"),
    }));
    text::fenced("mermaid", &lines.join("\n"))
}

pub fn markdown(page: &Page) -> String {
    let tally = page.tally.as_ref().map(|tally| format!("Findings: {tally}")).unwrap_or_default();
    let rejected =
        page.handoffs.iter().filter(|entry| entry.parts[3].1.0.iter().any(|(style, _)| *style == TextStyle::Bad));
    let failures = rejected.flat_map(|entry| {
        let failed = entry.parts[3].1.0.iter().filter(|(style, _)| *style == TextStyle::Bad);
        [format!("{} {} ({})", entry.id, entry.route, entry.state)]
            .into_iter()
            .chain(failed.map(|(_, check)| format!("  {check}")))
    });
    let sections = [
        (&*tally, blocks(page.findings.iter().map(|found| &found.report))),
        (
            "Failed checks",
            Some(text::join(failures, "\n")).filter(|it| !it.is_empty()).map(|it| block(&it)).unwrap_or_default(),
        ),
        ("Edits", blocks(page.handoffs.iter().filter_map(|entry| entry.edit.as_ref()))),
        ("Inputs", blocks(page.inputs.iter())),
        ("Result", blocks(page.result.iter())),
    ];
    let sections =
        sections.iter().filter(|(_, body)| !body.is_empty()).map(|(title, body)| format!("### {title}\n\n{body}"));
    let title = text::excerpt(&page.title, 120).replace('`', "'");
    let facts = page.facts.replace('$', "\\$").replace('<', "\\<");
    text::join([format!("## Run `{title}`"), facts, graph(page)].into_iter().chain(sections), "\n\n") + "\n"
}
