//! `baton test` on 2,000 fixtures of ten handoffs, beside the build that `BENCH_BASELINE` names.

use std::process::{Command, Stdio};

use crate::pingpong::{flat, model, on_baton};
use crate::timing::{environment, folder, ms, quantile, time_of};

const FIXTURES: usize = 2000;

pub fn measure() {
    let url = model(flat);
    let programs = Vec::from_iter([crate::BATON.to_owned()].into_iter().chain(std::env::var("BENCH_BASELINE")));
    // Each tests what it has saved itself.
    let suite = |program: &String| {
        let home = folder();
        let command = |words: Vec<&std::ffi::OsStr>| {
            let mut command = Command::new(program);
            command.current_dir(home.path()).env_clear().envs(environment(home.path(), &url));
            command.args(words).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        time_of(&mut command(on_baton(home.path(), &url, 10, &[]).get_args().collect()));
        time_of(&mut command(["save", "log", "sessions/0.json"].map(AsRef::as_ref).into()));
        let file = |number: usize| home.path().join(format!("sessions/{number}.json"));
        (1..FIXTURES).for_each(|number| _ = std::fs::copy(file(0), file(number)).unwrap());
        (command(vec!["test".as_ref()]), Vec::new(), home)
    };
    let mut suites = Vec::from_iter(programs.iter().map(suite));
    for _ in 0..5 {
        suites.iter_mut().for_each(|(test, times, _)| times.push(time_of(test)));
    }
    let times = Vec::from_iter(suites.iter().map(|(_, times, _)| ms(quantile(times, 0.5))));
    println!("{FIXTURES} fixtures: {:.0} ms", times[0]);
    if let Some(baseline) = times.get(1) {
        println!("the baseline: {baseline:.0} ms, so {:.2}× (target: at most 0.33× of 0.1.0)", times[0] / baseline);
    }
}
