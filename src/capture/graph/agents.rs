//! The agents of a run, and what each is called.

use std::collections::HashSet;
use std::sync::Arc;

/// Where a name is from. The surest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Person,
    Header,
    Contract,
    /// It is in the agent's own prompt, where a framework puts it.
    Framework,
    Transfer,
    /// It is on a message that quotes the agent.
    Signature,
    Router,
    /// It is the one agent that its receiver could transfer to, and that it could not itself.
    Elimination,
    Tool,
    /// The first sentence that another agent's instructions lack, where both begin alike.
    Difference,
    /// `You are NAME.`
    Prompt,
    FirstWords,
}

impl Source {
    /// Whether it is what the app calls the agent, and not only a likely word for it.
    pub fn is_firm(self) -> bool {
        self <= Self::Signature
    }
}

pub type Name = (Source, String);

#[derive(Clone, Default)]
pub struct Agent {
    /// The surest first.
    pub names: Vec<Name>,
    /// These two are those of its first request.
    pub instructions: Arc<str>,
    pub tools: Arc<[String]>,
    pub turns: Vec<usize>,
    /// Whether a conversation has begun with it.
    pub is_entry: bool,
}

impl Agent {
    /// Gives whether it is news.
    pub fn add_name(&mut self, name: Name) -> bool {
        if name.0 == Source::Person {
            self.names.retain(|(source, _)| *source != Source::Person);
        }
        let is_new = !self.names.contains(&name);
        if is_new {
            self.names.insert(self.names.partition_point(|(source, _)| *source <= name.0), name);
        }
        is_new
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.iter().any(|(source, own)| own == name && *source != Source::FirstWords)
    }

    pub fn firm_names(&self) -> impl Iterator<Item = &str> {
        let from_the_app = self.names.iter().filter(|(source, _)| source.is_firm() && *source >= Source::Framework);
        from_the_app.map(|(_, name)| name.as_str())
    }

    /// A router that leads to it by several answers is sorting the work, and not naming the agent.
    fn usable_names(&self) -> impl Iterator<Item = &Name> {
        let is_sorted_to = self.names.iter().filter(|(source, _)| *source == Source::Router).count() > 1;
        self.names.iter().filter(move |(source, _)| *source != Source::Router || !is_sorted_to)
    }
}

/// A name for each. It goes to the surest claim, and then to the earliest. The user's names take the place of those
/// afterwards, so that naming one agent renames no other, and two can be given the same.
pub fn settle_names<'a>(agents: impl Iterator<Item = &'a Agent>) -> Vec<String> {
    let agents = Vec::from_iter(agents);
    let claims = agents.iter().enumerate().flat_map(|(index, it)| it.usable_names().map(move |name| (index, name)));
    let mut claims = Vec::from_iter(claims.filter(|(_, (source, _))| *source != Source::Person));
    claims.sort_by_key(|(_, (source, _))| *source);
    let (mut names, mut taken) = (vec![String::new(); agents.len()], HashSet::new());
    for (index, (source, name)) in claims {
        if names[index].is_empty() && taken.insert(name.clone()) && *source > Source::Contract {
            names[index].clone_from(name);
        }
    }
    for (index, (name, agent)) in names.iter_mut().zip(&agents).enumerate().filter(|(_, (name, _))| name.is_empty()) {
        let stem = agent.usable_names().next().map_or("agent", |(_, name)| name);
        // Trying every number for each of thousands of agents would take long.
        let mut numbered = (2..10).chain(index.max(10)..).map(|number| format!("{stem}_{number}"));
        *name = numbered.find(|name| taken.insert(name.clone())).unwrap_or_default();
    }
    for (name, agent) in names.iter_mut().zip(agents) {
        agent.names.first().filter(|it| it.0 <= Source::Contract).into_iter().for_each(|it| name.clone_from(&it.1));
    }
    names
}
