//! Goes through a page as its reader would: saves the files that it shows, and types its commands.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::markdown::{Block, Page, ROOT, Shown};
use super::scenario::{Key, Scenario, Treatment};
use super::server;
use crate::support::{BATON, KEY, Sandbox};

pub fn run(page: &Page, is_live: bool) {
    let scenario = Scenario::of(page.name());
    if is_live && !scenario.commands.iter().any(|it| it.live) {
        return;
    }
    let mut sandbox = prepared(&scenario);
    let (mut treatments, plain, mut fragments) = (scenario.commands.iter().peekable(), Treatment::default(), 0);
    for block in page.blocks() {
        match (block.language, block.file) {
            ("diff", Some(file)) => block.changes().for_each(|[old, new]| sandbox.change(&placed(file), &old, &new)),
            (_, Some(file)) => sandbox.write(&placed(file), format!("{}\n", block.text)),
            ("sh" | "console", None) => {
                for shown in block.commands() {
                    let treatment = treatments.next_if(|it| shown.command.starts_with(&it.starts)).unwrap_or(&plain);
                    if treatment.run_by.is_some() {
                        assert!(!shown.command.contains("baton "), "`{}` can be run here", shown.command);
                    } else if is_live || !treatment.live {
                        enter(&mut sandbox, &shown, treatment);
                    }
                }
            }
            ("toml", None) => {
                fragments += 1;
                sandbox.write("fragment.toml", format!("{}\n", block.text));
                let check =
                    scenario.fragments.as_ref().expect("a TOML block needs a title, or `fragments` to check it");
                script(&sandbox, &format!("N={fragments}\n{check}"));
            }
            _ => has_no_command(&block),
        }
    }
    assert!(treatments.peek().is_none(), "no command starts with {:?}", treatments.next().unwrap().starts);
}

fn has_no_command(block: &Block) {
    let command = block.text.lines().find(|line| line.starts_with("baton ") || line.starts_with("$ "));
    assert!(command.is_none(), "{command:?} belongs in a block of sh or console");
}

fn placed(file: &str) -> String {
    file.replace("~/.config/", "home/.config/")
}

/// The reader's machine. Every provider is the scripted server, and so is the way to any other host.
fn prepared(scenario: &Scenario) -> Sandbox {
    let mut sandbox = Sandbox::new(&[]);
    let (url, bin) = (sandbox.server.url(), sandbox.path("home/bin"));
    std::fs::create_dir_all(&bin).unwrap();
    symlink(BATON, bin.join("baton")).unwrap();
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"]).output();
    symlink(String::from_utf8(python.expect("the manual's apps need python3").stdout).unwrap(), bin.join("python"))
        .unwrap();
    sandbox.env.retain(|(name, _)| !name.starts_with("XDG_"));
    sandbox.set("PATH", &format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
    let values = [
        ("SERVER", &url[..]),
        ("HTTPS_PROXY", &url),
        ("GEMINI_BASE_URL", &url),
        ("CHECKOUT", ROOT),
        ("EDITOR", "true"),
        ("GEMINI_API_KEY", KEY),
    ];
    values.iter().for_each(|(name, value)| sandbox.set(name, value));
    server::follow(&sandbox.server, scenario);
    scenario.files.iter().for_each(|(file, text)| sandbox.write(&placed(file), text));
    script(&sandbox, &scenario.setup);
    sandbox
}

/// Gives its exit status, and its output and errors together.
fn bash(sandbox: &Sandbox, text: &str) -> (Option<i32>, String) {
    let mut command = Command::new("bash");
    command.args(["-e", "-o", "pipefail", "-c", &format!("exec 2>&1\n{text}")]);
    let ran = command.current_dir(sandbox.path("")).env_clear().envs(sandbox.env.clone()).output().unwrap();
    (ran.status.code(), String::from_utf8_lossy(&ran.stdout).into_owned())
}

fn script(sandbox: &Sandbox, text: &str) {
    let (exit, printed) = bash(sandbox, text);
    assert_eq!(exit, Some(0), "\n{text}\n{printed}");
}

fn opens_the_workbench(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let Some(start) = words.iter().position(|word| word == "baton") else { return false };
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    match words.get(start + 1).map(String::as_str) {
        _ if has("--help") => false,
        None | Some("step" | "open" | "--theme") => true,
        Some("proxy" | "listen") => !has("--headless") && (!has("--replay") || has("--from")),
        Some("review") => {
            !["list", "approve", "unstick", "retry", "answer", "deny", "abort", "comment"].into_iter().any(has)
        }
        Some(_) => false,
    }
}

fn enter(sandbox: &mut Sandbox, shown: &Shown, treatment: &Treatment) {
    let command = treatment.replace.iter().fold(shown.command.clone(), |text, (old, new)| text.replace(old, new));
    script(sandbox, &treatment.before);
    if let Some((name, _)) = command.strip_prefix("export ").and_then(|rest| rest.split_once('=')) {
        let (_, value) = bash(sandbox, &format!("{command}\nprintf %s \"${name}\""));
        sandbox.set(name, &value);
    } else if opens_the_workbench(&command) || !treatment.keys.is_empty() {
        assert!(shown.output.is_empty(), "`{command}` runs in a terminal, where `see` checks what it shows");
        in_a_terminal(sandbox, &command, &treatment.keys);
    } else {
        let (exit, printed) = bash(sandbox, &command);
        assert_eq!(exit, Some(treatment.exit), "\n$ {command}\n{printed}");
        has_lines(&printed, &shown.output, &command);
    }
    script(sandbox, &treatment.after);
}

fn in_a_terminal(sandbox: &Sandbox, command: &str, keys: &[Key]) {
    let mut pty = sandbox.spawn("bash", &format!("-c {}", shlex::try_quote(command).unwrap()), 100, 30);
    let is_workbench = opens_the_workbench(command);
    if is_workbench {
        pty.until(command, |pty| pty.screen().alternate_screen() && pty.screen().contents().contains("baton"));
    }
    for key in keys {
        match key {
            Key::Press(keys) => pty.press(keys),
            Key::Paste(text) => pty.paste(text),
            Key::See(text) => pty.sees(text),
            Key::Gone(text) => pty.no_longer_sees(text),
        };
    }
    if is_workbench && pty.screen().alternate_screen() {
        pty.press("q");
    }
    pty.exits();
}

/// The lines must come in this order. `…` stands for any text, and the width of a space does not count.
fn has_lines(printed: &str, lines: &[&str], command: &str) {
    let squeezed = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let all = squeezed(printed);
    let mut rest = all.as_str();
    for piece in lines.iter().flat_map(|line| line.split('…')).map(squeezed) {
        let found = rest.split_once(&piece);
        rest = found.unwrap_or_else(|| panic!("the page shows {piece:?}, but:\n$ {command}\n{printed}")).1;
    }
}
