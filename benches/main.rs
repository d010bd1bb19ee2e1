//! Measures the built binary. `cargo bench` runs all, and `cargo bench -- NAME` those whose names hold NAME.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod model;
mod proxy;
mod timing;

const BATON: &str = env!("CARGO_BIN_EXE_baton");

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let all: [(&str, fn()); 1] = [("proxy", proxy::measure)];
    for (name, measure) in all {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            println!("\n## {name}");
            measure();
        }
    }
}
