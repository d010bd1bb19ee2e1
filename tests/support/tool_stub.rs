//! A scripted MCP server on standard input and output. It notes each call in `calls.log`, and its id in `pids.log`.
#![allow(clippy::unwrap_used)]

mod tool_protocol;

use std::fs::{self, File};
use std::io::{self, Write};
use std::process::{self, Command};
use std::{env, thread};

use serde_json::Value;

fn note(file: &str, line: &str) {
    File::options().create(true).append(true).open(file).unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn call(name: &str, arguments: &Value) -> String {
    note("calls.log", &format!("{name} {arguments}"));
    let count = fs::read_to_string("calls.log").unwrap().lines().count();
    match name {
        "hang" | "die" if fs::exists("mended").unwrap() => {}
        "hang" => loop {
            thread::park();
        },
        "die" => {
            eprintln!("Error: out of cheese, with {}\n    at main", env::var("API_TOKEN").unwrap_or_default());
            process::exit(7);
        }
        "flood" | "chatter" => loop {
            let end = if name == "flood" { "" } else { "\n" };
            write!(io::stdout(), "{}{end}", "x".repeat(1 << 16)).unwrap_or_else(|_| process::exit(0));
        },
        "env" => return env::vars().map(|(name, value)| format!("{name}={value}\n")).collect(),
        "spawn" => drop(thread::spawn(|| Command::new(env::current_exe().unwrap()).arg("linger").status())),
        _ => {}
    }
    format!("{name} #{count} of {arguments}")
}

fn main() {
    note("pids.log", &process::id().to_string());
    eprintln!("\x1b[31mstarting");
    if env::args().nth(1).is_none() {
        println!("A banner, which is not JSON");
        for line in io::stdin().lines().map_while(Result::ok) {
            let reply = tool_protocol::answer(&serde_json::from_str(&line).unwrap(), call);
            reply.iter().for_each(|reply| println!("{reply}"));
        }
    }
    // It does not end with its input, so only a signal ends it.
    loop {
        thread::park();
    }
}
