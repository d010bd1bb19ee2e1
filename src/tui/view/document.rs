//! Text with tones laid over it, and how its lines wrap.

use std::borrow::Cow;
use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Language, highlight};
use crate::base::text;
use crate::inspect::Report;
use crate::tui::theme::Tone;

/// A longer line is broken up, so that no line costs more than this to wrap.
const LONGEST_LINE: usize = 4096;

#[derive(Default)]
pub struct Document {
    text: String,
    lines: Vec<Range<usize>>,
    /// These three are in order, so that a line's own are found at once.
    syntax: Vec<(Range<usize>, Language)>,
    tones: Vec<(Range<usize>, Tone)>,
    /// Each holds for the lines that begin at its offset or later.
    indents: Vec<(usize, usize)>,
    /// The lines that are not wrapped, in order.
    unwrapped: Vec<usize>,
    /// The few tones that are laid over the rest.
    marks: Vec<(Range<usize>, Tone)>,
    /// The stretches that get a bar in the margin. With none, there is no margin.
    pub bars: Vec<Range<usize>>,
    /// The least indent of a wrapped row, for a text in two columns.
    pub hang: usize,
}

/// One row of a wrapped line.
pub struct Row {
    pub bytes: Range<usize>,
    pub indent: usize,
}

/// What is drawn for a grapheme. Nothing that a terminal would act on gets through.
pub fn glyph(grapheme: &str) -> Cow<'_, str> {
    if grapheme == "\t" { "⇥ ".into() } else { text::visible_line(grapheme) }
}

/// Those of `sorted` that reach into `line`.
fn touching<'a, T>(
    sorted: &'a [(Range<usize>, T)],
    line: &Range<usize>,
) -> impl Iterator<Item = &'a (Range<usize>, T)> {
    let first = sorted.partition_point(|(place, _)| place.end <= line.start);
    sorted[first..].iter().take_while(|(place, _)| place.start < line.end)
}

impl From<Report> for Document {
    fn from(report: Report) -> Self {
        let mut document = Self::default();
        for (style, text) in report.0 {
            document.append(&text, style.into());
        }
        document
    }
}

impl Document {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn line_count(&self) -> usize {
        self.lines.len()
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.lines.partition_point(|line| line.start <= offset).saturating_sub(1)
    }

    /// Adds text on a new line, and gives its place.
    pub fn push(&mut self, text: &str, tone: Tone) -> Range<usize> {
        if !self.lines.is_empty() {
            self.append("\n", Tone::Text);
        }
        self.append(text, tone)
    }

    pub fn push_code(&mut self, text: &str, language: Language) -> Range<usize> {
        let place = self.push(text, Tone::Text);
        self.set_language(place.clone(), language);
        place
    }

    /// Adds text to the last line, and gives its place.
    pub fn append(&mut self, text: &str, tone: Tone) -> Range<usize> {
        let place = self.text.len()..self.text.len() + text.len();
        self.text.push_str(text);
        self.split_from_line(self.lines.len().saturating_sub(1));
        match self.tones.last_mut() {
            _ if tone == Tone::Text => {}
            Some((last, same)) if *same == tone && last.end == place.start => last.end = place.end,
            _ => self.tones.push((place.clone(), tone)),
        }
        place
    }

    /// Changes a text that has no tones of its own.
    pub fn splice(&mut self, place: Range<usize>, text: &str, language: Option<Language>) {
        let line = self.line_at(place.start).saturating_sub(1);
        self.text.replace_range(place, text);
        self.split_from_line(line);
        self.syntax.clear();
        language.into_iter().for_each(|language| self.set_language(0..self.text.len(), language));
    }

    fn split_from_line(&mut self, line: usize) {
        let mut start = self.lines.get(line).map_or(0, |line| line.start);
        self.lines.truncate(line);
        loop {
            let window = &self.text[start..self.text.floor_char_boundary(start + LONGEST_LINE)];
            let (length, skip) = match window.find('\n') {
                Some(end) => (end, 1),
                None if start + window.len() == self.text.len() => break,
                None => (
                    window.rfind(' ').filter(|&space| space > LONGEST_LINE / 2).map_or(window.len(), |space| space + 1),
                    0,
                ),
            };
            self.lines.push(start..start + length);
            start += length + skip;
        }
        self.lines.push(start..self.text.len());
    }

    /// For the lines that are still to be begun.
    pub fn set_indent(&mut self, indent: usize) {
        if self.indents.last().map_or(0, |(_, last)| *last) != indent {
            self.indents.push((self.text.len() + usize::from(!self.lines.is_empty()), indent));
        }
    }

    /// `place` must follow those that have a language already. Code that is fenced in Markdown gets its own.
    pub fn set_language(&mut self, place: Range<usize>, language: Language) {
        let text = self.text.get(place.start..place.end.min(self.text.len())).unwrap_or_default();
        let (mut start, mut current) = (place.start, language);
        for (at, _) in text.match_indices("```").take_while(|_| language == Language::Markdown) {
            let indented = text[..at].trim_end_matches(' ');
            if indented.is_empty() || indented.ends_with('\n') {
                let line = text[at..].split('\n').next().unwrap_or_default();
                let (fence, label) = (place.start + at, line.trim_start_matches('`'));
                if !label.contains('`') {
                    self.syntax.extend([(start..fence, current), (fence..fence + line.len(), Language::Fence)]);
                    start = fence + line.len();
                    current = if current == language { Language::of_code(label.trim()) } else { language };
                }
            }
        }
        self.syntax.push((start..place.end, current));
    }

    pub fn mark(&mut self, place: Range<usize>, tone: Tone) {
        self.marks.push((place, tone));
    }

    pub fn first_mark(&self) -> Option<usize> {
        self.marks.iter().map(|(place, _)| place.start).min()
    }

    /// The last line is cut at the edge, and not wrapped.
    pub fn keep_on_one_row(&mut self) {
        self.unwrapped.push(self.lines.len().saturating_sub(1));
    }

    /// The tones on a line, later ones over earlier.
    pub fn tones(&self, line: usize) -> Vec<(Range<usize>, Tone)> {
        let Some(line) = self.lines.get(line) else { return Vec::new() };
        let clip = |place: &Range<usize>| {
            Some(place.start.max(line.start)..place.end.min(line.end)).filter(|part| !part.is_empty())
        };
        let mut tones = Vec::new();
        // The pieces of a broken-up line may start inside a string, where highlighting would mislead.
        let whole = self.text[..line.start].chars().next_back().is_none_or(|c| c == '\n');
        for (part, language) in
            touching(&self.syntax, line).filter(|_| whole).filter_map(|(place, it)| Some((clip(place)?, *it)))
        {
            let found = highlight(self.text.get(part.clone()).unwrap_or_default(), language);
            tones.extend(found.iter().map(|(range, tone)| (part.start + range.start..part.start + range.end, *tone)));
        }
        tones.extend(
            touching(&self.tones, line).chain(&self.marks).filter_map(|(place, tone)| Some((clip(place)?, *tone))),
        );
        tones
    }

    /// Wraps a line between words where it can. Rows after the first hang under the line's own indent.
    pub fn rows(&self, line: usize, width: u16) -> Vec<Row> {
        let is_wrapped = self.unwrapped.binary_search(&line).is_err();
        let Some(line) = self.lines.get(line) else { return Vec::new() };
        let (text, width) = (&self.text[line.clone()], usize::from(width).max(1));
        let body = text.trim_start_matches(' ');
        let bulleted = ["- ", "+ ", "~ ", "* ", "✓ ", "✗ ", "! ", "▸ "].iter().any(|bullet| body.starts_with(bullet))
            || body.starts_with('"') && body != text;
        let indents = &self.indents[..self.indents.partition_point(|(start, _)| *start <= line.start)];
        let base = indents.last().map_or(0, |(_, indent)| *indent).min(width / 3);
        let hang = (base + text.len() - body.len() + 2 * usize::from(bulleted)).max(self.hang).min(width / 3);

        let mut rows = Vec::new();
        let (mut start, mut indent, mut used) = (0, base, base);
        let mut word: Option<(usize, usize)> = None;
        for (at, grapheme) in text.grapheme_indices(true).take_while(|_| is_wrapped) {
            let cells = glyph(grapheme).width();
            if used + cells > width && at > start && (grapheme != " " || used > width) {
                let (end, before) =
                    word.take().filter(|(_, before)| hang + used - before + cells <= width).unwrap_or((at, used));
                rows.push(Row { bytes: line.start + start..line.start + end, indent });
                (start, indent, used) = (end, hang, hang + used - before);
            }
            used += cells;
            if grapheme == " " && at >= text.len() - body.len() {
                word = Some((at + 1, used));
            }
        }
        rows.push(Row { bytes: line.start + start..line.end, indent });
        rows
    }

    /// The rows that the text needs, counted up to `most`.
    pub fn height(&self, width: u16, most: usize) -> usize {
        (0..self.lines.len()).flat_map(|line| self.rows(line, width)).take(most).count()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn wrapped(text: &str, width: u16) -> Vec<String> {
        let mut document = Document::default();
        document.push(text, Tone::Text);
        let rows = (0..document.line_count()).flat_map(|line| document.rows(line, width));
        rows.map(|row| " ".repeat(row.indent) + &text[row.bytes]).collect()
    }

    #[test]
    fn lines_wrap_between_words_and_hang() {
        assert_eq!(wrapped("- one two three\n潮汐潮汐潮汐", 9), ["- one two ", "  three", "潮汐潮汐", "潮汐"]);
    }

    #[test]
    fn a_very_long_line_is_broken_up_however_it_arrives() {
        let mut document = Document::default();
        (0..3000).for_each(|_| _ = document.append("éé ", Tone::Text));
        assert_eq!(document.line_count(), 4);
        assert!(document.lines.iter().all(|line| line.len() <= LONGEST_LINE));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn wrapping_hides_nothing(text in "[ab 潮é\u{301}\t\x1b-]{0,60}", width in 6_u16..20) {
            let mut document = Document::default();
            document.push(&text, Tone::Text);
            let rows = document.rows(0, width);
            prop_assert_eq!(rows.iter().map(|row| &text[row.bytes.clone()]).collect::<String>(), text.clone());
            for row in rows {
                let cells: usize = text[row.bytes].trim_end_matches(' ').graphemes(true).map(|g| glyph(g).width()).sum();
                prop_assert!(row.indent + cells <= usize::from(width));
            }
        }
    }
}
