//! The habits by which frameworks show who hands work to whom. Each has a file, and a line in `ALL`.

mod adk;
mod autogen;
mod crewai;
mod habits;
mod langgraph;
mod openai_agents;

use habits::{Habits, HandoffTool, Receiver};

use crate::base::json;
use crate::session::{Message, ToolRequest};

/// The first that knows a tool decides, so one with a whole name goes before one with a prefix.
const ALL: [Habits; 5] = [adk::HABITS, crewai::HABITS, langgraph::HABITS, openai_agents::HABITS, autogen::HABITS];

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

/// The agent that a call gives work to, if it is that kind of call.
pub fn receiver(call: &ToolRequest) -> Option<String> {
    handoff_in(call).map(|(_, name)| name)
}

/// The same, if its sender does not go on afterwards.
pub fn handed_over_to(call: &ToolRequest) -> Option<String> {
    handoff_in(call).filter(|(tool, _)| !tool.sender_goes_on).map(|(_, name)| name)
}

/// The agent whose name is on a message.
pub fn sender_of(message: &Message) -> Option<String> {
    let sent = json::parse(message.raw.as_deref()?).ok()?;
    ALL.iter().find_map(|habits| sent[habits.sender_field?].as_str()).map(slug)
}
