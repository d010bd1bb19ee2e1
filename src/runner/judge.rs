//! Asks a model what an expectation has put to `judge(…)`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::caller::Try;
use super::resend::{Again, Target};
use crate::base::{Error, ErrorKind, Result, text};
use crate::engine::{BRIEF, Checked, Claim, json_terms};
use crate::expr::Scope;
use crate::expr::judge::{Answer, Question};
use crate::handoff::{Contract, Opinion};
use crate::ops::ms_since;
use crate::provider::{Asker, Client, Endpoint};
use crate::session::{CallEvent, Message, Reply, ReplySource, Role, Run, Totals};

const TIMEOUT: Duration = Duration::from_secs(600);
/// For one expectation, which may ask in a loop.
const MOST_QUESTIONS: usize = 20;

pub struct Judge {
    endpoint: Result<Endpoint>,
    client: Client,
    /// Those that it was given, and its own.
    answers: Vec<Answer>,
    pub spent: Totals,
}

/// So that a run is shown to no provider that it has not been to.
fn last_model_of(run: &Run) -> Result<Endpoint> {
    let unnamed = || Error::new("there is no model to judge with").hint("Name one: --judge PROVIDER/NAME.");
    let mut answered =
        run.history().rev().filter_map(|(it, _)| Some((it, it.answer.as_ref().filter(|it| it.tool.is_none())?)));
    let (last, call) = answered.next().ok_or_else(unnamed)?;
    if !run.driver().follows_a_pipeline() {
        let target = Again::step(run, last.id).and_then(|step| Target::of(&step, run.replies().model()));
        return target.map(|target| target.endpoint).map_err(|_| unnamed());
    }
    let own = (call.reply.source != ReplySource::Scripted).then_some(call.reply.model.as_str());
    Endpoint::resolve(run.replies().model().or(own).ok_or_else(unnamed)?)
}

impl Judge {
    /// With no `model`, it is the one that answered last in the run.
    pub fn new(model: Option<&str>, run: &Run, answers: &[Answer]) -> Self {
        let endpoint = model.map_or_else(|| last_model_of(run), Endpoint::resolve);
        Self { endpoint, client: Client::default(), answers: answers.to_vec(), spent: Totals::default() }
    }

    /// Asks what has no answer yet.
    pub async fn settle(&mut self, claim: &Claim) -> Result<Checked> {
        for _ in 0..=MOST_QUESTIONS {
            let checked = claim.check(&self.answers);
            let Some(question) = checked.open else { return Ok(checked) };
            let answer = self.ask(question).await?;
            self.answers.push(answer);
        }
        Err(Error::new(format!("an expectation may ask at most {MOST_QUESTIONS} questions"))
            .hint("Ask about the whole."))
    }

    async fn ask(&mut self, asked: Question) -> Result<Answer> {
        let (endpoint, schema, mut this) = (self.endpoint.clone()?, Opinion::schema(), Try::default());
        let Question { question, about } = &asked;
        let messages = [
            (Role::System, format!("{BRIEF}{}", json_terms(&schema))),
            (Role::User, format!("{question}\n\nThe payload:\n{about}\n\nThe question again: {question}")),
        ];
        let messages = messages.map(|(role, text)| Arc::new(Message::added(role, text)));
        let asker = Asker { name: "judge", schema: Some(("opinion", &schema)), timeout: TIMEOUT, ..Asker::default() };
        let failed = |error: Error| error.prefixed(&format!("the judge {} ", endpoint.name)).of_kind(ErrorKind::Failed);
        let said = loop {
            tokio::time::sleep(this.wait).await;
            let (request, started) = (self.client.prepare(endpoint.clone(), &asker, &messages, &[])?, Instant::now());
            let sent = request.send(|_| (), std::future::pending()).await;
            if let Some(Err(mut failure)) = sent.result {
                self.client.learn(&request, asker.name, &failure);
                this = this
                    .after(&mut failure, &endpoint.name, 1)
                    .ok_or_else(|| failed(failure.error.prefixed("failed: ")))?;
                continue;
            }
            let reply = Reply { usage: sent.answer.usage, cost: endpoint.cost(&sent.answer), ..Reply::default() };
            self.spent.add(&CallEvent { reply, latency_ms: ms_since(started), ..CallEvent::default() });
            break sent.answer.text;
        };
        let payload = Contract::json(schema.clone())?.judge_reply(&said, &Scope::for_checks()).payload;
        let opinion = payload.ok_or_else(|| "it is not JSON".into()).and_then(|payload| Opinion::read(&payload));
        let Opinion { yes, reason } = opinion.map_err(|why| {
            let cause = format!("gave no verdict, because {why}: {}", text::excerpt(&said, 120));
            failed(Error::new(cause).hint("Try again, or name another with --judge."))
        })?;
        Ok(Answer { asked, yes, reason, model: endpoint.name })
    }
}
