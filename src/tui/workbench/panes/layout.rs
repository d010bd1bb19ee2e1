//! Shares the screen among the panes, by what they hold and which has the focus.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::tui::workbench::row::Pane;

/// Below this, only one pane is shown.
const SMALLEST_GRID: (u16, u16) = (60, 12);
/// With less room than this beside the Run pane, the others stand in one column, since prose needs the width.
const TWO_COLUMNS: u16 = 110;
/// A pane with one row of text in it.
const LOWEST: u16 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Browsing,
    Zoomed,
    Editing,
    /// For the run's output, which has only a payload.
    PayloadAlone,
}

pub struct Need {
    /// The rows that would show all of it, with its frame. With 1, it is folded to its title.
    pub rows: u16,
    /// Its claim on the room, where there is too little.
    pub weight: u16,
}

/// The areas of the panes, in the order of their numbers. A hidden pane's is empty. `side` is the width of the Run
/// pane, and `need` is given that of another.
pub fn areas(body: Rect, side: u16, mode: Mode, focus: Pane, mut need: impl FnMut(Pane, u16) -> Need) -> [Rect; 5] {
    use Pane::*;
    let mut areas = [Rect::default(); 5];
    if body.width < SMALLEST_GRID.0 || body.height < SMALLEST_GRID.1 || mode == Mode::Zoomed {
        areas[focus as usize] = body;
        return areas;
    }
    let run_width = if mode == Mode::Editing && body.width < 140 { 0 } else { side };
    let [run, rest] = Layout::horizontal([Constraint::Length(run_width), Constraint::Fill(1)]).areas(body);
    let columns: &[(&[Pane], u16)] = match (mode, rest.width >= TWO_COLUMNS) {
        (Mode::PayloadAlone, _) => &[(&[Payload], 1)],
        (Mode::Editing, true) => &[(&[Payload], 2), (&[Raw, Checklist], 1)],
        (Mode::Editing, false) => &[(&[Payload, Checklist], 1)],
        (_, true) if matches!(focus, Prompt | Raw) => &[(&[Prompt, Raw], 3), (&[Payload, Checklist], 2)],
        (_, true) => &[(&[Prompt, Raw], 2), (&[Payload, Checklist], 3)],
        (_, false) => &[(&[Prompt, Raw, Payload, Checklist], 1)],
    };
    areas[Run as usize] = run;
    let places = Layout::horizontal(columns.iter().map(|(_, weight)| Constraint::Fill(*weight))).split(rest);
    for ((panes, _), column) in columns.iter().zip(places.iter()) {
        let mut y = column.y;
        let needs = Vec::from_iter(panes.iter().map(|pane| need(*pane, column.width)));
        for (pane, height) in panes.iter().zip(share(column.height, &needs)) {
            areas[*pane as usize] = Rect { y, height, ..*column }.intersection(*column);
            y += height;
        }
    }
    areas
}

/// Deals out the rows one at a time, each to the pane that has the fewest for its weight and still needs more.
fn share(rows: u16, needs: &[Need]) -> Vec<u16> {
    let mut heights = Vec::from_iter(needs.iter().map(|need| need.rows.min(LOWEST)));
    for _ in heights.iter().sum()..rows {
        let hungry = (0..needs.len()).filter(|&index| heights[index] < needs[index].rows);
        let neediest =
            hungry.min_by_key(|&index| u32::from(heights[index] - 1) * 1000 / u32::from(needs[index].weight));
        let heaviest = || (0..needs.len()).max_by_key(|&index| (needs[index].rows > 1, needs[index].weight));
        neediest.or_else(heaviest).into_iter().for_each(|index| heights[index] += 1);
    }
    heights
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_pane_gets_what_it_needs_and_the_long_ones_share_the_rest_by_weight() {
        let needs = |rows: [u16; 4]| {
            Vec::from_iter(rows.into_iter().zip([2, 2, 6, 2]).map(|(rows, weight)| Need { rows, weight }))
        };
        assert_eq!(share(27, &needs([90, 1, 90, 4])), [6, 1, 16, 4]);
        assert_eq!(share(27, &needs([5, 1, 4, 4])), [5, 1, 17, 4]);
    }
}
