//! Drives the built binary: on the command line, in a pty, and against a loopback model server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod breakpoints;
mod costs;
mod diffs;
mod experiments;
mod failures;
mod fixtures;
mod forks;
mod live;
mod pipelines;
mod providers;
mod queue;
mod reloading;
mod replays;
mod review;
mod running;
mod sessions;
mod streams;
mod support;
#[cfg(unix)]
mod terminal;
mod traces;
mod workbench;
