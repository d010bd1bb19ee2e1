//! Drives the built binary: on the command line, in a pty, and against a loopback model server.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod accepting;
mod approvals;
mod audit;
mod authority;
mod breakpoints;
mod cache;
mod contexts;
mod costs;
mod data_sets;
mod diffs;
#[cfg(unix)]
mod documents;
#[cfg(unix)]
mod editing;
mod experiments;
mod exports;
mod failures;
mod false_passes;
#[cfg(target_os = "linux")]
mod faults;
mod findings;
mod first_steps;
mod fixtures;
mod forks;
mod frozen;
mod hosted;
mod imports;
mod judges;
mod keys;
mod listing;
mod live;
mod long_runs;
mod loops;
mod manual;
mod markdown_memory;
mod memory;
mod parallel;
mod patterns;
mod pipelines;
mod probes;
#[cfg(unix)]
mod prompt_files;
mod providers;
#[cfg(unix)]
mod proxy;
mod queue;
mod receipts;
mod redacting;
mod reloading;
mod replays;
mod results;
mod resuming;
mod review;
#[cfg(unix)]
mod rewriting;
mod routes;
mod running;
#[cfg(unix)]
mod screens;
mod sessions;
#[cfg(unix)]
mod sources;
mod storage;
mod stores;
mod streams;
mod suites;
mod support;
#[cfg(unix)]
mod team;
#[cfg(unix)]
mod terminal;
mod times;
mod tool_reuse;
mod tool_servers;
mod tool_wire;
mod tools;
mod traces;
mod workbench;
mod written_payloads;
