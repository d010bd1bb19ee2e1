//! Drives a branch of an app's run or an import without the app, by sending its recorded requests again.

mod fork;
mod replay;
mod resender;
mod send;
mod sides;
mod target;

pub use fork::{Again, call_for, with_changes};
pub use replay::{ReplayWithoutTheApp, test};
pub use resender::{Asking, Resender, run_of};
pub use sides::{Arm, sides};
pub use target::Target;
