//! Where an agent's payload goes next, and the reading of that from TOML.

use super::read_values::required;
use crate::base::Error;
use crate::base::toml_tree::Node;
use crate::expr::Expression;

pub const END: &str = "end";
pub const HUMAN: &str = "human";
pub const SENDER: &str = "sender";
/// The keys of a route that hold an expression, and those that hold a template.
pub(super) const EXPRESSIONS: [&str; 3] = ["when", "by", "each"];
pub(super) const TEMPLATES: [&str; 3] = ["ask", "review", "abort"];

#[derive(Clone)]
pub enum Route {
    /// An agent, `end`, `human` or `sender`.
    To(String),
    /// In parallel.
    All(Vec<Route>),
    /// The first whose condition holds. One with none always does.
    First(Vec<(Option<Expression>, Route)>),
    By {
        by: Expression,
        among: Vec<String>,
    },
    Each {
        each: Expression,
        to: Box<Route>,
    },
    /// A person types an answer, which goes to `then`.
    Ask {
        ask: Option<String>,
        then: String,
    },
    /// A person must approve it first.
    Review {
        note: String,
        to: Box<Route>,
    },
    /// The run fails, with this message.
    Abort(String),
}

impl Route {
    pub fn end() -> Self {
        Self::To(END.into())
    }

    /// The one agent or `end` that it always leads to, where it decides nothing.
    pub fn plain(&self) -> Option<&str> {
        match self {
            Self::To(name) if name != HUMAN && name != SENDER => Some(name),
            _ => None,
        }
    }

    /// Every name that it may lead to, in order. An abort leads to `end`, and a question on to its `then`.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::To(name) | Self::Ask { then: name, .. } => vec![name],
            Self::By { among, .. } => among.iter().map(String::as_str).collect(),
            Self::Abort(_) => vec![END],
            _ => self.children().into_iter().flat_map(Self::names).collect(),
        }
    }

    /// Whether it may lead to the end or to a person.
    pub fn has_exit(&self) -> bool {
        self.names().iter().any(|name| [END, HUMAN].contains(name))
    }

    fn children(&self) -> Vec<&Self> {
        match self {
            Self::All(routes) => routes.iter().collect(),
            Self::First(cases) => cases.iter().map(|(_, route)| route).collect(),
            Self::Each { to, .. } | Self::Review { to, .. } => vec![to],
            _ => Vec::new(),
        }
    }

    /// It and every route inside it.
    pub fn parts(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.children().into_iter().flat_map(Self::parts)).collect()
    }

    /// JSON Pointers to the fields of the payload that this part of a route reads.
    pub fn fields(&self) -> Vec<String> {
        let expressions: Vec<&Expression> = match self {
            Self::First(cases) => cases.iter().filter_map(|(when, _)| when.as_ref()).collect(),
            Self::By { by: expression, .. } | Self::Each { each: expression, .. } => vec![expression],
            _ => Vec::new(),
        };
        expressions.into_iter().flat_map(Expression::payload_fields).collect()
    }

    /// The names that get something else than the payload: an item of it, or a person's answer.
    pub fn indirect_names(&self) -> Vec<&str> {
        self.parts()
            .into_iter()
            .filter(|part| matches!(part, Self::Each { .. } | Self::Ask { .. }))
            .flat_map(Self::names)
            .collect()
    }

    /// `names` are those that it may use. Each mistake is reported, and gives `None`.
    pub(super) fn read(node: Node<'_>, names: &[&str]) -> Option<Self> {
        if node.as_str().is_some() {
            return name(node, names).map(Self::To);
        } else if node.is_table() && node.get("when").is_none() {
            return table(node, names);
        } else if !node.is_table() && !node.is_list() {
            node.report(Error::new(format!("`{}` must be an agent's name, a list or a table", node.key)));
            return None;
        }
        let items = if node.is_table() { vec![node] } else { node.items() };
        if items.is_empty() {
            node.report_with_hint("this route leads nowhere", "To end the run, write \"end\".");
            return None;
        }
        let read = |item: Node<'_>| if item.is_table() { table(item, names) } else { Self::read(item, names) };
        let cases: Vec<_> = items.iter().map(|item| (item.text("when").map(Expression::new), read(*item))).collect();
        let chooses = cases.iter().any(|(when, _)| when.is_some());
        if chooses
            && let Some(after) = cases.iter().position(|(when, _)| when.is_none()).and_then(|at| items.get(at + 1))
        {
            after.report_with_hint("this case is never reached", "The case with no `when` goes last.");
        }
        let cases: Vec<_> = cases.into_iter().map(|(when, route)| Some((when, route?))).collect::<Option<_>>()?;
        Some(if chooses { Self::First(cases) } else { Self::All(cases.into_iter().map(|(_, route)| route).collect()) })
    }
}

fn name(node: Node<'_>, names: &[&str]) -> Option<String> {
    node.one_of("agent", names.iter().copied()).map(String::from)
}

fn table(node: Node<'_>, names: &[&str]) -> Option<Route> {
    let has = |key: &str| node.get(key).is_some();
    let own: &[&str] = match () {
        () if has("by") || has("among") => &["by", "among"],
        () if has("abort") => &["abort"],
        () if has("then") || has("ask") => &["to", "then", "ask"],
        () => &["to", "each", "by", "then", "abort"],
    };
    node.allow(&[own, &["when", "review"]].concat());
    let need = |key: &str, what: &str| required(node, "this route", key, what);
    let route = match own[0] {
        "by" => {
            let by = need("by", "an expression, such as \"payload.to_agent\"");
            let among = need("among", "the names that may be chosen")?;
            let listed: Vec<_> = among.items().into_iter().map(|item| name(item, names)).collect();
            if listed.is_empty() {
                among.report(Error::new("`among` needs a name to choose"));
            }
            Route::By { by: Expression::new(by?.string()?), among: listed.into_iter().collect::<Option<_>>()? }
        }
        "abort" => Route::Abort(node.text("abort")?.to_owned()),
        _ if own.contains(&"ask") => {
            if need("to", "\"human\"")?.as_str() != Some(HUMAN) {
                let hint = "Write { to = \"human\", then = \"AGENT\" }.";
                node.report_with_hint("only a question has `then` and `ask`", hint);
            }
            let receivers: Vec<&str> = names.iter().copied().filter(|&name| name != HUMAN).collect();
            let then = name(need("then", "the agent that receives the answer")?, &receivers)?;
            Route::Ask { ask: node.text("ask").map(String::from), then }
        }
        _ => {
            let to = Route::read(need("to", "an agent, or any other route")?, names)?;
            match node.text("each") {
                Some(each) => Route::Each { each: Expression::new(each), to: Box::new(to) },
                None => to,
            }
        }
    };
    Some(match node.text("review") {
        Some(note) => Route::Review { note: note.to_owned(), to: Box::new(route) },
        None => route,
    })
}
