//! How far long work has got, for another thread that shows it and may cancel it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Error, Result};

#[derive(Default)]
pub struct Progress(Mutex<State>);

#[derive(Default)]
struct State {
    /// So many steps of so many.
    steps: Option<(usize, usize)>,
    is_cancelled: bool,
    is_committed: bool,
}

impl Progress {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unless_cancelled(&self) -> Result<MutexGuard<'_, State>> {
        Some(self.state()).filter(|state| !state.is_cancelled).ok_or_else(|| Error::new("cancelled"))
    }

    /// Fails once the work is cancelled.
    pub fn reach(&self, done: usize, total: usize) -> Result<()> {
        self.unless_cancelled().map(|mut state| state.steps = Some((done, total)))
    }

    /// For just before a write. From here on, the work cannot be cancelled.
    pub fn commit(&self) -> Result<()> {
        self.unless_cancelled().map(|mut state| state.is_committed = true)
    }

    /// Gives `false` where it is too late.
    pub fn cancel(&self) -> bool {
        let mut state = self.state();
        state.is_cancelled = !state.is_committed;
        state.is_cancelled
    }

    pub fn steps(&self) -> Option<(usize, usize)> {
        self.state().steps
    }
}
