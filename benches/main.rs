//! Measures the built binary. `cargo bench` runs all, and `cargo bench -- NAME` those whose names hold NAME.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod conversations;
mod fixtures;
mod handoffs;
mod imports;
mod listing;
mod model;
mod pingpong;
mod proxy;
mod python;
mod queue;
mod terminal;
mod timing;
mod workbench;

const BATON: &str = env!("CARGO_BIN_EXE_baton");

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let all: [(&str, fn()); 12] = [
        ("peers", handoffs::against_peers),
        ("growth", handoffs::growth),
        ("conversations", conversations::measure),
        ("fixtures", fixtures::measure),
        ("imports", imports::measure),
        ("session", workbench::long_session),
        ("outputs", workbench::large_outputs),
        ("editor", workbench::editor),
        ("streaming", workbench::streaming),
        ("queue", queue::measure),
        ("listing", listing::measure),
        ("proxy", proxy::measure),
    ];
    for (name, measure) in all {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            println!("\n## {name}");
            measure();
        }
    }
}
