//! A file that Baton writes keeps its mode and its links, and no write to it is lost.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use crate::support::*;

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    fs::metadata(sandbox.path(name)).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_memory_file_is_private_until_its_owner_says_otherwise() {
    let sandbox = Sandbox::with("agents.a = { emit = '1', appends.all = 'payload' }");
    symlink("kept/m.json", sandbox.path("m.json")).unwrap();
    sandbox.run("run p.toml --memory m.json").exits(0);
    assert_eq!(mode(&sandbox, "kept/m.json"), 0o600);
    fs::set_permissions(sandbox.path("m.json"), Permissions::from_mode(0o660)).unwrap();
    sandbox.run("run p.toml --memory m.json").exits(0);
    assert_eq!((mode(&sandbox, "kept/m.json"), sandbox.path("m.json").is_symlink()), (0o660, true));
}

#[test]
fn a_linked_fixture_is_rewritten_where_it_is() {
    let sandbox = Sandbox::finished(&[GOOD, "text"]);
    sandbox.run("save s.jsonl deep/down/f.json").exits(0);
    fs::set_permissions(sandbox.path("deep/down/f.json"), Permissions::from_mode(0o600)).unwrap();
    symlink("deep/down/f.json", sandbox.path("link.json")).unwrap();
    sandbox.change("p.toml", "Write this up", "Write it down");
    for (line, stored) in
        [("test link.json --update", "Write it down"), ("save s.jsonl link.json --force", "Write this up")]
    {
        sandbox.run(line).exits(0);
        assert_eq!((mode(&sandbox, "deep/down/f.json"), sandbox.path("link.json").is_symlink()), (0o600, true));
        let fixture = sandbox.read("deep/down/f.json");
        assert!(fixture.contains(stored) && fixture.contains("\"../../p.toml\""), "{line}");
    }
}

#[test]
fn of_several_saves_to_one_new_path_only_one_succeeds() {
    let sandbox = Sandbox::finished(&[GOOD, &"A long text. ".repeat(20_000)]);
    sandbox.write("empty.json", "");
    for name in ["new.json", "empty.json"] {
        let save = |n| {
            let mut command = sandbox.command(&format!("save s.jsonl {name} --expect 'h1={n} > 0'"));
            command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
        };
        let ended = Vec::from_iter((1..=6).map(save)).into_iter().map(|child| child.wait_with_output().unwrap());
        let (saved, refused): (Vec<_>, Vec<_>) = (1..).zip(ended).partition(|(_, ended)| ended.status.success());
        assert!(saved.len() == 1 && sandbox.read(name).contains(&format!("{} > 0", saved[0].0)));
        assert!(refused.iter().all(|(_, ended)| String::from_utf8_lossy(&ended.stderr).contains("already exists")));
    }
}
