//! Drives the built binary: on the command line, in a pty, and against a loopback model server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod breakpoints;
mod cache;
mod contexts;
mod costs;
mod diffs;
mod experiments;
mod failures;
mod fixtures;
mod forks;
mod live;
mod loops;
mod memory;
mod parallel;
mod patterns;
mod pipelines;
mod providers;
mod queue;
mod reloading;
mod replays;
mod review;
mod routes;
mod running;
mod sessions;
mod stores;
mod streams;
mod support;
#[cfg(unix)]
mod terminal;
mod traces;
mod workbench;
