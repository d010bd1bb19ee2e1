//! Scrolling text of any size. Only the rows on screen are wrapped, highlighted and drawn.

mod document;
mod highlight;
mod viewer;

pub use document::Document;
pub use highlight::{Language, highlight};
pub use viewer::Viewer;
