//! Work on the whole run, such as a trace, which another thread does so that the screen stays alive.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::overlay::Overlay;
use super::overview::Marks;
use crate::base::{Error, Progress, Result, json};
use crate::session::{HandoffId, Run};
use crate::tui::theme::Tone;

/// Shorter work shows no progress.
const UNNOTICED: Duration = Duration::from_millis(80);

pub enum Outcome {
    Overlay(Box<Overlay>),
    /// The next handoff that has what is searched for.
    Found {
        handoff: Option<HandoffId>,
        forward: bool,
    },
    Marks(Marks),
    Notice(String, Tone),
}

pub struct Background {
    /// Such as `Tracing`.
    pub doing: &'static str,
    started: Instant,
    progress: Arc<Progress>,
    result: oneshot::Receiver<Result<Outcome>>,
}

impl Background {
    pub fn start(
        doing: &'static str,
        run: &Run,
        work: impl FnOnce(&Run, &Progress) -> Result<Outcome> + Send + 'static,
    ) -> Result<Self> {
        let (progress, (done, result)) = (Arc::<Progress>::default(), oneshot::channel());
        let (run, shared) = (run.clone(), progress.clone());
        let spawned = json::thread().spawn(move || drop(done.send(work(&run, &shared))));
        spawned.map_err(|error| Error::cannot("start", error))?;
        Ok(Self { doing, started: Instant::now(), progress, result })
    }

    pub async fn finished(&mut self) -> Result<Outcome> {
        (&mut self.result).await.unwrap_or_else(|_| Err(Error::new("the work stopped unexpectedly")))
    }

    /// Gives `false` where it is too late.
    pub fn cancel(&self) -> bool {
        self.progress.cancel()
    }

    /// Waits for a write that has begun.
    pub fn stop(mut self) {
        while !self.cancel() && matches!(self.result.try_recv(), Err(oneshot::error::TryRecvError::Empty)) {
            std::thread::sleep(UNNOTICED);
        }
    }

    pub fn words(&self) -> Option<String> {
        let time = Some(self.started.elapsed()).filter(|time| *time > UNNOTICED)?;
        let steps = self.progress.steps().map(|(done, total)| format!(", {done} of {total} handoffs"));
        Some(format!("{}… {:.1} s{}", self.doing, time.as_secs_f32(), steps.unwrap_or_default()))
    }
}
