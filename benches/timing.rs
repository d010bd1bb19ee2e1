//! What every benchmark measures with, and a home of its own for each run.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

/// The sample below which this share of them lie.
pub fn quantile(samples: &[Duration], share: f64) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted[((sorted.len() as f64 * share).ceil() as usize).clamp(1, sorted.len()) - 1]
}

pub fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// A number from the `status` file that Linux keeps in the folder of a process or thread.
pub fn status_figure(folder: impl AsRef<Path>, name: &str) -> Option<u64> {
    let status = std::fs::read_to_string(folder.as_ref().join("status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse().ok())
}

/// On the disk that holds the build, since a temporary folder may be in memory, where a sync is free.
pub fn folder() -> tempfile::TempDir {
    tempfile::TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

pub fn environment(home: &Path, base_url: &str) -> [(&'static str, String); 4] {
    let home = home.display().to_string();
    [
        ("HOME", home),
        ("OPENAI_BASE_URL", base_url.into()),
        ("OPENAI_API_KEY", "unused".into()),
        ("TERM", "xterm-256color".into()),
    ]
}

pub fn baton(home: &Path, base_url: &str) -> Command {
    let mut command = Command::new(crate::BATON);
    command.current_dir(home).env_clear().envs(environment(home, base_url));
    command
}

/// In MiB. It needs a run of its own, since watching it takes time.
pub fn peak_memory(command: &mut Command) -> f64 {
    let (mut child, mut peak) = (command.spawn().unwrap(), 0);
    while let Some(kib) = status_figure(format!("/proc/{}", child.id()), "VmHWM") {
        peak = kib;
        std::thread::sleep(Duration::from_micros(200));
    }
    assert!(child.wait().unwrap().success());
    peak as f64 / 1024.0
}

pub fn time_of(command: &mut Command) -> Duration {
    let started = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    started.elapsed()
}
