//! What the workbench does to the terminal, and what it leaves behind.

use rustix::process::Signal;
use serde_json::json;
use vt100::Color;

use crate::support::keys::*;
use crate::support::*;

fn at_first_handoff(sandbox: &Sandbox, flags: &str) -> Pty {
    let mut pty = sandbox.open(&format!("step p.toml {flags}"));
    pty.sees("READY").press(" ").sees("h1 scout→scribe").sees("? help");
    pty
}

#[test]
fn a_signal_restores_the_terminal_and_keeps_what_was_being_typed() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let sandbox = Sandbox::new(&[THIN]);
        at_first_handoff(&sandbox, "--session s.jsonl")
            .press("e")
            .retype("half a thought")
            .sees("half a thought")
            .signal(signal)
            .exits();
        sandbox.open("open s.jsonl").sees("REJECTED").press("e").sees("half a thought");
    }
}

#[test]
fn ctrl_z_gives_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let mut sandbox = Sandbox::new(&[GOOD]);
    sandbox.set("PS1", "prompt> ");
    let mut pty = sandbox.spawn("sh", "-i", 100, 30);
    pty.sees("prompt>").press(&format!("'{BATON}' step p.toml\r")).sees("READY").press("\x1a").sees("Stopped");
    assert!(!pty.screen().alternate_screen() && pty.screen().mouse_protocol_mode() == vt100::MouseProtocolMode::None);
    pty.press("fg\r")
        .sees("READY")
        .press(" ")
        .sees("PASSED h1")
        .press("q")
        .sees("To come back")
        .press("exit\r")
        .exits();
}

#[test]
fn an_outside_editor_gets_the_keyboard_and_its_text_is_kept() {
    let mut sandbox = Sandbox::new(&[THIN]);
    sandbox.write(
        "my editor.sh",
        "grep -q moon \"$1\" && echo editor ready && read line && printf '%s\\r\\n' \"$line\" > \"$1\"",
    );
    sandbox.set("EDITOR", "sh 'my editor.sh'");
    let mut pty = at_first_handoff(&sandbox, "--session s.jsonl");
    assert!(pty.press("E").sees("editor ready").is_restored());
    pty.press("{\"facts\": [\"moon\", \"outside\"]}\r").sees("PASSED h2");
    assert_eq!(sandbox.show("s.jsonl")["handoffs"][1]["payload"], json!({"facts": ["moon", "outside"]}));

    pty.press("E")
        .until("the editor", Pty::is_restored)
        .press("{\"broken\r")
        .sees("Not kept, because it is not JSON")
        .sees("{\"broken");
    assert_eq!(story(&sandbox.show("s.jsonl")).len(), 2);
}

#[test]
fn an_editor_that_fails_changes_nothing() {
    for (editor, expected) in [
        ("no-such-editor", "Cannot run the editor `no-such-editor`"),
        ("false", "nothing is kept"),
        ("true", "Nothing was changed"),
    ] {
        let mut sandbox = Sandbox::new(&[THIN]);
        sandbox.set("VISUAL", editor);
        at_first_handoff(&sandbox, "").press("E").sees(expected).sees("REJECTED h1").press("q").exits();
    }
}

#[test]
fn control_characters_are_drawn_as_signs_in_every_pane_and_the_editor() {
    let sandbox =
        Sandbox::new(&["a\x1b]0;owned\x07\tb\rc\u{9b}31m", r#"{"facts": ["\u001b]0;owned\u0007", "\u009b"]}"#]);
    let mut pty = at_first_handoff(&sandbox, "");
    pty.sees("a␛]0;owned␇⇥ b␍c<U+009B>31m")
        .press("e")
        .sees("a\\u001b]0;owned\\u0007")
        .press(ESC)
        .no_longer_sees("editing");
    pty.press("r").press(ENTER).sees("PASSED h2").press("p").sees("␛]0;owned␇, <U+009B>").press("qq").exits();
    assert!(!pty.wrote("\x1b]0;") && !pty.wrote("\u{9b}") && !pty.wrote("\x07"));
}

#[test]
fn themes_paint_the_screen_and_no_color_paints_nothing() {
    let mut sandbox = Sandbox::new(&[THIN; 4]);
    let background =
        |sandbox: &Sandbox, flags: &str| at_first_handoff(sandbox, flags).screen().cell(20, 5).unwrap().bgcolor();
    assert_eq!(background(&sandbox, ""), Color::Default);
    sandbox.write("home/config/baton/config.toml", "theme = \"mine\"");
    sandbox
        .write("home/config/baton/themes/mine.toml", "\u{feff}extends = \"dark\"\r\ntext = \"white on #010203\"\r\n");
    assert_eq!(background(&sandbox, ""), Color::Rgb(1, 2, 3));
    assert_eq!(background(&sandbox, "--theme light"), Color::Rgb(0xfb, 0xfa, 0xf7));

    sandbox.run("--theme drak").exits(2).reports("Did you mean `dark`?");
    sandbox.change("home/config/baton/themes/mine.toml", "white", "whte");
    sandbox.run("").exits(2).reports("mine.toml:2: unknown colour or style `whte`");

    sandbox.set("NO_COLOR", "1");
    let mut pty = at_first_handoff(&sandbox, "--theme dark");
    let screen = pty.sees("REJECTED h1").sees("✗ enough facts").sees("┏ 0 Run").screen();
    let mut cells = (0..40).flat_map(|row| (0..140).map(move |column| screen.cell(row, column).unwrap()));
    assert!(cells.all(|cell| cell.fgcolor() == Color::Default && cell.bgcolor() == Color::Default));
}

#[test]
fn every_screen_survives_any_size() {
    let sandbox = Sandbox::new(&[]);
    let mut pty = sandbox.open("");
    // Each screen is opened by its keys, and recognised by its text.
    for (keys, text) in
        [("", "Pipelines"), ("\r ", "REJECTED h1"), ("?", "Running"), ("?m", "Mark h1"), ("\x03e\t", "editing")]
    {
        pty.sees("baton").press(keys).sees(text);
        for (cols, rows) in [(1, 1), (2, 2), (3, 5), (7, 3), (20, 6), (59, 30), (61, 15), (200, 60), (140, 40)] {
            pty.bytes.clear();
            pty.resize(cols, rows).until("a repaint", |pty| pty.wrote("\x1b[?25l"));
        }
        pty.sees(text);
    }
    pty.press("\x03q").exits();
}

#[test]
fn leaving_the_outside_editor_without_saving_does_not_keep_a_draft_as_an_edit() {
    let mut sandbox = Sandbox::new(&[THIN]);
    sandbox.set("EDITOR", "true");
    at_first_handoff(&sandbox, "--session s.jsonl")
        .press("e")
        .retype(GOOD)
        .press("\x03E")
        .sees("Nothing was changed there")
        .sees("spin");
    assert_eq!(story(&sandbox.show("s.jsonl")), ["h1 scout call fail -"]);
}

#[test]
fn bash_completes_a_command_and_a_flag() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("rc", format!("{}\nPS1='ready '", sandbox.run("completions bash").exits(0).out));
    let mut pty = sandbox.spawn("bash", "--noprofile --rcfile rc", 80, 24);
    pty.sees("ready").press("baton resu\t--rel\t").sees("baton resume --reload");
    pty.press("\x15baton step superv\t--theme l\t").sees("baton step supervisor --theme light");
    pty.press("\x15baton step p.t\t").sees("baton step p.toml");
}

#[test]
fn closing_the_terminal_ends_baton_and_keeps_what_was_being_typed() {
    let sandbox = Sandbox::new(&[THIN]);
    let mut pty = at_first_handoff(&sandbox, "--session s.jsonl");
    // The test's terminal types a line feed and Ctrl-D as it closes, and the empty lines take those.
    pty.press("e").retype("half a thought\n\n\n").sees("half a thought");
    pty.hang_up();
    sandbox.open("open s.jsonl").sees("REJECTED").press("e").sees("half a thought");
}
