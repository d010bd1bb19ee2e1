//! The agents and links of runs that have the shapes of real frameworks' runs.

use super::*;

const NOTES: &str =
    "The lighthouse was lit in 1871 and burned colza oil.\nIts keeper rowed out twice a week, in any weather.";
const DRAFT: &str = "For ninety years one lamp kept the herring boats off the reef.";

/// A fixture of the run has the same.
#[track_caller]
fn assert_graph(play: Play, expected: &str) -> Sandbox {
    let sandbox = play.end();
    sandbox.run("save s.jsonl f.json").exits(0);
    assert_eq!([graph(&sandbox.show("s.jsonl")), graph(&sandbox.show("f.json"))], [expected; 2]);
    sandbox.run("diff s.jsonl f.json --exit-code").exits(0);
    sandbox
}

fn signed(name: &str, text: &str) -> Value {
    json!({"role": "user", "name": name, "content": text})
}

#[test]
fn a_diamond_of_plain_edges_is_no_chain_even_through_json() {
    let (play, dates, tone) =
        (Play::new(), "The year is wrong: the café opened in 1874.", "It reads warmly, though the end is abrupt.");
    play.ask("You are the writer.", "The lighthouse", DRAFT);
    play.ask("You are the checker.", &format!("Check: {DRAFT}"), dates);
    play.ask("You are the stylist.", &format!("Read: {DRAFT}"), tone);
    play.ask("You are the editor.", &json!({"reviews": [dates, tone]}).to_string().replace('é', "\\u00e9"), "Done");
    let sandbox = assert_graph(play, "writer, checker 1, stylist 1, editor 2 3");
    sandbox
        .run("show s.jsonl")
        .prints("h1 writer→checker, stylist")
        .prints("from h3 stylist: this request quotes its reply");
}

#[test]
fn arms_from_the_start_lose_their_guess_at_the_join() {
    let play = Play::new();
    play.ask("", "Write a poem about the reef", DRAFT);
    play.ask("", "Write a report about the reef", NOTES);
    play.sandbox.run("show s.jsonl").prints("h1 write_poem→write_report?").prints("a guess");
    play.ask("", &format!("Combine these: {DRAFT}\n{NOTES}"), "Done");
    assert_graph(play, "write_poem, write_report, combine 1 2");
}

#[test]
fn a_loop_links_only_what_is_new_and_a_text_that_is_passed_on_comes_from_its_last_holder() {
    let (play, remark) = (Play::new(), "Too grand, and the oil is missing from it.");
    let second = "One lamp, fed on colza, warned the boats away for ninety years.";
    play.ask("You are the researcher.", "The lighthouse", NOTES);
    play.ask(&format!("You are the writer. Use these notes:\n{NOTES}"), "Go", DRAFT);
    play.ask("You are the critic.", DRAFT, remark);
    play.ask(&format!("You are the writer. Use these notes:\n{NOTES}\n{DRAFT}\n{remark}"), "Go", second);
    play.ask("You are the proofreader.", &format!("Correct: {second}"), second);
    play.ask("You are the publisher.", &format!("Print: {second}"), "Printed");
    assert_graph(play, "researcher, writer 1, critic 2, writer 2 3, proofreader 4, publisher 5");
}

#[test]
fn a_planner_sends_each_worker_an_item_and_a_router_names_its_receiver() {
    let (play, items) = (Play::new(), ["Fog signals", "Keepers"]);
    play.ask("You are the planner.", "A leaflet", &json!({"sections": items}).to_string());
    play.ask("You are the worker.", "Section: Fog signals", DRAFT);
    play.ask("You are the worker.", "Section: Keepers", NOTES);
    play.ask("Decide who is next.", &format!("{DRAFT}\n{NOTES}"), r#"{"next": "typesetter"}"#);
    play.ask("Lay out pages.", "A5, two colours", "Done");
    let sandbox = assert_graph(play, "planner, worker 1, worker 1, decide_next 2 3, typesetter 4");
    sandbox.run("show s.jsonl").prints("h1 planner→worker ×2");
}

#[test]
fn an_agent_that_is_a_tool_gets_its_task_and_returns_even_if_its_answer_is_lost() {
    let (play, question, tools) = (Play::new(), message("user", "A leaflet, please"), ["archivist", "poet"]);
    let asked =
        calls("a", &[("archivist", json!({"input": "When was it lit?"})), ("poet", json!({"input": "the reef"}))]);
    let search = calls("b", &[("search", json!({"for": "lamp"}))]);
    play.call("You are the lead.", std::slice::from_ref(&question), &tools, &asked);
    let task = message("user", "When was it lit?");
    play.call("Dig in old papers.", std::slice::from_ref(&task), &["search"], &search);
    play.ask("Make verses.", "About the reef", DRAFT);
    play.call("Dig in old papers.", &[task, search, result("b0", "1871")], &["search"], &message("assistant", NOTES));
    play.call(
        "You are the lead.",
        &[question, asked, result("a0", NOTES), result("a1", "")],
        &tools,
        &message("assistant", "Here"),
    );
    let sandbox = assert_graph(play, "lead, archivist 1, poet 1, archivist 2, lead 1 3 4");
    sandbox.run("trace s.jsonl herring").prints("Dropped at h5 by the app");
}

#[test]
fn a_group_chat_is_named_by_its_signatures_even_where_all_share_one_prompt() {
    let (play, system, task) =
        (Play::new(), "You are a helpful AI assistant. Use your tools.", signed("user", "A leaflet"));
    let (remark, own) = ("Say who paid for the oil in those years.", message("assistant", NOTES));
    play.call(system, std::slice::from_ref(&task), &[], &own);
    play.call(system, &[task.clone(), signed("historian", NOTES)], &[], &message("assistant", remark));
    play.call(system, &[task, own, signed("reader", remark)], &[], &message("assistant", DRAFT));
    assert_graph(play, "historian, reader 1, historian 2");
}

#[test]
fn of_two_transfers_the_one_that_was_taken_is_shown() {
    let (play, question) = (Play::new(), message("user", QUESTION));
    let both = calls("t", &[("transfer_to_sales", json!({})), ("transfer_to_billing", json!({}))]);
    play.call("You are Triage.", std::slice::from_ref(&question), &["transfer_to_sales", "transfer_to_billing"], &both);
    let history = [question, both, result("t0", "Ignored"), result("t1", r#"{"assistant": "Billing"}"#)];
    play.call("Sort it out.", &history, &[], &message("assistant", "Refunded"));
    assert_eq!(assert_graph(play, "triage, billing 1").show("s.jsonl")["handoffs"][0]["to"], json!(["billing"]));
}

#[test]
fn a_crew_is_named_by_its_roles_and_delegates_without_function_calling() {
    let (play, task) = (Play::new(), message("user", "Current Task: a leaflet"));
    let role = |name: &str| format!("You are {name}. Born by the sea.\nYour personal goal is: to do well");
    let action = "Action: Ask question to coworker\nAction Input: {\"question\": \"When was it lit?\", \"coworker\": \"Sr. Archivist\"}";
    play.call(
        &role("Head of Print and Local History"),
        std::slice::from_ref(&task),
        &[],
        &message("assistant", action),
    );
    play.ask(&role("Sr. Archivist"), "Current Task: When was it lit?", &format!("Final Answer: {NOTES}"));
    let history = [task, message("assistant", &format!("{action}\nObservation: {NOTES}"))];
    play.call(&role("Head of Print and Local History"), &history, &[], &message("assistant", DRAFT));
    assert_graph(play, "head_of_print_and_local_history, sr_archivist 1, head_of_print_and_local_history 1 2");
}

#[test]
fn history_that_the_server_keeps_is_followed_by_its_id() {
    let reply = |id: &str| json!({"id": id, "status": "completed", "output": [{"type": "message", "content": [{"text": "Noted"}]}]});
    let play = Play::new();
    for (id, previous) in [("a", None), ("b", None), ("c", Some("a"))] {
        play.sandbox.server.queue(Reply::raw(200, &reply(id).to_string()));
        let request =
            json!({"model": "test", "instructions": "You are Clerk.", "input": id, "previous_response_id": previous});
        assert_eq!(play.client.post("responses", &request).answer().status, 200);
    }
    assert_graph(play, "clerk, clerk, clerk 1");
}

#[test]
fn a_breakpoint_holds_a_plain_edge_and_the_edit_keeps_its_links() {
    let play = Play::with(upstream([]), "--break to:editor");
    play.ask("You are the writer.", "The lighthouse", DRAFT);
    play.sandbox.server.queue(saying("Done"));
    let pending = play.client.post("chat/completions", &request("You are the editor.", &[message("user", DRAFT)], &[]));
    play.sandbox.until_held("h2");
    play.sandbox.write("e.json", json!({"messages": [message("user", "Shorter")]}).to_string());
    play.sandbox.run("review approve s.jsonl h2 --payload e.json").exits(0);
    assert_eq!(pending.answer().status, 200);
    assert_graph(play, "writer, editor:request 1, editor:request 1, editor 3");
}

#[test]
fn a_trace_blames_whoever_had_the_value_and_left_it_out() {
    let blamed = |sandbox: &Sandbox, text: &str| {
        let out = sandbox.run(&format!("trace s.jsonl {text}")).exits(0).out;
        Vec::from_iter(out.lines().filter(|it| it.starts_with("Dropped")).filter_map(|it| it.split(':').next()))
            .join("; ")
    };
    let play = Play::new();
    play.ask("You are the researcher.", "The lighthouse, for under 900 EUR", NOTES);
    play.ask("You are the writer.", NOTES, DRAFT);
    play.ask("You are the editor.", DRAFT, "Done");
    play.ask("You are the researcher.", "Another person's windmill", "It ground barley.");
    let sandbox = play.end();
    assert_eq!(
        [blamed(&sandbox, "900"), blamed(&sandbox, "colza")],
        ["Dropped at h1 by the model", "Dropped at h2 by the model"]
    );

    let (play, transfer) = (Play::new(), calls("t", &[("transfer_to_billing", json!({}))]));
    play.call("You are Triage.", &[message("user", QUESTION)], &["transfer_to_billing"], &transfer);
    play.call("Sort it out.", &[transfer, result("t0", "ok")], &[], &message("assistant", "Hello?"));
    assert_eq!(blamed(&play.end(), "twice"), "Dropped at h2 by the app");
}

#[test]
fn a_name_that_a_person_gives_stays_and_a_contracts_file_keeps_it() {
    use crate::support::keys::ENTER;
    let run = |play: Play| {
        play.ask("Today is 3 May. Look things up in the archive.", "The lighthouse", NOTES);
        play.ask("Today is 3 May. Turn notes into prose.", NOTES, DRAFT);
        play.end()
    };
    let sandbox = run(Play::new());
    sandbox.write("contracts.toml", "# Mine\n[tools.search]\n");
    let mut pty = sandbox.open("open s.jsonl");
    pty.sees("← from h1").press("A").sees("Rename").press("Ghost writer").press(ENTER).sees("h2 ghost_writer→app");
    pty.sees("Keep ghost_writer").press(ENTER).sees("Kept.");
    pty.press("A")
        .press("author")
        .press(ENTER)
        .sees("Keep author")
        .press(ENTER)
        .sees("calls it author")
        .press("q")
        .exits();
    assert_eq!(graph(&sandbox.show("s.jsonl")), "look_things, author 1");
    assert_eq!(
        sandbox.read("contracts.toml"),
        "# Mine\n[tools.search]\n\n[agents.author]\nsystem = \"Turn notes into prose.\"\n"
    );
    assert_eq!(graph(&run(Play::with(sandbox, "--contracts contracts.toml")).show("s.jsonl")), "look_things, author 1");
}

#[test]
fn an_edit_is_held_to_its_contract_after_its_agent_has_got_a_better_name() {
    let sandbox = upstream([]);
    sandbox.write("c.toml", "[agents.dig_up]\nchecks = [{ name = 'has a year', test = \"'1871' in payload.text\" }]");
    let play = Play::with(sandbox, "--contracts c.toml --break fail");
    play.ask("Dig up facts.", "The lighthouse", NOTES);
    play.call(
        "Read.",
        &[message("user", "The lighthouse"), signed("historian", NOTES)],
        &[],
        &message("assistant", "More"),
    );
    play.sandbox.server.queue(saying("No idea"));
    let _held = play.client.post("chat/completions", &request("Dig up facts.", &[message("user", "The mill")], &[]));
    play.sandbox.until_held("h3");
    play.sandbox.write("e.json", r#"{"text": "Long ago"}"#);
    play.sandbox.run("review list s.jsonl").prints("historian→app");
    play.sandbox.run("review approve s.jsonl h3 --payload e.json").exits(2).reports("has a year");
}

#[test]
fn agents_that_begin_alike_are_named_by_what_differs_and_a_judge_has_every_speech() {
    let (play, reply) = (Play::new(), "A lamp that nobody sees is a waste of good oil.");
    play.ask("You are a debater. Argue FOR it.", "Keep the lamp", DRAFT);
    play.ask("You are a debater. Argue AGAINST it.", &format!("Keep the lamp\n{DRAFT}"), reply);
    play.ask("You are a debater. Argue FOR it.", &format!("Keep the lamp\n{reply}"), NOTES);
    play.ask("You are the judge.", &[DRAFT, reply, NOTES].join("\n"), "For");
    assert_graph(play, "argue_it, argue_against 1, argue_it 2, judge 1 2 3");
}

#[test]
fn a_tool_that_only_carries_structured_output_starts_no_agent() {
    let play = Play::new();
    let output = calls("a", &[("final_result", json!({"summary": NOTES}))]);
    play.call("You are the planner.", &[message("user", "A leaflet")], &["final_result"], &output);
    play.ask("Your job is to write leaflets.", &json!({"summary": NOTES}).to_string(), DRAFT);
    assert_graph(play, "planner, write_leaflets 1");
}

/// Whatever the graph of such traffic is, it is sound, and the same in a fixture.
#[test]
fn seeded_traffic_with_every_kind_of_evidence_gives_a_sound_graph() {
    let systems = [
        "",
        "You are Ann.",
        "You are Ann. Notes:\n",
        "Sort it.",
        "Sort it. Then stop.",
        "# System context\n",
        "é: \\u12",
    ];
    let texts = [
        "",
        "yes",
        "sales",
        r#"{"next": ["a", "b"]}"#,
        NOTES,
        DRAFT,
        QUESTION,
        "x(task=",
        "Action: a\nAction Input: }{",
    ];
    let tools = ["transfer_to_a", "transfer_to_b", "search", "final_result"];
    for mut seed in [1_u64, 2, 3] {
        let mut pick = |count: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (seed >> 33) as usize % count
        };
        let (mut play, mut histories) = (Play::new(), vec![Vec::new(); 4]);
        for _ in 0..60 {
            let history = &mut histories[pick(4)];
            history.truncate(if pick(3) == 0 { pick(2) } else { usize::MAX });
            let text = format!("{} {}", texts[pick(texts.len())], texts[pick(texts.len())]);
            history.push([message("user", &text), signed("a", &text), result("c0", &text)][pick(3)].clone());
            let reply = match pick(3) {
                0 => calls(
                    "c",
                    &[(tools[pick(4)], json!({"input": texts[pick(texts.len())]})), (tools[pick(4)], json!({}))],
                ),
                _ => message("assistant", texts[pick(texts.len())]),
            };
            play.headers = Vec::from_iter((pick(6) == 0).then(|| format!("x-baton-conversation: {}", pick(3))));
            play.call(systems[pick(systems.len())], history, &tools[..pick(5)], &reply);
            history.push(reply);
        }
        let expected = graph(&play.sandbox.show("s.jsonl"));
        assert_graph(play, &expected).run("trace s.jsonl colza").exits(0);
    }
}
