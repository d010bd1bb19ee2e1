//! The rules that end a loop.

use crate::support::*;

/// Unless other replies are queued, each turn says something new.
fn looping(top: &str, drafter: &str) -> Sandbox {
    Sandbox::with(&format!(
        "{top}\nagents.drafter = {{ prompt = 'Draft {{{{ step }}}}', next = 'critic'{drafter} }}
        agents.critic = {{ prompt = 'Mend {{{{ step }}}}', next = 'drafter' }}
        agents.editor = {{ prompt = 'Settle {{{{ received }}}}' }}"
    ))
}

const TEXT: &str = "The tide turns twice a day because the Moon pulls on the near and far side";

#[test]
fn with_no_decider_the_stop_names_the_rule_and_shows_the_cycle() {
    for (top, drafter, replies, turns, why) in [
        (
            "limits.steps = 4",
            "",
            &[][..],
            4,
            "the limit of 4 steps is reached, so drafter was not called. The cycle is drafter → critic → drafter",
        ),
        (
            "",
            ", max_visits = 2",
            &[],
            4,
            "the rule `max_visits` stopped the run: drafter has had its 2 of max_visits, in the cycle drafter → critic → drafter",
        ),
        (
            "",
            "",
            &[TEXT, "Shorter", &TEXT.to_uppercase()],
            3,
            "the rule `repeat` stopped the run: drafter adds nothing new to its turn 1, in the cycle critic → drafter → critic",
        ),
        ("", "", &["ping", "pong", "ping", "pong"], 4, "the rule `repeat` stopped the run: critic adds nothing new"),
    ] {
        let sandbox = looping(top, drafter);
        sandbox.reply(replies);
        let report = sandbox.report("", 1);
        assert!(report["error"].as_str().unwrap().starts_with(why), "{}", report["error"]);
        assert_eq!(sandbox.asked().len(), turns);
    }
}

#[test]
fn a_decider_takes_over_from_each_rule() {
    for (top, drafter, replies, rule) in [
        ("limits = { steps = 4, decider = 'editor' }", "", &[][..], "steps"),
        ("", ", max_visits = 2, on_limit = 'editor'", &[], "max_visits"),
        ("", ", on_limit = 'editor'", &["a", TEXT, "b", TEXT], "repeat"),
    ] {
        let sandbox = looping(top, drafter);
        sandbox.reply(replies);
        let report = sandbox.report("", 0);
        assert_eq!(agents(&report), "drafter critic drafter critic editor");
        let told = check(of(&report, "critic"), "loop");
        assert!(
            told.starts_with(&format!("warn: `{rule}`"))
                && told.ends_with("in the cycle drafter → critic → drafter, so editor takes over"),
            "{told}"
        );
    }
}

#[test]
fn a_person_can_be_the_decider() {
    let sandbox = looping("", ", max_visits = 1, on_limit = 'human'");
    sandbox.run("run p.toml --session s.jsonl").exits(3).reports("h2 is held for review: `max_visits`");
    sandbox.run("review approve s.jsonl h2").exits(0);
    sandbox.run("resume s.jsonl").exits(0).prints("Mend 2");
    sandbox.replays("s.jsonl");
}

#[test]
fn done_ends_the_loop_at_the_handoff_that_meets_it() {
    let report = looping("limits.done = \"'5' in payload.text\"", "").report("", 0);
    assert_eq!(
        check(of(&report, "drafter"), "route"),
        "pass: the run is done: `'5' in payload.text` is true (text is \"Draft 5\")"
    );
    looping("limits.done = 'payload.txt'", "").run("check p.toml").exits(2).reports("Did you mean `text`?");
}

#[test]
fn the_same_short_verdict_on_a_new_draft_is_no_repeat() {
    let sandbox = looping("limits.steps = 6", "");
    sandbox.reply(&["one", "No", "two", "No", "three", "No"]);
    assert!(sandbox.report("", 1)["error"].as_str().unwrap().contains("6 steps"));
}

#[test]
fn a_fixture_that_went_round_in_vain_still_replays_once_the_rule_is_on() {
    let contract = "contracts.c = { format = 'text', checks = [{ name = 'loop', test = 'true' }] }";
    let sandbox = looping(&format!("limits = {{ steps = 5, stop_on_repeat = false }}\n{contract}"), ", contract = 'c'");
    sandbox.reply(&[TEXT; 5]);
    assert_eq!(agents(&sandbox.report("", 1)).split(' ').count(), 5);
    sandbox.change("p.toml", ", stop_on_repeat = false", "");
    sandbox.run("test replayed.json").exits(0);
}

#[test]
fn with_parallel_critics_the_round_is_finished_and_one_decider_takes_over() {
    let team = "agents.d = { prompt = 'D{{ step }}', next = ['c1', 'c2'] }
        agents.c1 = { prompt = 'C{{ step }}', next = 'j' }
        agents.c2 = { prompt = 'TEXT', next = 'j' }
        agents.j = { join = true, emit = 'step', next = 'd' }
        agents.ed = { next = 'publisher' }
        agents.publisher = {}";
    for steps in 4..=9 {
        let sandbox =
            Sandbox::with(&format!("limits = {{ steps = {steps}, decider = 'ed' }}\n{}", team.replace("TEXT", TEXT)));
        let told = agents(&sandbox.report("", 0));
        assert!(
            told.matches("ed").count() == 1 && (told.ends_with("j ed publisher") || told.ends_with("j d ed publisher")),
            "{told}"
        );
    }
    let report = Sandbox::with(&format!("limits.steps = 6\n{team}")).report("", 1);
    assert!(report["error"].as_str().unwrap().contains("The cycle is c1 → j → d → c1."), "{}", report["error"]);
}

#[test]
fn done_does_not_get_past_a_review() {
    Sandbox::with("limits.done = 'true'\nagents.a.next = { to = 'a', review = 'Sure?' }").report("", 3);
}
