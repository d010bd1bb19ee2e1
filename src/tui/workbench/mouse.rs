//! Clicks and the wheel.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::tree::Row;
use super::{Pane, Workbench};
use crate::base::Result;
use crate::tui::keys::Command;

const WHEEL_ROWS: i16 = 3;

impl Workbench {
    pub(super) fn mouse(&mut self, mouse: MouseEvent) -> Result<()> {
        let at = Position::new(mouse.column, mouse.row);
        let Some((pane, _)) = Pane::ALL.into_iter().zip(self.areas).find(|(_, area)| area.contains(at)) else {
            return Ok(());
        };
        let wheel = match mouse.kind {
            MouseEventKind::ScrollDown => WHEEL_ROWS,
            MouseEventKind::ScrollUp => -WHEEL_ROWS,
            MouseEventKind::Down(MouseButton::Left) if self.overlay.is_none() => return self.click(pane, at),
            _ => return Ok(()),
        };
        match (&mut self.editor, self.panes.get(pane).filter(|_| self.overlay.is_none())) {
            (Some(editor), _) if pane == Pane::Payload => editor.scroll(wheel),
            (_, Some(content)) => content.viewer.scroll(wheel.into()),
            (Some(_), None) => {}
            (None, None) => self.move_in(pane, if self.overlay.is_some() { wheel } else { wheel.signum() }.into()),
        }
        Ok(())
    }

    fn click(&mut self, pane: Pane, at: Position) -> Result<()> {
        match &mut self.editor {
            Some(editor) => editor.click(at),
            None if pane == Pane::Run => {
                self.tree.click(&self.run, at.y);
                if matches!(self.tree.selected(), Some(Row::Branch(_))) {
                    self.act(Command::Enter)?;
                }
            }
            None => {}
        }
        self.focus = pane;
        let offset = self.panes.checklist.viewer.offset_at(at.y).filter(|_| pane == Pane::Checklist);
        let clicked = self
            .panes
            .checks
            .iter()
            .enumerate()
            .find(|(_, (place, _))| offset.is_some_and(|offset| place.contains(&offset)));
        if let Some((index, (_, field))) = clicked {
            self.panes.check_index = index;
            if field.is_some() {
                self.edit_selected_check()?;
            }
        }
        Ok(())
    }
}
