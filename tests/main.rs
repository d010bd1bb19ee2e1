//! Drives the built binary: on the command line, in a pty, and against a loopback model server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod costs;
mod failures;
mod fixtures;
mod live;
mod pipelines;
mod providers;
mod review;
mod running;
mod sessions;
mod streams;
mod support;
#[cfg(unix)]
mod terminal;
mod workbench;
