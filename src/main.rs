//! Baton: a terminal workbench for stepping through multi-agent LLM runs.
//!
//! A module imports only from those below it: cli, sample, tui, listen, proxy, runner, ops, export, import, engine, findings,
//! capture, provider, mcp, store, inspect, session, pipeline, handoff, expr, config, protocol, base.

mod base;
mod capture;
mod cli;
mod config;
mod engine;
mod export;
mod expr;
mod findings;
mod handoff;
mod import;
mod inspect;
mod listen;
mod mcp;
mod ops;
mod pipeline;
mod protocol;
mod provider;
mod proxy;
mod runner;
mod sample;
mod session;
mod store;
mod tui;

fn main() -> std::process::ExitCode {
    cli::main()
}
