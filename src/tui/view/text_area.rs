//! Text that is being typed. It is drawn by a [`Viewer`], so a key costs what is on screen and not what is in the text.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use unicode_segmentation::GraphemeCursor;

use super::{Document, Language, Viewer};
use crate::tui::theme::{Theme, Tone};

/// What stood at `place` before a change. Putting it back undoes the change.
struct Change {
    place: Range<usize>,
    text: String,
}

pub struct TextArea {
    pub viewer: Viewer,
    language: Option<Language>,
    cursor: usize,
    /// The other end of the selection.
    anchor: Option<usize>,
    /// The column that moving up and down aims for.
    column: Option<usize>,
    undo: Vec<Change>,
    redo: Vec<Change>,
    /// Goes up with each change.
    version: u64,
}

impl TextArea {
    pub fn new(text: &str, language: Option<Language>) -> Self {
        let mut document = Document::default();
        document.push(text, Tone::Text);
        language.into_iter().for_each(|language| document.set_language(0..text.len(), language));
        let (anchor, column, undo, redo) = Default::default();
        let mut area =
            Self { viewer: Viewer::new(document), language, cursor: 0, anchor, column, undo, redo, version: 0 };
        area.go_to(0);
        area
    }

    pub fn text(&self) -> &str {
        self.viewer.document.text()
    }

    pub fn cursor(&self) -> usize {
        self.cursor
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn go_to(&mut self, offset: usize) {
        self.move_to(offset, false);
        self.viewer.reveal(self.cursor);
    }

    pub fn select(&mut self, place: Range<usize>) {
        self.go_to(place.start);
        self.move_to(place.end, true);
    }

    fn move_to(&mut self, offset: usize, selects: bool) {
        self.anchor = self.anchor.or(Some(self.cursor)).filter(|_| selects);
        (self.cursor, self.column) = (self.text().floor_char_boundary(offset), None);
        self.viewer.place_cursor(self.cursor);
    }

    fn selection(&self) -> Option<Range<usize>> {
        self.anchor.map(|anchor| anchor.min(self.cursor)..anchor.max(self.cursor)).filter(|place| !place.is_empty())
    }

    /// In place of the selection, or else at the cursor.
    pub fn insert(&mut self, text: &str) {
        self.replace(self.selection().unwrap_or(self.cursor..self.cursor), text);
    }

    pub fn replace_all(&mut self, text: &str) {
        self.replace(0..self.text().len(), text);
    }

    fn replace(&mut self, place: Range<usize>, text: &str) {
        if !place.is_empty() || !text.is_empty() {
            let change = self.apply(Change { place, text: text.to_owned() });
            self.undo.push(change);
            self.redo.clear();
        }
    }

    /// Gives the change that undoes it.
    fn apply(&mut self, Change { place, text }: Change) -> Change {
        let undo = Change { place: place.start..place.start + text.len(), text: self.text()[place.clone()].to_owned() };
        self.viewer.document.splice(place, &text, self.language);
        self.version += 1;
        self.move_to(undo.place.end, false);
        undo
    }

    pub fn undo(&mut self) {
        let redo = self.undo.pop().map(|change| self.apply(change));
        self.redo.extend(redo);
    }

    pub fn redo(&mut self) {
        let undo = self.redo.pop().map(|change| self.apply(change));
        self.undo.extend(undo);
    }

    pub fn delete_to_line_start(&mut self) {
        self.delete_to(self.line().start);
    }

    fn delete_to(&mut self, offset: usize) {
        self.replace(self.selection().unwrap_or(offset.min(self.cursor)..offset.max(self.cursor)), "");
    }

    /// The spaces that the cursor's line opens with.
    pub fn indent(&self) -> String {
        self.text()[self.line().start..self.cursor].chars().take_while(|&c| c == ' ').collect()
    }

    fn line(&self) -> Range<usize> {
        let (before, after) = self.text().split_at(self.cursor);
        before.rfind('\n').map_or(0, |at| at + 1)..self.cursor + after.find('\n').unwrap_or(after.len())
    }

    /// The next place where the cursor can stand, or the edge of the next word.
    fn neighbour(&self, forward: bool, by_word: bool) -> usize {
        let (text, (before, after)) = (self.text(), self.text().split_at(self.cursor));
        let (mut graphemes, is_gap) =
            (GraphemeCursor::new(self.cursor, text.len(), true), |c: char| !c.is_alphanumeric());
        match (forward, by_word) {
            (true, true) => {
                text.len() - after.trim_start_matches(is_gap).trim_start_matches(char::is_alphanumeric).len()
            }
            (false, true) => before.trim_end_matches(is_gap).trim_end_matches(char::is_alphanumeric).len(),
            (true, false) => graphemes.next_boundary(text, 0).ok().flatten().unwrap_or(self.cursor),
            (false, false) => graphemes.prev_boundary(text, 0).ok().flatten().unwrap_or(self.cursor),
        }
    }

    fn move_by_rows(&mut self, rows: isize, selects: bool) {
        let column = self.column.unwrap_or_else(|| self.viewer.column_of(self.cursor));
        self.move_to(self.viewer.offset_below(self.cursor, rows, column), selects);
        self.column = Some(column);
    }

    /// The usual keys for moving, selecting, deleting and typing, with those of a shell's prompt.
    pub fn key(&mut self, key: KeyEvent) {
        use KeyCode::*;
        let [control, alt, shift] =
            [KeyModifiers::CONTROL, KeyModifiers::ALT, KeyModifiers::SHIFT].map(|it| key.modifiers.contains(it));
        let (by_word, page) = (control || alt, self.viewer.page());
        match key.code {
            // AltGr arrives as both.
            Char(c) if control == alt => self.insert(c.encode_utf8(&mut [0; 4])),
            Char('b' | 'f') => self.move_to(self.neighbour(key.code == Char('f'), alt), false),
            Char('e') if control => self.move_to(self.line().end, false),
            Char('k') if control => self.delete_to(self.line().end.max(self.neighbour(true, false))),
            Char('w' | 'h') => self.delete_to(self.neighbour(false, key.code == Char('w'))),
            Char('d') => self.delete_to(self.neighbour(true, alt)),
            Backspace | Delete => self.delete_to(self.neighbour(key.code == Delete, by_word)),
            Left | Right => self.move_to(self.neighbour(key.code == Right, by_word), shift),
            Up => self.move_by_rows(-1, shift),
            Down => self.move_by_rows(1, shift),
            PageUp => self.move_by_rows(-page, shift),
            PageDown => self.move_by_rows(page, shift),
            Home => self.move_to(if control { 0 } else { self.line().start }, shift),
            End => self.move_to(if control { usize::MAX } else { self.line().end }, shift),
            _ => {}
        }
    }

    pub fn click(&mut self, at: Position) {
        self.viewer.offset_at(at).into_iter().for_each(|offset| self.move_to(offset, false));
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        self.viewer.selection = self.selection();
        self.viewer.draw(frame, area, "", theme);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;

    use super::*;

    #[test]
    fn a_key_deletes_or_passes_a_whole_character() {
        let mut area = TextArea::new("one e\u{301}👨‍👩‍👧 two", None);
        area.go_to(usize::MAX);
        area.key(KeyEvent::new(KeyCode::Left, KeyModifiers::CONTROL));
        [KeyCode::Left, KeyCode::Backspace, KeyCode::Left, KeyCode::Char('x')]
            .into_iter()
            .for_each(|code| area.key(code.into()));
        assert_eq!(area.text(), "one xe\u{301} two");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_keys_can_be_undone_and_redone(
            text in "[ab 潮é\u{301}\t\r\n`]{0,60}",
            keys in prop::collection::vec((0_usize..14, 0_u8..8), 0..40),
            width in 1_u16..20,
        ) {
            use KeyCode::*;
            let codes = [Left, Right, Up, Down, PageUp, PageDown, Home, End, Backspace, Delete, Char('潮'), Char('\n'), Char('k'), Char('w')];
            let (mut area, theme) = (TextArea::new(&text, None), Theme::choose(Some("terminal")).unwrap());
            let mut terminal = Terminal::new(TestBackend::new(width, 4)).unwrap();
            for (code, modifiers) in keys {
                area.key(KeyEvent::new(codes[code], KeyModifiers::from_bits_truncate(modifiers)));
                terminal.draw(|frame| area.draw(frame, frame.area(), &theme)).unwrap();
                prop_assert_eq!(area.viewer.document.line_count(), area.text().split('\n').count());
            }
            let typed = area.text().to_owned();
            (0..40).for_each(|_| area.undo());
            prop_assert_eq!(area.text(), text);
            (0..40).for_each(|_| area.redo());
            prop_assert_eq!(area.text(), typed);
        }
    }
}
