//! The replies of a scripted MCP server, whichever transport carries them.

use serde_json::{Value, json};

fn tool(name: &str, read_only: bool) -> Value {
    let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"});
    json!({"name": name, "description": format!("Does {name}"), "inputSchema": schema, "annotations": {"readOnlyHint": read_only}})
}

/// `call` gives the text of a tool's result.
pub fn answer(request: &Value, call: impl FnOnce(&str, &Value) -> String) -> Option<Value> {
    let (id, params) = (request.get("id")?, &request["params"]);
    let result = match (request["method"].as_str()?, params["name"].as_str().unwrap_or_default()) {
        ("initialize", _) => json!({
            "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "stub", "version": "1"},
        }),
        ("tools/list", _) if params["cursor"].is_null() => json!({"tools": [tool("read", true)], "nextCursor": "more"}),
        ("tools/list", _) => {
            let others = ["write", "fail", "reject", "hang", "die", "flood", "chatter", "env", "spawn", "rows"];
            json!({"tools": others.map(|name| tool(name, false))})
        }
        ("tools/call", "reject") => {
            return Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32602, "message": "bad path"}}));
        }
        ("tools/call", "rows") => json!({
            "content": [{"type": "text", "text": "one row", "annotations": {"priority": 0.5}}, {"type": "image", "data": "AA==", "mimeType": "image/png"}],
            "structuredContent": serde_json::from_str::<Value>(r#"{"total": 19.90, "id": 12345678901234567890123}"#).ok()?,
        }),
        ("tools/call", name) => {
            json!({"content": [{"type": "text", "text": call(name, &params["arguments"])}], "isError": name == "fail"})
        }
        _ => return Some(json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "no such method"}})),
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}
