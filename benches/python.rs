//! The peers' Python environments.

use std::process::Command;

pub const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers");

/// The program that `variable` names, or else `program` from a new environment below `target` that has `requirements`.
pub fn installed(variable: &str, requirements: &str, program: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| {
        let venv = format!("{}/{program}", env!("CARGO_TARGET_TMPDIR"));
        assert!(Command::new("python3").args(["-m", "venv", &venv]).status().unwrap().success());
        let install = ["-m", "pip", "install", "-q", "-r", &format!("{PEERS}/{requirements}")];
        assert!(Command::new(format!("{venv}/bin/python")).args(install).status().unwrap().success());
        format!("{venv}/bin/{program}")
    })
}
