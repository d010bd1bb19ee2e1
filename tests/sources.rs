//! What must hold for a run whichever source it has: a pipeline, or an app behind the proxy.

use serde_json::{Value, json};

use crate::support::*;

fn request() -> Value {
    json!({"model": "m", "messages": [{"role": "system", "content": "You are Scout."}, {"role": "user", "content": "Go"}]})
}

#[test]
fn an_empty_completion_never_passes() {
    let sandbox = Sandbox::new(&["", " \n"]);
    sandbox.run("run p.toml").exits(1).reports("the model sent an empty response");

    let spoken =
        json!({"choices": [{"message": {"content": null, "audio": {"data": "AA=="}}, "finish_reason": "stop"}]});
    sandbox.server.queue(Reply::raw(200, &spoken.to_string()));
    let (proxy, client) = sandbox.proxy("");
    assert_eq!([client.chat(&request()).status, client.chat(&request()).status], [200, 200]);
    proxy.end().exits(0);
    let report = sandbox.show("s.jsonl");
    assert_eq!(check(&report["handoffs"][0], "complete"), "fail: the model sent an empty response");
    assert_ne!(report["handoffs"][1]["verdict"], "fail");
}
