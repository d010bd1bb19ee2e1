//! `new`, `check`, and what a mistake in a pipeline is met with.

use crate::support::*;

#[test]
fn new_writes_a_pipeline_that_checks_runs_and_tests_offline() {
    let sandbox = Sandbox::new(&[]);
    sandbox.run("new triage").exits(0).prints("triage.toml");
    sandbox.run("check triage.toml").exits(0).prints("triage is valid: researcher → writer");
    sandbox.run("run triage.toml").exits(0).reports("replies are recorded");
    sandbox.run("test").exits(0).prints("sessions/triage.json  PASS");
    sandbox.change("triage.toml", "Your task:", "Do this:");
    sandbox.run("run triage.toml").exits(0).reports("writer: stale reply");
    sandbox.run("new triage").exits(2).reports("already exists");
    assert!(sandbox.read("triage.toml").contains("Do this:"));
}

#[test]
fn each_mistake_has_its_line_and_the_nearest_name() {
    let sandbox = Sandbox::new(&[]);
    for (from, to, line, expected) in [
        ("system =", "sytem =", 8, "unknown key `sytem`. Did you mean `system`?"),
        ("[input]", "[inputs]", 4, "Did you mean `input`?"),
        ("start = \"scout\"", "start = \"scuot\"", 1, "unknown agent `scuot`. Did you mean `scout`?"),
        ("next = \"scribe\"", "next = \"scibe\"", 11, "unknown agent `scibe`. Did you mean `scribe`?"),
        ("contract = \"notes\"", "contract = \"note\"", 10, "unknown contract `note`. Did you mean `notes`?"),
        ("input.topic", "input.topik", 9, "unknown input `input.topik`. Did you mean `topic`?"),
        ("input.topic", "topic", 9, "Did you mean `input.topic`?"),
        ("input.topic", "received.topic", 9, "no agent sends to this one"),
        ("received.facts", "recieved.facts", 16, "unknown variable `recieved`. Did you mean `received`?"),
        ("received.facts", "received.fact", 16, "contract `notes` has no field `fact`. Did you mean `facts`?"),
        ("received.facts", "payload.facts", 16, "is `received`"),
        ("| join", "| joyn", 16, "unknown filter `joyn`. Did you mean `join`?"),
        ("received.facts | join(', ')", "received.facts.upper()", 16, "no methods"),
        ("join(', ') }}", "join(', ' }}", 16, "not valid Jinja"),
        ("payload.facts", "payload.fax", 20, "has no field `fax`"),
        ("| length >= 2", "is seqence", 20, "unknown test `seqence`. Did you mean `sequence`?"),
        ("test = \"payload.facts | length >= 2\"", "use = \"statd\", field = \"facts\"", 20, "Did you mean `stated`?"),
        ("test = \"payload.facts | length >= 2\"", "use = \"stated\", field = \"fcts\"", 20, "Did you mean `facts`?"),
        (
            "test = \"payload.facts | length >= 2\"",
            "use = \"carried\", field = \"facts\"",
            20,
            "`carried` needs `from`",
        ),
        (">= 2\"", ">= 2\", level = \"warning\"", 20, "Did you mean `warn`?"),
        ("name = \"enough facts\"", "name = \"schema\"", 20, "already a check named"),
        ("\"array\"", "\"aray\"", 19, "unknown type `aray`. Did you mean `array`?"),
        ("required =", "requird =", 19, "unknown keyword `requird`. Did you mean `required`?"),
        ("required = [\"facts\"]", "required = [\"fact\"]", 19, "unknown required field `fact`"),
        ("n = {}", "n = { minimum = \"x\" }", 19, "bad schema"),
        ("n = {}", "n = { \"$ref\" = \"file:///schema.json\" }", 19, "must resolve within this schema"),
        ("next = \"scribe\"", "next = \"scribe\"\nretries = -1", 12, "`retries` must be a whole number"),
        ("\"openai/test\"", "\"test\"", 2, "provider/name"),
        ("\"openai/test\"", "\"opnai/test\"", 2, "Did you mean `openai`?"),
        ("{{ input.topic }}", "{input.topic}", 9, "Write {{ input.topic }}."),
        ("payload.facts", "facts", 20, "Did you mean `payload.facts`?"),
        ("system =", "timeout = 0\nsystem =", 8, "`timeout` is in seconds"),
        ("system =", "system\u{a0}=", 8, "invisible character U+00A0"),
        ("\"You scout.\"", "“You scout.”", 8, "straight quotes"),
    ] {
        sandbox.write("p.toml", PIPELINE);
        sandbox.change("p.toml", from, to);
        sandbox.run("check p.toml").exits(2).reports(&format!("p.toml:{line}: ")).reports(expected);
    }
    sandbox.run("run p.toml").exits(2);
    assert!(sandbox.server.requests().is_empty());
}

#[test]
fn all_mistakes_are_reported_at_once_and_none_causes_another() {
    let sandbox = Sandbox::new(&[]);
    sandbox.change("p.toml", "system =", "sytem =");
    sandbox.change("p.toml", "next = \"scribe\"", "next = \"scibe\"");
    assert_eq!(sandbox.run("check p.toml").exits(2).err.matches("p.toml:").count(), 2);
}

#[test]
fn a_schema_file_is_read_from_beside_the_pipeline_and_has_its_own_lines() {
    let sandbox = Sandbox::new(&[]);
    let pipeline = |file: &str| format!("[agents.a]\ncontract = 'c'\n[contracts.c]\nschema = '{file}'\n");
    sandbox.write("dir/q.toml", pipeline("c.json"));
    sandbox.run("check dir/q.toml").exits(2).reports("dir/q.toml:4: cannot read dir/c.json");
    sandbox.write("dir/c.json", "{\n\"properties\": {\n\"a\": {\"type\": \"strng\"}}}");
    sandbox.run("check dir/q.toml").exits(2).reports("dir/c.json:3: bad schema: unknown type `strng`");
    sandbox.write("dir/c.json", "{\n\"type\": \"object\",\n}");
    sandbox.run("check dir/q.toml").exits(2).reports("dir/c.json:3: this schema is not valid JSON");
    sandbox.write("dir/c.json", "{}");
    sandbox.run("check dir/q.toml").exits(0);
    sandbox.write("dir/sub/q.toml", pipeline("../c.json"));
    sandbox.run("check dir/sub/q.toml").exits(0);
    let elsewhere = sandbox.command("check q.toml").current_dir(sandbox.path("dir/sub")).output().unwrap();
    assert!(String::from_utf8_lossy(&elsewhere.stderr).contains("is outside the folder of q.toml"));
}

#[test]
fn a_pipeline_saved_on_windows_sends_the_same_prompts() {
    let sandbox = Sandbox::new(&[GOOD, "Done.", GOOD, "Done."]);
    sandbox.change("p.toml", "tides", "marées");
    sandbox.run("run p.toml").exits(0);
    sandbox.write("p.toml", format!("\u{feff}{}", sandbox.read("p.toml").replace('\n', "\r\n")));
    sandbox.run("run p.toml").exits(0);
    let bodies: Vec<_> = sandbox.server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies[..2], bodies[2..]);

    sandbox.write("p.toml", b"name = \"mar\xe9es\"");
    sandbox.run("check p.toml").exits(2).reports("not UTF-8");
}

#[test]
fn a_pipeline_built_to_exhaust_baton_is_refused_or_stopped() {
    let sandbox = Sandbox::new(&[]);
    sandbox.write("in.json", GOOD);
    for (code, exit, expected) in [
        (format!("{{{{ 1{} }}}}", "+1".repeat(100_000)), 2, "limit of 1000"),
        (format!("{{{{ 1{} }}}}", "+1".repeat(490)), 1, "no reply is scripted"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(20_000)), 2, "limit of 200"),
        ("{{ 'x' * 99999999999 }}".into(), 1, "cannot be written"),
    ] {
        sandbox.write("p.toml", PIPELINE.replace("Write this up:", &code));
        sandbox.run("run p.toml --from scribe --payload in.json").exits(exit).reports(expected);
    }
    sandbox.write("p.toml", PIPELINE.replace("schema = { ", "schema = { allOf = [{ \"$ref\" = \"#\" }], "));
    sandbox.run("run p.toml --from scribe --payload in.json").exits(1).reports("no reply is scripted");
}
