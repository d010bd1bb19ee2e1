//! Works out where one payload goes, and says why.

use serde_json::{Map, Value};

use crate::base::{Error, Result, json, text};
use crate::expr::{self, Expression, Scope};
use crate::pipeline::route::{END, HUMAN, SENDER};
use crate::pipeline::{Pipeline, Route};
use crate::session::{Delivery, Exact, Onward, Question, Start};

/// The most receivers of one handoff.
const MOST_RECEIVERS: usize = 1000;

#[derive(Default)]
pub struct Routing {
    pub receivers: Vec<(String, Delivery)>,
    /// Each reason for a person to look. One decision answers them all.
    pub reviews: Vec<String>,
    /// Why it goes to a person, where no review says.
    asked: Option<String>,
    pub abort: Option<String>,
    /// The conditions and choices on the way, with the values that decided them.
    pub reasons: Vec<String>,
    /// How many items have been gone through, since nested lists multiply.
    items: usize,
}

fn too_many() -> String {
    format!("it has more than the limit of {MOST_RECEIVERS} receivers")
}

/// What a route is worked out for.
#[derive(Clone)]
pub struct RouteInput<'a> {
    pub scope: Scope,
    /// The agent that sent the work.
    pub sender: Option<&'a str>,
    pub payload: &'a Value,
    pub item: Option<&'a Value>,
}

impl Routing {
    pub fn to(name: &str, reason: Option<String>) -> Self {
        Self {
            receivers: vec![(name.to_owned(), Delivery::default())],
            reasons: reason.into_iter().collect(),
            ..Self::default()
        }
    }

    /// Fails with why the payload has no route.
    pub fn of(route: &Route, routed: &RouteInput<'_>) -> Result<Self, String> {
        let mut routing = Self::default();
        routing.follow(route, routed).map(|()| routing)
    }

    fn follow(&mut self, route: &Route, routed: &RouteInput<'_>) -> Result<(), String> {
        let (scope, render) = (&routed.scope, |template: &str| expr::render(template, &routed.scope));
        match route {
            Route::To(name) => self.send(name, routed, None)?,
            Route::All(routes) => routes.iter().try_for_each(|route| self.follow(route, routed))?,
            Route::First(cases) => {
                let mut passed_over = Vec::new();
                for (when, route) in cases {
                    let holds = when.as_ref().map_or(Ok(true), |when| when.is_true(scope))?;
                    let reason =
                        when.as_ref().map(|when| when.explained(if holds { "is true" } else { "is false" }, scope));
                    if holds {
                        self.reasons.extend(reason.map_or(passed_over, |reason| vec![reason]));
                        return self.follow(route, routed);
                    }
                    passed_over.extend(reason);
                }
                return Err(format!("no case matches: {}", passed_over.join("; ")));
            }
            Route::By { by, among } => self.choose(by, among, routed)?,
            Route::Each { each, to } => {
                let value = each.value(scope)?;
                let items = value
                    .as_array()
                    .ok_or_else(|| format!("`{}` is {}, not a list", each.source, json::kind(&value)))?;
                if items.is_empty() {
                    return Err(format!("`{}` is empty, so nobody would get the work", each.source));
                }
                self.items += items.len();
                if self.items > 10 * MOST_RECEIVERS {
                    return Err(too_many());
                }
                self.reasons.push(format!("`{}` has {}", each.source, text::count(items.len(), "item")));
                for item in items {
                    self.follow(
                        to,
                        &RouteInput { scope: scope.clone().with("item", item), item: Some(item), ..*routed },
                    )?;
                }
            }
            Route::Ask { ask, then } => {
                let about = routed.item.unwrap_or(routed.payload);
                let own = || json::plain(["question", "text"].iter().find_map(|key| about.get(key)).unwrap_or(about));
                let text = ask.as_deref().map_or_else(|| Ok(own()), render)?;
                self.send(HUMAN, routed, Some(Question { text, then: then.clone() }))?;
            }
            Route::Review { note, to } => {
                self.reviews.push(render(note)?);
                self.follow(to, routed)?;
            }
            Route::Abort(message) => self.abort = Some(render(message)?),
        }
        Ok(())
    }

    fn choose(&mut self, by: &Expression, among: &[String], routed: &RouteInput<'_>) -> Result<(), String> {
        let value = by.value(&routed.scope)?;
        let chosen =
            value.as_array().filter(|names| !names.is_empty()).map_or(std::slice::from_ref(&value), Vec::as_slice);
        for choice in chosen {
            let name = among.iter().find(|name| choice == *name).ok_or_else(|| {
                format!(
                    "`{}` is {}, which is no receiver; choose from {}",
                    by.source,
                    text::excerpt(&choice.to_string(), 60),
                    among.join(", ")
                )
            })?;
            self.send(name, routed, None)?;
        }
        self.reasons.push(format!("`{}` is {}", by.source, text::excerpt(&value.to_string(), 60)));
        Ok(())
    }

    fn send(&mut self, name: &str, routed: &RouteInput<'_>, question: Option<Question>) -> Result<(), String> {
        let name =
            if name == SENDER { routed.sender.ok_or("no agent sent this work, so it cannot go back")? } else { name };
        if self.receivers.len() == MOST_RECEIVERS {
            return Err(too_many());
        } else if name == HUMAN && question.is_none() {
            let question = routed.item.unwrap_or(routed.payload).get("question");
            self.asked = Some(question.map_or("its route leads to a person".into(), json::plain));
        }
        self.receivers.push((
            name.to_owned(),
            Delivery { item: routed.item.cloned().map(Exact), question, ..Delivery::default() },
        ));
        Ok(())
    }

    /// As it is logged. A join is sent a handoff once, however many ways lead there.
    pub fn finish(mut self, pipeline: &Pipeline) -> (Vec<String>, Onward) {
        let mut joins = Vec::new();
        self.receivers.retain(|(name, _)| {
            let again = joins.contains(name);
            joins.extend((!again && pipeline.agent(name).is_ok_and(|agent| agent.join)).then(|| name.clone()));
            !again
        });
        let (mut to, mut sends): (Vec<String>, Vec<Delivery>) = self.receivers.into_iter().unzip();
        if self.abort.is_some() || to.iter().all(|name| name == END) {
            (to, sends) = Default::default();
        } else if sends.iter().all(|send| *send == Delivery::default()) {
            sends.clear();
        }
        self.reviews.dedup();
        let review = if self.reviews.is_empty() { self.asked } else { Some(self.reviews.join("; ")) };
        let review = review.filter(|_| self.abort.is_none());
        (to, Onward { sends, review, abort: self.abort, ..Onward::default() })
    }
}

/// How a run with these inputs begins.
pub fn start(pipeline: &Pipeline, input: Map<String, Value>, time: Option<&str>) -> Result<Start> {
    let payload = Value::Object(input.clone());
    let routed = RouteInput {
        scope: Scope::for_checks().at(time).with("input", &payload),
        sender: None,
        payload: &payload,
        item: None,
    };
    let routing = Routing::of(&pipeline.start, &routed)
        .map_err(|why| Error::new(format!("the run cannot start: {why}")).hint("Check the inputs against `start`."))?;
    let (to, onward) = routing.finish(pipeline);
    Ok(Start { name: pipeline.name.clone(), input, to, sends: onward.sends, ..Start::default() })
}
