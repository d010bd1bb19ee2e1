//! An OpenTelemetry trace of five agents that review a pull request. One review never reaches the verdict.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::base::files::{self, Existing};
use crate::base::{Result, folders};

const PATCH: &str = "\
+def f(q):
+    return db.execute(f\"SELECT * FROM orders WHERE note LIKE '%{q}%'\").fetchall()";
const SUMMARY: &str = "Adds a search of orders by their note, as a LIKE query that is built from the user's text.";
const SECURITY: &str = "SQL injection: q goes into the query unescaped. Bind it as a parameter.";
const PERFORMANCE: &str = "A leading wildcard scans the whole orders table. Use a trigram index, and limit the rows.";
const STYLE: &str = "Rename f to search_orders and q to text, and add a docstring.";
const VERDICT: &str = "Request changes: bind the parameter, and rename the function. Performance is fine.";

/// Milliseconds since 1970 at which the run starts.
const START: u64 = 1_790_000_000_000;

/// Writes it to the cache folder, so that it is opened as any other file is.
pub fn write() -> Result<PathBuf> {
    let change = format!("The change: {SUMMARY}\n\n{PATCH}");
    let reviews = format!("Security: {SECURITY}\nPerformance: None\nStyle: {STYLE}");
    let calls = [
        ("summarizer", "Say in one sentence what this patch does.", PATCH, SUMMARY, [0, 1400]),
        ("security", "Review the change for security.", &change, SECURITY, [1450, 3300]),
        ("performance", "Review the change for performance.", &change, PERFORMANCE, [1450, 3900]),
        ("style", "Review the change for naming and style.", &change, STYLE, [1450, 4300]),
        ("verdict", "Weigh the three reviews, and approve or request changes.", &reviews, VERDICT, [4350, 6100]),
    ];
    let spans = calls.into_iter().zip(1..).map(|((agent, instructions, asked, reply, times), number): (_, u8)| {
        let message = |role: &str, text: &str| json!({"role": role, "parts": [{"type": "text", "content": text}]});
        let attributes = [
            ("gen_ai.operation.name", "chat".to_owned()),
            ("gen_ai.agent.name", agent.to_owned()),
            ("gen_ai.request.model", "scripted".to_owned()),
            ("gen_ai.input.messages", json!([message("system", instructions), message("user", asked)]).to_string()),
            ("gen_ai.output.messages", json!([message("assistant", reply)]).to_string()),
            ("baton.source", "scripted".to_owned()),
        ];
        let [start, end] = times.map(|ms: u64| format!("{}000000", START + ms));
        json!({
            "traceId": "5a".repeat(16), "spanId": format!("{number:016x}"), "name": "chat scripted",
            "startTimeUnixNano": start, "endTimeUnixNano": end,
            "attributes": attributes.map(|(key, text)| json!({"key": key, "value": {"stringValue": text}})),
        })
    });
    let trace = json!({"resourceSpans": [{"scopeSpans": [{"spans": Value::from_iter(spans)}]}]});
    let path = folders::cache()?.join("scripted-sample.json");
    files::write_atomic(&path, format!("{trace:#}\n"), Existing::Replace).map(|()| path)
}
