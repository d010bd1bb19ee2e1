//! Goes on with many stored runs, a few at a time.

use std::pin::pin;

use futures_util::{FutureExt, Stream, StreamExt};

use super::Runner;
use crate::base::Result;
use crate::ops::Pace;
use crate::session::{Status, Totals};

/// How many runs go on at once, unless the user says.
pub const JOBS: usize = 4;

impl Runner {
    /// Finds what a stored run may have outlived, or this user may lack: a model, a key, a tool server or the store.
    pub fn require_ready(&self) -> Result<()> {
        self.preflight()?;
        if self.run().status() != Status::Finished {
            self.require_store(self.run().branch().id)?;
        }
        Ok(())
    }

    /// Gives what the new calls came to.
    async fn go_on(mut self, cancel: impl Future<Output = ()>) -> Result<Totals> {
        self.require_ready()?;
        self.listen();
        let first = self.run().next_call_id();
        self.advance(Pace::Continue, cancel).await?;
        Ok(Totals::of(self.run().calls.range(first..).map(|(_, call)| &**call)))
    }
}

/// Tells `report` of each run once it has stopped and its session is free again. A run that cannot be opened or go on
/// keeps no other from it. After `cancel`, those under way pause, and no more begin.
pub async fn resume_all<T>(
    runs: impl Stream<Item = T>,
    jobs: usize,
    open: impl Fn(&T) -> Result<Runner>,
    mut report: impl FnMut(T, Result<Totals>),
    cancel: impl Future<Output = ()>,
) {
    let cancel = cancel.shared();
    let resume = async |run: T| {
        let result = async { open(&run)?.go_on(cancel.clone()).await }.await;
        (run, result)
    };
    let mut running = pin!(runs.take_until(cancel.clone()).map(resume).buffer_unordered(jobs));
    while let Some((run, result)) = running.next().await {
        report(run, result);
    }
}
