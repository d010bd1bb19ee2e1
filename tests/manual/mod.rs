//! Runs every command that the README and the manual show, page by page, against a scripted model.
//!
//! `tests/manual/pages/PAGE.yaml` has what a page leaves out; see [`scenario::Scenario`]. `BATON_MANUAL_PAGE=TEXT` picks
//! the pages with that in their path.

#![cfg(unix)]

mod commands;
mod markdown;
mod scenario;
mod server;

use std::collections::HashMap;
use std::thread;

use markdown::Page;
use regex::Regex;

use crate::support::Sandbox;

fn run_pages(is_live: bool) {
    let pages = Page::all();
    let failed = thread::scope(|scope| {
        let start = |page| {
            let named = thread::Builder::new().name(Page::name(page).to_owned());
            (page, named.spawn_scoped(scope, move || commands::run(page, is_live)).unwrap())
        };
        let ended = pages.chunks(3).flat_map(|few| Vec::from_iter(few.iter().map(start)));
        Vec::from_iter(ended.filter_map(|(page, thread)| thread.join().is_err().then(|| page.name())))
    });
    assert!(failed.is_empty(), "these pages failed: {failed:?}");
}

#[test]
fn every_command_runs_and_prints_what_is_shown() {
    run_pages(false);
}

#[test]
#[ignore = "needs the programs that the pages name"]
fn live_commands_run_too() {
    run_pages(true);
}

#[test]
fn commands_and_flags_that_a_sentence_names_exist() {
    let (sandbox, mut helps) = (Sandbox::new(&[]), HashMap::new());
    let named = Regex::new(r"`baton ((?:review )?[a-z]+)([^`]*)`").unwrap();
    let flag = Regex::new(r"--[a-z][a-z-]*").unwrap();
    for page in Page::all() {
        for found in named.captures_iter(&page.prose()) {
            let help = helps.entry(found[1].to_owned()).or_insert_with(|| {
                sandbox
                    .run(&format!("{} --help", &found[1]))
                    .exits(0)
                    .prints(&format!("Usage: baton {}", &found[1]))
                    .out
            });
            let own = found[2].split(" -- ").next().unwrap();
            for wanted in flag.find_iter(own).map(|it| it.as_str()) {
                let is_known = flag.find_iter(help).any(|known| known.as_str() == wanted);
                assert!(is_known, "{}: {} has no flag {wanted}", page.name(), &found[0]);
            }
        }
    }
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^)#:]*)(?:#([^)]*))?\)").unwrap();
    let mut broken = Vec::new();
    for page in Page::all() {
        for found in link.captures_iter(&page.prose()) {
            let target = if found[1].is_empty() { page.path.clone() } else { page.path.with_file_name(&found[1]) };
            let has_heading =
                |anchor: regex::Match| Page::read(&target).anchors().iter().any(|it| it == anchor.as_str());
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.name(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
