//! The tool servers of a run. Each is started when it is first needed, and ends with the run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tokio::sync::OnceCell;

use crate::base::{Error, Result};
use crate::engine;
use crate::mcp::Server;
use crate::pipeline::{Agent, Tool};
use crate::protocol::ToolDefinition;

type Cell = Arc<OnceCell<Result<Arc<Server>>>>;

#[derive(Default)]
pub struct Toolbox {
    servers: HashMap<String, Cell>,
    /// Those that were found dead and started again, and have not been called since.
    restarted: HashSet<String>,
}

/// A server that is yet to answer. Arms that need the same one share its start.
pub struct Starting {
    pub name: String,
    cell: Cell,
}

/// Why a server cannot be used now.
pub enum NotReady {
    Starting(Starting),
    Failed(Error),
}

impl Starting {
    pub async fn finish(&self) {
        self.cell.get_or_init(async || Server::connect(&self.name).await.map(Arc::new)).await;
    }
}

impl Toolbox {
    /// Gives those that failed to start another chance.
    pub fn start_over(&mut self) {
        self.servers.retain(|_, cell| matches!(cell.get(), Some(Ok(_))));
        self.restarted.clear();
    }

    /// For one that may be in any state, after a call that got no answer.
    pub fn discard(&mut self, name: &str) {
        self.servers.remove(name);
    }

    fn server(&mut self, name: &str) -> Result<Arc<Server>, NotReady> {
        let cell = self.servers.entry(name.to_owned()).or_default();
        let started =
            cell.get().ok_or_else(|| NotReady::Starting(Starting { name: name.to_owned(), cell: cell.clone() }))?;
        started.clone().map_err(NotReady::Failed)
    }

    /// One that has ended while it was idle is started again, once.
    pub fn server_for(&mut self, tool: &Tool) -> Result<Arc<Server>, NotReady> {
        let name = tool.parts().0;
        if !self.server(name)?.is_open() && self.restarted.insert(name.to_owned()) {
            self.discard(name);
        }
        self.server(name)
    }

    pub fn note_call(&mut self, name: &str) {
        self.restarted.remove(name);
    }

    /// What the agent's model is told that it can call.
    pub fn offers(&mut self, agent: &Agent) -> Result<Vec<ToolDefinition>, NotReady> {
        let receipt = agent.tools.receipt.map(engine::receipt_offer).map(Ok);
        let offer = |tool: &Tool| {
            let server = self.server(tool.parts().0)?;
            let found = server.tool(tool.parts().1).map_err(NotReady::Failed)?;
            Ok(ToolDefinition { name: tool.alias.clone(), ..found.offer.clone() })
        };
        receipt.into_iter().chain(agent.tools.listed.iter().map(offer)).collect()
    }
}
