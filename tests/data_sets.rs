//! Inputs from files: `@FILE`, CSV, and long texts on the start screen.

use crate::support::keys::*;
use crate::support::*;

fn echoing() -> Sandbox {
    Sandbox::with("input = { note = '', due_days = 1, urgent = false }\nagents.a.prompt = '{{ input | tojson }}'")
}

fn asked_by(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let before = sandbox.asked().len();
    sandbox.run(&format!("eval p.toml --inputs {file} --jobs 1")).exits(0);
    sandbox.asked()[before..].to_vec()
}

#[test]
fn a_table_is_read_as_spreadsheets_save_it() {
    let sandbox = echoing();
    let wanted =
        [r#"{"note":"a, b; \"c\"\nd","due_days":3,"urgent":true}"#, r#"{"note":"007","due_days":1,"urgent":false}"#];
    for text in [
        "note,due_days,urgent\n\"a, b; \"\"c\"\"\nd\",3,true\n007,,",
        "\u{feff}Note;Due days;Urgent;\r\n\"a, b; \"\"c\"\"\r\nd\";3;TRUE;\r\n;;;\r\n007;;FALSE;\r\n",
        "Tickets of May\n\nid\turgent\tnote\tdue_days\n1\ttrue\t\"a, b; \"\"c\"\"\nd\"\t3\n2\t\t007\t\n",
    ] {
        sandbox.write("rows.csv", text);
        assert_eq!(asked_by(&sandbox, "rows.csv"), wanted, "{text}");
    }
}

#[test]
fn a_table_with_a_mistake_is_refused_before_any_call() {
    let sandbox = echoing();
    for (text, words) in [
        ("note,due_dais\nx,2", "rows.csv:1: p has no input `due_dais`"),
        ("note,due_days\nx,2\n\ny,soon", "rows.csv:4: the input `due_days` must be a number"),
        ("note\nx\n\"open\ny", "rows.csv:3: a quote is not closed"),
        ("note,due_days\nx, y,2", "rows.csv:2: this row has 3 cells"),
        ("note;due_days\rx;1.500", "rows.csv:2: in `due_days`, the point of `1.500` may group thousands"),
        ("note,note\nx,y", "two columns are named `note`"),
        ("x,2\ny,3", "has no header"),
        ("note\n", "has no rows"),
    ] {
        sandbox.write("rows.csv", text);
        sandbox.run("eval p.toml --inputs rows.csv").exits(2).reports(words);
    }
    assert!(sandbox.asked().is_empty());
}

#[test]
fn a_row_names_a_file_as_the_command_line_does_but_no_hidden_one() {
    let sandbox = Sandbox::with("input.note = ''\nagents.a.prompt = '{{ input.note }}'");
    sandbox.write("here.txt", "From here.\n");
    sandbox.write("set/beside.txt", "From beside.\n");
    sandbox.write("set/rows.csv", "note\n@here.txt\n@beside.txt\n@@sam");
    assert_eq!(asked_by(&sandbox, "set/rows.csv"), ["From here.", "From beside.", "@sam"]);
    sandbox.write("rows.jsonl", r#"{"note": "@here.txt"}"#);
    assert_eq!(asked_by(&sandbox, "rows.jsonl"), ["From here."]);
    sandbox.write(".env", "KEY=1");
    sandbox.write("rows.jsonl", r#"{"note": "@.env"}"#);
    sandbox.run("eval p.toml --inputs rows.jsonl").exits(2).reports("rows.jsonl:1: .env is hidden");
}

#[cfg(unix)]
#[test]
fn the_start_screen_takes_a_file_a_pasted_text_and_one_from_the_editor() {
    let mut sandbox =
        Sandbox::with("input = { a = 'x', b = 'x', c = 'x' }\nagents.one.prompt = '{{ input | tojson }}'");
    sandbox.write("a.txt", "From a file.\n");
    sandbox.write("c.txt", "Written\n\toutside.\n");
    sandbox.set("EDITOR", "cp c.txt");
    let mut pty = sandbox.open("");
    pty.sees("p.toml").press("j\t\t").press(CLEAR).press("@a.txt\t").paste("@sam wrote:\r\rHello").sees("[3 lines]");
    pty.press("\t\x0f")
        .sees("[2 lines]")
        .press("\tmonday")
        .press(ENTER)
        .sees("READY")
        .press("c")
        .sees("FINISHED")
        .press("q")
        .exits();
    assert_eq!(sandbox.asked(), [r#"{"a":"From a file.","b":"@sam wrote:\n\nHello","c":"Written\n\toutside."}"#]);
    assert_eq!(sandbox.show("monday")["name"], "monday");
}
