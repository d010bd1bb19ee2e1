//! Answers as a page's scenario says, as a model in any protocol and as an MCP server.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::scenario::{Scenario, ScriptedReply, ScriptedTool};
use crate::support::{Reply, Request, Server, tool_protocol};

pub fn follow(server: &Server, scenario: &Scenario) {
    let (replies, tools) = (Mutex::new(scenario.replies.clone()), scenario.tools.clone());
    server.answer_with(move |request| {
        if request.path.starts_with("/mcp") {
            return tool_server(&request.body, &tools);
        }
        let mut replies = replies.lock().unwrap();
        let fits =
            |it: &&mut ScriptedReply| it.times != Some(0) && it.when.iter().all(|text| request.text.contains(text));
        match replies.iter_mut().find(fits) {
            Some(reply) => {
                reply.times = reply.times.map(|times| times - 1);
                model(request, reply)
            }
            None if request.path.starts_with("/v1/traces") => Reply::raw(200, ""),
            None => Reply::error(400, json!({"message": format!("no reply is scripted for {}", request.text)})),
        }
    });
}

fn tool_server(request: &Value, tools: &[ScriptedTool]) -> Reply {
    if request["method"] == "tools/list" {
        let listed = tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": tool.read_only}})
        });
        return Reply::json(
            &json!({"jsonrpc": "2.0", "id": request["id"], "result": {"tools": Vec::from_iter(listed)}}),
        );
    }
    let result = |name: &str, _: &Value| tools.iter().find(|tool| tool.name == name).unwrap().result.clone();
    tool_protocol::answer(request, result).map_or_else(|| Reply::raw(202, ""), |reply| Reply::json(&reply))
}

fn model(request: &Request, reply: &ScriptedReply) -> Reply {
    let (text, usage) = (&reply.text, json!({"input_tokens": 20, "output_tokens": 5}));
    if request.path.ends_with("/messages") {
        return Reply::events(&[
            json!({"type": "message_start", "message": {"usage": usage}}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]);
    }
    if request.path.ends_with("/responses") {
        let output =
            json!([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]);
        return Reply::events(&[
            json!({"type": "response.output_text.delta", "output_index": 0, "content_index": 0, "delta": text}),
            json!({"type": "response.completed", "response": {"status": "completed", "output": output, "usage": usage}}),
        ]);
    }
    if request.path.contains("GenerateContent") {
        return Reply::events(&[
            json!({"candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}]}),
        ]);
    }
    let (message, finish) = match (&reply.calls, request.body["stream"] == true) {
        (None, true) => return Reply::text(text),
        (Some((name, arguments)), true) => return Reply::calling(&[(name, arguments)]),
        (None, false) => (json!({"role": "assistant", "content": text}), "stop"),
        (Some((name, arguments)), false) => {
            let call = json!({"id": "id0", "type": "function", "function": {"name": name, "arguments": arguments}});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let choice = json!({"index": 0, "message": message, "finish_reason": finish});
    Reply::json(
        &json!({"model": request.body["model"], "choices": [choice], "usage": {"prompt_tokens": 20, "completion_tokens": 5}}),
    )
}
