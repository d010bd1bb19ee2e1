//! Scrolling text of any size. Only the rows on screen are wrapped, highlighted and drawn.

mod document;
mod highlight;
mod text_area;
mod viewer;

pub use document::Document;
pub use highlight::{Language, highlight};
pub use text_area::TextArea;
pub use viewer::Viewer;
