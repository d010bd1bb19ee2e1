//! The ping-pong job on Baton and on its peers, in interleaved rounds against one model server.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::pingpong::{flat, model, on_baton};
use crate::python::{PEERS, installed};
use crate::timing::{environment, folder, ms, peak_memory, quantile, time_of};

const ROUNDS: usize = 9;
const STEPS: u32 = 1000;
const JOBS: [(&str, Option<&str>); 4] = [
    ("Baton", None),
    ("floor", Some("floor.py")),
    ("LangGraph", Some("langgraph_pingpong.py")),
    ("Agents SDK", Some("agents_sdk_pingpong.py")),
];

struct Bench {
    python: String,
    base_url: String,
}

impl Bench {
    fn command(&self, script: Option<&str>, home: &Path, handoffs: u32) -> Command {
        let Some(script) = script else { return on_baton(home, &self.base_url, handoffs, &[]) };
        let mut command = Command::new(&self.python);
        command.current_dir(home).env_clear().envs(environment(home, &self.base_url));
        command.args(["-B", &format!("{PEERS}/{script}"), &handoffs.to_string(), &self.base_url, "log"]);
        command
    }

    /// The time of the whole process, and the size of its log.
    fn time(&self, script: Option<&str>, handoffs: u32) -> (Duration, u64) {
        let home = folder();
        (time_of(&mut self.command(script, home.path(), handoffs)), home.path().join("log").metadata().unwrap().len())
    }

    fn peak_memory(&self, script: Option<&str>) -> f64 {
        peak_memory(&mut self.command(script, folder().path(), STEPS))
    }

    /// Prints and gives a row for each job: ms a handoff, ms for a run of two, and peak MiB.
    fn compare<const N: usize>(&self, jobs: [(&str, Option<&str>); N]) -> [[f64; 3]; N] {
        let mut samples = jobs.map(|_| (Vec::new(), Vec::new()));
        for _ in 0..ROUNDS {
            for ((_, script), (each, whole)) in jobs.iter().zip(&mut samples) {
                let [short, long] = [2, STEPS].map(|handoffs| self.time(*script, handoffs).0);
                each.push(long.saturating_sub(short) / (STEPS - 2));
                whole.push(short);
            }
        }
        println!("{:<11}{:>16}{:>16}{:>14}", "", "ms a handoff", "ms for two", "peak MiB");
        std::array::from_fn(|job| {
            let ((name, script), (each, whole)) = (jobs[job], &samples[job]);
            let row = [ms(quantile(each, 0.5)), ms(quantile(whole, 0.5)), self.peak_memory(script)];
            println!("{name:<11}{:>16.3}{:>16.1}{:>14.1}", row[0], row[1], row[2]);
            row
        })
    }
}

/// The peers' own model server, in Python. It ends when this is dropped.
struct PythonModel(Child);

impl PythonModel {
    fn start(python: &str) -> (Self, String) {
        let mut command = Command::new(python);
        let mut child = command.args(["-B", &format!("{PEERS}/mock_model.py")]).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (Self(child), format!("http://127.0.0.1:{port}/v1"))
    }
}

impl Drop for PythonModel {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn against_peers() {
    let python = installed("BENCH_PYTHON", "requirements.txt", "python");
    let (_server, base_url) = PythonModel::start(&python);
    let [baton, floor, langgraph, _] = Bench { python: python.clone(), base_url }.compare(JOBS);
    println!("a handoff     {:.2}× the floor (target: at most 0.9×)", baton[0] / floor[0]);
    println!("two handoffs  1/{:.0} of LangGraph (target: at most 1/300)", langgraph[1] / baton[1]);
    println!("peak memory   1/{:.1} of LangGraph (target: at most 1/5)", langgraph[2] / baton[2]);

    println!("\nAgainst a server in Rust, which answers before a sync can end:");
    let [baton, floor] = Bench { python, base_url: model(flat) }.compare([JOBS[0], JOBS[1]]);
    println!("a handoff     {:.2}× the floor", baton[0] / floor[0]);
}

pub fn growth() {
    let bench = Bench { python: String::new(), base_url: model(flat) };
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| [STEPS, STEPS * 10].map(|handoffs| bench.time(None, handoffs))));
    let [(short, small), (long, large)] = [0, 1].map(|size| {
        let times = Vec::from_iter(rounds.iter().map(|round| round[size].0));
        (ms(quantile(&times, 0.5)), rounds[0][size].1 as f64 / 1e6)
    });
    println!("time  {:.2}× (target: at most 11×). {short:.0} → {long:.0} ms", long / short);
    println!("file  {:.2}× (target: at most 11×). {small:.1} → {large:.1} MB", large / small);
}
