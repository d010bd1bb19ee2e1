//! A run as one web page. It has no script, and loads nothing.

use super::page::{Entry, Page};
use crate::base::text::{self, escape_markup};
use crate::inspect::overview::Row;
use crate::inspect::{Report, TextStyle};

const STYLE: &str = include_str!("page.css");
/// Of a character of the lanes, in pixels. A row is as high in the style sheet.
const WIDTH: usize = 8;
const HEIGHT: usize = 28;

fn class(style: TextStyle) -> &'static str {
    match style {
        TextStyle::Plain => "plain",
        TextStyle::Heading => "heading",
        TextStyle::Muted => "muted",
        TextStyle::Good => "good",
        TextStyle::Warn => "warn",
        TextStyle::Bad => "bad",
    }
}

fn block(report: &Report) -> String {
    let piece = |(style, text): &(TextStyle, String)| match style {
        TextStyle::Plain => escape_markup(text),
        _ => format!("<span class=\"{}\">{}</span>", class(*style), escape_markup(text)),
    };
    format!("<pre>{}</pre>\n", String::from_iter(report.0.iter().map(piece)))
}

/// The lanes of a row as the overview draws them, in strokes. `above` are those that come into it.
fn lanes(row: &Row, above: &str, columns: usize) -> String {
    let [own, above, below] = [&*row.lanes, above, &row.lanes_below].map(|line| Vec::from_iter(line.chars()));
    let (mut solid, mut dashed, mut nodes) = (String::new(), String::new(), String::new());
    let is_used = |line: &[char], column: usize| line.get(column).is_some_and(|sign| *sign != ' ');
    for (column, sign) in own.iter().enumerate().filter(|(_, sign)| **sign != ' ') {
        let (x, y) = (column * WIDTH + WIDTH, HEIGHT / 2);
        let arms = [
            (is_used(&above, column), format!("M{x} 0V{y}")),
            (is_used(&below, column), format!("M{x} {y}V{HEIGHT}")),
            ("─┄".contains(*sign), format!("M{} {y}H{}", x - WIDTH, x + WIDTH)),
        ];
        let path = if "┊┄╎".contains(*sign) { &mut dashed } else { &mut solid };
        path.extend(arms.into_iter().filter(|(is_drawn, _)| *is_drawn).map(|(_, arm)| arm));
        if "●◌○✎↻≡".contains(*sign) {
            let class = if *sign == '●' { "" } else { " class=\"hollow\"" };
            nodes += &format!("<circle{class} cx=\"{x}\" cy=\"{y}\" r=\"5\"/>");
        }
    }
    let (width, dashed) = ((columns + 1) * WIDTH, format!("<path class=\"guess\" d=\"{dashed}\"/>"));
    format!(
        "<svg width=\"{width}\" height=\"{HEIGHT}\" aria-hidden=\"true\"><path d=\"{solid}\"/>{dashed}{nodes}</svg>"
    )
}

fn overview(page: &Page) -> String {
    let columns = page.rows.iter().map(|(row, _)| row.lanes.trim_end().chars().count()).max().unwrap_or(0);
    let (mut html, mut above) = (String::new(), "");
    for (row, first) in &page.rows {
        let Entry { id, route, words, style, sign, kinds, edit, .. } = &page.handoffs[*first];
        let folded =
            (row.handoffs.len() > 1).then(|| format!("{} with tools", text::count(row.handoffs.len(), "call")));
        let marks = text::join(kinds.iter().copied().chain(edit.as_ref().map(|_| "edited")), ", ");
        let bar = row.time.as_ref().zip(row.ms).map(|(time, ms)| {
            let (left, width) = (time.start * 100.0, (time.end - time.start) * 100.0);
            format!("<i title=\"{}\" style=\"margin-left:{left:.1}%;width:{width:.1}%\"></i>", text::duration(ms))
        });
        html += &format!(
            "<a class=\"row {}\" href=\"#{id}\">{}<b>{sign} {id}</b><span class=\"route\">{}</span>\
            <span class=\"words\"><em>{marks}</em> {}</span><span class=\"time\">{}</span></a>\n",
            class(*style),
            lanes(row, above, columns),
            escape_markup(route),
            escape_markup(folded.as_ref().unwrap_or(words)),
            bar.unwrap_or_default(),
        );
        above = &row.lanes_below;
    }
    format!("<nav>\n{html}</nav>\n")
}

/// What has gone wrong or was edited is open. A link to any other opens it, since it leads inside.
fn handoff(entry: &Entry) -> String {
    let Entry { id, sign, state, .. } = entry;
    let open = if entry.style == TextStyle::Good && entry.edit.is_none() { "" } else { " open" };
    let part = |(title, report): &(&str, Report)| format!("<section><h4>{title}</h4>{}</section>", block(report));
    format!(
        "<details{open}><summary><b class=\"{}\">{sign} {id}</b> {} <span class=\"muted\">{state}</span></summary>\n\
        <div class=\"parts\" id=\"{id}\">{}</div></details>\n",
        class(entry.style),
        escape_markup(&entry.route),
        String::from_iter(entry.parts.iter().map(part)),
    )
}

pub fn html(page: &Page) -> String {
    let linked =
        |id: String, report| format!("<div class=\"note\">{}<a href=\"#{id}\">Go to {id}</a></div>\n", block(report));
    let findings = page.findings.iter().map(|found| linked(found.at.to_string(), &found.report));
    let edits = page.handoffs.iter().filter_map(|entry| Some(linked(entry.id.to_string(), entry.edit.as_ref()?)));
    let tally = page.tally.as_ref().map(|tally| format!("Findings: {tally}")).unwrap_or_default();
    let sections = [
        ("Overview", overview(page)),
        (&tally, String::from_iter(findings)),
        ("Edits", String::from_iter(edits)),
        ("Inputs", page.inputs.as_ref().map(block).unwrap_or_default()),
        ("Result", page.result.as_ref().map(block).unwrap_or_default()),
        ("Handoffs", page.handoffs.iter().map(handoff).collect()),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let body = String::from_iter(sections.map(|(title, body)| format!("<h2>{title}</h2>\n{body}")));
    let (title, facts) = (escape_markup(&page.title), escape_markup(&page.facts));
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
        <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
        <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>{title}</title>\n\
        <style>\n{STYLE}</style>\n<body>\n<h1>{title}</h1>\n<p class=\"muted\">{facts}</p>\n{body}</body>\n</html>\n"
    )
}
