//! The habits by which frameworks show who hands work to whom. Each has a file, and a line in `ALL`.

mod adk;
mod autogen;
mod crewai;
mod habits;
mod langgraph;
mod openai_agents;
mod smolagents;

use habits::{Habits, HandoffTool, Receiver};

use crate::base::json;
use crate::session::{Message, Role, ToolRequest};

/// The first that knows a tool decides, so one with a whole name goes before one with a prefix.
const ALL: [Habits; 6] =
    [adk::HABITS, crewai::HABITS, langgraph::HABITS, openai_agents::HABITS, autogen::HABITS, smolagents::HABITS];

/// `Billing Specialist` and `billing_specialist` are one agent.
pub fn slug(name: &str) -> String {
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase().chars().take(48).collect()
}

fn handoff_in(call: &ToolRequest) -> Option<(&'static HandoffTool, String)> {
    let receiver = |tool: &HandoffTool| match tool.receiver {
        Receiver::AfterPrefix(prefix) => call.name.strip_prefix(prefix).map(slug),
        Receiver::InArgument { tool, argument } if tool == call.name => {
            json::parse(&call.arguments).ok()?[argument].as_str().map(slug)
        }
        Receiver::InArgument { .. } => None,
    };
    let mut tools = ALL.iter().flat_map(|habits| habits.handoff_tools);
    tools.find_map(|tool| Some((tool, receiver(tool)?))).filter(|(_, name)| !name.is_empty())
}

/// A call that gives work to another agent.
pub struct Handover {
    pub receiver: String,
    /// The argument that names the receiver, unless the tool's own name does.
    pub argument: Option<&'static str>,
    pub sender_goes_on: bool,
}

pub fn handover(call: &ToolRequest) -> Option<Handover> {
    handoff_in(call).map(|(tool, receiver)| {
        let argument = if let Receiver::InArgument { argument, .. } = tool.receiver { Some(argument) } else { None };
        Handover { receiver, argument, sender_goes_on: tool.sender_goes_on }
    })
}

/// Whether a tool gives work to another agent, whatever it is called with.
pub fn is_a_handoff_tool(name: &str) -> bool {
    ALL.iter().flat_map(|habits| habits.handoff_tools).any(|it| match it.receiver {
        Receiver::AfterPrefix(prefix) => name.starts_with(prefix),
        Receiver::InArgument { tool, .. } => tool == name,
    })
}

/// The agent that a call gives work to, if it is that kind of call.
pub fn receiver(call: &ToolRequest) -> Option<String> {
    handoff_in(call).map(|(_, name)| name)
}

/// The same, if its sender does not go on afterwards.
pub fn handed_over_to(call: &ToolRequest) -> Option<String> {
    handoff_in(call).filter(|(tool, _)| !tool.sender_goes_on).map(|(_, name)| name)
}

/// The agent whose name is on a message. On a tool's result, that field names the tool.
pub fn sender_of(message: &Message) -> Option<String> {
    let sent = message.raw.as_ref().filter(|_| message.role != Role::Tool)?.spelled_out();
    let mut fields =
        ALL.iter().filter_map(|habits| habits.sender_field).filter(|field| sent.contains(field)).peekable();
    let sent = fields.peek().and_then(|_| json::parse(&sent).ok()).filter(|sent| sent.get("role").is_some())?;
    fields.find_map(|field| sent[field].as_str()).map(slug).filter(|name| !name.is_empty() && name != "user")
}

/// The name that a framework has put in the prompt of an agent.
pub fn own_name(system: &str, opening: &str) -> Option<String> {
    ALL.iter().find_map(|habits| (habits.own_name)(system, opening)).map(slug).filter(|name| !name.is_empty())
}

pub fn own_instructions(system: &str) -> &str {
    ALL.iter().find_map(|habits| (habits.own_instructions)(system)).unwrap_or(system).trim()
}

/// The calls that a reply makes, also those that are only written in its text.
pub fn calls_in(text: &str, calls: &[ToolRequest]) -> Vec<ToolRequest> {
    if calls.is_empty() { ALL.iter().flat_map(|habits| (habits.calls_in_text)(text)).collect() } else { calls.to_vec() }
}

/// Whether a message is a part of the conversation so far, and not one that the app has composed for this agent.
pub fn is_history(message: &Message) -> bool {
    let mut openings = ALL.iter().filter_map(|habits| habits.history_opening);
    message.role == Role::Assistant || openings.any(|it| message.text.starts_with(it)) || sender_of(message).is_some()
}
