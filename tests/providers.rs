//! Where a call goes, and what is sent.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn each_agent_calls_its_own_model_and_the_flag_overrides_them() {
    let sandbox = Sandbox::new(&[GOOD, "Done.", GOOD, "Done."]);
    sandbox.change("p.toml", "[agents.scribe]", "[agents.scribe]\nmodel = \"ollama/org/small:1b\"");
    sandbox.run("run p.toml").exits(0);
    sandbox.run("run p.toml --model openai/big").exits(0);
    let requests = sandbox.server.requests();
    assert_eq!(
        requests.iter().map(|request| &request.body["model"]).collect::<Vec<_>>(),
        ["test", "org/small:1b", "big", "big"]
    );
    assert!(requests.iter().all(|request| request.path == "/v1/chat/completions" && request.body["stream"] == true));
    assert_eq!(requests[0].headers["authorization"], format!("Bearer {KEY}"));
    assert!(!requests[1].headers.contains_key("authorization"));
}

#[test]
fn the_contract_goes_in_the_prompt_and_the_response_format() {
    let sandbox = Sandbox::new(&[GOOD, "Done."]);
    sandbox.run("run p.toml").exits(0);
    let [scout, scribe] = [0, 1].map(|index| sandbox.server.requests()[index].body.clone());
    let format = &scout["response_format"];
    assert_eq!(
        (&format["type"], &format["json_schema"]["schema"]["required"]),
        (&json!("json_schema"), &json!(["facts"]))
    );
    let system = scout["messages"][0]["content"].as_str().unwrap();
    assert!(
        system.starts_with("You scout.")
            && system.contains(r#""required":["facts"]"#)
            && system.contains("enough facts")
    );
    assert_eq!(scribe["response_format"], Value::Null);
}

/// A whole reply that each protocol reads as `GOOD`.
fn good_in_any_protocol() -> Reply {
    let body = json!({
        "choices": [{"message": {"content": GOOD}}],
        "output": [{"type": "message", "content": [{"text": GOOD}]}],
        "content": [{"type": "text", "text": GOOD}],
    });
    Reply::raw(200, &body.to_string())
}

/// Runs both agents on `model`, and gives the first one's request.
fn request_to(sandbox: &Sandbox, model: &str) -> Request {
    let before = sandbox.server.requests().len();
    (0..2).for_each(|_| sandbox.server.queue(good_in_any_protocol()));
    sandbox.run(&format!("run p.toml --model {model} --session s{before}.jsonl")).exits(0);
    sandbox.server.requests()[before].clone()
}

/// A contract that every server's structured output can express.
fn with_plain_schema() -> Sandbox {
    let sandbox = Sandbox::new(&[]);
    sandbox.change(
        "p.toml",
        "items = { type = \"string\" } }, n = {}",
        "items = { type = \"string\", minLength = 2 } }",
    );
    sandbox
}

#[test]
fn each_protocol_gets_its_own_request_with_a_schema_that_it_takes() {
    let sandbox = with_plain_schema();
    let schema = json!({"type": "object", "required": ["facts"], "additionalProperties": false,
        "properties": {"facts": {"type": "array", "items": {"type": "string"}}}});
    let user = json!({"role": "user", "content": "Look into tides."});

    let chat = request_to(&sandbox, "openai/m");
    assert_eq!(chat.body["response_format"]["json_schema"], json!({"name": "notes", "schema": schema, "strict": true}));
    let system = &chat.body["messages"][0];

    let responses = request_to(&sandbox, "openai-responses/m");
    let format = json!({"type": "json_schema", "name": "notes", "schema": schema, "strict": true});
    assert_eq!(
        responses.body,
        json!({"model": "m", "input": [system, user], "stream": true, "store": false, "text": {"format": format}})
    );
    assert_eq!(
        (responses.path.as_str(), &responses.headers["authorization"]),
        ("/v1/responses", &format!("Bearer {KEY}"))
    );

    let messages = request_to(&sandbox, "anthropic/m");
    let config = json!({"format": {"type": "json_schema", "schema": schema}});
    let body = json!({"model": "m", "max_tokens": 8192, "stream": true, "system": system["content"], "messages": [user], "output_config": config});
    assert_eq!((messages.path.as_str(), messages.body), ("/v1/messages", body));
    assert_eq!([&messages.headers["x-api-key"], &messages.headers["anthropic-version"]], [KEY, "2023-06-01"]);
}

#[test]
fn a_reply_is_validated_against_the_whole_schema() {
    let sandbox = with_plain_schema();
    (0..2).for_each(|_| sandbox.server.queue(Reply::text(r#"{"facts": ["a", "b"]}"#)));
    sandbox.run("run p.toml").exits(3).reports("facts.0 is wrong");
}

#[test]
fn temperature_and_the_token_cap_are_sent_only_where_they_are_set() {
    let sandbox = Sandbox::new(&[]);
    sandbox.tune("temperature = 0.2\nmax_tokens = 300");
    for (model, cap) in [
        ("openai/m", "max_tokens"),
        ("ollama/m", "max_tokens"),
        ("openai-responses/m", "max_output_tokens"),
        ("anthropic/m", "max_tokens"),
    ] {
        let set = request_to(&sandbox, model).body;
        assert_eq!((set["temperature"].to_string(), &set[cap]), ("0.2".into(), &json!(300)), "{model}");
        let unset = sandbox.server.requests().pop().unwrap().body;
        assert!(unset.get("temperature").is_none() && unset.get(cap).is_some() == (model == "anthropic/m"), "{model}");
    }
}

#[test]
fn a_long_system_prompt_gets_a_cache_hint() {
    let sandbox = Sandbox::new(&[]);
    sandbox.change("p.toml", "You scout.", &"You scout. ".repeat(400));
    let system = &request_to(&sandbox, "anthropic/m").body["system"][0];
    assert_eq!(system["cache_control"], json!({"type": "ephemeral"}));
    assert!(system["text"].as_str().unwrap().starts_with("You scout. You scout."));
}

#[test]
fn each_preset_has_its_own_variables_and_response_format() {
    for (provider, url, key, path, header, format) in [
        ("gemini", "GEMINI_BASE_URL", "GEMINI_API_KEY", "/chat/completions", "authorization", "json_schema"),
        (
            "openrouter",
            "OPENROUTER_BASE_URL",
            "OPENROUTER_API_KEY",
            "/chat/completions",
            "authorization",
            "json_schema",
        ),
        ("groq", "GROQ_BASE_URL", "GROQ_API_KEY", "/openai/v1/chat/completions", "authorization", "json_schema"),
        ("deepseek", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY", "/chat/completions", "authorization", "json_object"),
        (
            "azure",
            "AZURE_OPENAI_ENDPOINT",
            "AZURE_OPENAI_API_KEY",
            "/openai/v1/chat/completions",
            "api-key",
            "json_schema",
        ),
    ] {
        let mut sandbox = with_plain_schema();
        sandbox.set(url, &sandbox.server.url());
        sandbox.run(&format!("run p.toml --model {provider}/m")).exits(2).reports(&format!("{key} is not set"));
        sandbox.set(key, "its-own-key");
        let request = request_to(&sandbox, &format!("{provider}/org/m"));
        assert_eq!([request.path.as_str(), request.body["model"].as_str().unwrap()], [path, "org/m"]);
        assert!(request.headers[header].ends_with("its-own-key"));
        assert_eq!(request.body["response_format"]["type"], format);
    }
}

const GATEWAY: &str = r#"[providers.work]
base_url = "SERVER/llm?api-version=7&sig=query-secret"
protocol = "messages"
key_env = "WORK_KEY"
structured_output = "off"
headers = { X-Team = "it's us", X-Proxy-Token = "literal-secret", X-User = "u-${USER}" }
"#;

#[test]
fn a_gateway_comes_from_the_users_config() {
    let mut sandbox = with_plain_schema();
    sandbox.configure(&format!("\u{feff}{}", GATEWAY.replace('\n', "\r\n")));
    sandbox.set("WORK_KEY", "work-secret");
    let request = request_to(&sandbox, "work/m");
    assert_eq!(request.path, "/llm/v1/messages?api-version=7&sig=query-secret");
    assert_eq!(
        ["x-api-key", "x-team", "x-user"].map(|name| &request.headers[name]),
        ["work-secret", "it's us", "u-tester"]
    );
    assert_eq!(request.body["output_config"], Value::Null);

    let curl = sandbox
        .run("show s0.jsonl --request h1 --curl")
        .exits(0)
        .prints("'x-api-key: '\"$WORK_KEY\"")
        .prints(r"'x-team: it'\''s us'");
    assert!(
        !curl.out.contains("secret")
            && !sandbox.read("s0.jsonl").contains("secret")
            && !sandbox.read("s0.jsonl").contains("127.0.0.1")
    );
}

#[test]
fn a_mistake_in_the_config_has_its_line_and_never_shows_a_key() {
    let sandbox = Sandbox::new(&[]);
    for (from, to, expected) in [
        ("\"messages\"", "\"mesages\"", "config.toml:3: unknown protocol `mesages`. Did you mean `messages`?"),
        ("WORK_KEY", "sk-pasted-secret", "config.toml:4: `key_env` is the name of a variable"),
        ("key_env = \"WORK_KEY\"", "api_key = \"sk-pasted-secret\"", "config.toml:4: unknown key `api_key`"),
        ("\"literal-secret\"", "literal-secret", "config.toml:6: this is not valid TOML"),
        (
            "base_url = \"SERVER",
            "base_url = \"",
            "`base_url` under [providers.work] in config.toml is not an HTTP address",
        ),
    ] {
        sandbox.configure(&GATEWAY.replace(from, to));
        assert!(!sandbox.run("run p.toml --model work/m").exits(2).reports(expected).err.contains("secret"), "{to}");
    }
}

#[test]
fn the_exact_request_can_be_shown_and_its_curl_command_is_safe_to_paste() {
    for model in ["openai/m", "openai-responses/m", "anthropic/m"] {
        let sandbox = Sandbox::new(&[]);
        sandbox.change("p.toml", "\"tides\"", "\"it's $(touch ran) `touch ran` é\"");
        let sent = request_to(&sandbox, model).text;
        assert_eq!(sandbox.run("show s0.jsonl --request c1").exits(0).out.trim_end(), sent);
        let command = sandbox.run("show s0.jsonl --request h1 --curl").exits(0).out;
        assert!(!command.contains(KEY));
        #[cfg(unix)]
        {
            let script = format!("curl() {{ printf '%s\\n' \"$@\"; }}\n{command}");
            let mut shell = std::process::Command::new("sh");
            let words = shell
                .args(["-c", &script])
                .current_dir(sandbox.path(""))
                .envs(sandbox.env.clone())
                .output()
                .unwrap()
                .stdout;
            let words = String::from_utf8(words).unwrap();
            assert!(
                words.ends_with(&format!("--data-raw\n{sent}\n"))
                    && words.contains(KEY)
                    && words.contains(&sandbox.server.url())
            );
            assert!(!sandbox.path("ran").exists());
        }
    }
}

#[test]
fn the_workbench_shows_reasoning_apart_and_each_calls_request() {
    let sandbox = Sandbox::new(&[]);
    let delta = |delta: Value| json!({"choices": [{"delta": delta, "finish_reason": "stop"}]});
    sandbox.server.queue(Reply::error(503, json!("busy")).with("retry-after", "0"));
    sandbox.server.queue(Reply::events(&[
        delta(json!({"reasoning": "Perhaps {\"facts\": []}"})),
        delta(json!({"content": GOOD})),
    ]));
    let mut pty = sandbox.open("step p.toml --session s.jsonl");
    pty.sees("READY").press(" ").sees("PASSED h1").sees("reasoning").sees("Perhaps").press("2").sees("answer");
    pty.press("i").sees("Call c2, 2 of 2").sees("\"stream\": true").press("[").sees("Call c1, 1 of 2").sees("HTTP 503");
    assert!(pty.press("Y").sees("request of c1 as a curl command").wrote("\x1b]52;c;Y3VybCAt"));
    let handoff = &sandbox.show("s.jsonl")["handoffs"][0];
    assert_eq!([&handoff["raw"], &handoff["reasoning"]], [GOOD, "Perhaps {\"facts\": []}"]);
}
