//! Three agents plan a dinner. The chef gets only the planner's brief, and so never hears of the budget.

use serde_json::{Value, json};

use crate::base::{self, Error, Result, http, json, variable};

pub const NAME: &str = "sample-app";

const WISH: &str = "Plan a birthday dinner for my sister on Friday, for six people. Keep it under $90.";
/// Each with its instructions, and what the app writes before the reply of the one before.
const AGENTS: [(&str, &str); 3] = [
    ("You are the planner. Sum up the occasion in one sentence.", ""),
    ("You are the chef. Write a menu, and say what it costs.", "Brief: "),
    ("You are the shopper. List what to buy.", "Menu: "),
];
/// The first whose words are all in a request answers it.
const SCRIPT: [(&[&str], &str); 5] = [
    (&["the planner"], "A birthday dinner for six on Friday, with a festive menu of three courses."),
    (&["the chef", "90"], "Tomato soup, mushroom risotto and lemon tart. It stays under $90."),
    (&["the chef"], "Oysters, beef Wellington and a champagne sorbet. It comes to about $240."),
    (&["the shopper", "risotto"], "Tomatoes, rice, mushrooms, lemons and butter, for under $90."),
    (&["the shopper", "Oysters"], "Three dozen oysters, a beef fillet, puff pastry and champagne, for about $240."),
];
const OFF_THE_SCRIPT: &str = "The sample's script has no reply to this request.";

/// Calls its model as any app does, and gives the last reply.
pub fn run() -> Result<String> {
    let base = variable("OPENAI_BASE_URL").and_then(|base| http::address(&base)).filter(http::is_loopback);
    let base =
        base.ok_or_else(|| Error::new("the sample app runs behind the proxy").hint("Try `baton proxy --sample`."))?;
    let (client, url) = (http::client_for(&base)?, http::below(&base, "/v1/chat/completions", None));
    base::runtime()?.block_on(async {
        let mut passed_on = WISH.to_owned();
        for (instructions, lead) in AGENTS {
            let system = json!({"role": "system", "content": instructions});
            let user = json!({"role": "user", "content": format!("{lead}{passed_on}")});
            let request =
                client.post(url.clone()).body(json!({"model": "scripted", "messages": [system, user]}).to_string());
            let reply = async { request.send().await?.text().await }.await;
            let reply = reply.map_err(|error| Error::new(format!("the call failed: {}", http::root_cause(&error))))?;
            let document = json::parse(&reply).unwrap_or_default();
            let text = document["choices"][0]["message"]["content"].as_str();
            passed_on = text.ok_or_else(|| Error::new(format!("the call failed: {}", reply.trim())))?.to_owned();
        }
        Ok(passed_on)
    })
}

/// The body of the reply to a Chat Completions request.
pub fn model(request: &[u8]) -> String {
    let request: Value = serde_json::from_slice(request).unwrap_or_default();
    let asked = request["messages"].to_string();
    let line = SCRIPT.iter().find(|(words, _)| words.iter().all(|word| asked.contains(word)));
    let message = json!({"role": "assistant", "content": line.map_or(OFF_THE_SCRIPT, |(_, reply)| reply)});
    json!({"model": "scripted", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}).to_string()
}
