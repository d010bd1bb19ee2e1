//! `judge(QUESTION)` in an expectation. It only looks up what a model has answered, and notes what is yet to be asked.

use std::sync::{Arc, Mutex, PoisonError};

use minijinja::{Error, ErrorKind, State, Value};
use serde::{Deserialize, Serialize};

use super::{Scope, values};

pub const JUDGE: &str = "judge";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub question: String,
    /// The text that is judged.
    pub about: String,
}

/// Part of the stored formats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    #[serde(flatten)]
    pub asked: Question,
    pub yes: bool,
    pub reason: String,
    pub model: String,
}

/// What an expression has put to the judge, in order.
#[derive(Clone, Default)]
pub struct Asked(Arc<Mutex<Vec<Question>>>);

impl Asked {
    pub fn take(&self) -> Vec<Question> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Scope {
    pub fn with_judge(self, answers: &[Answer], asked: &Asked) -> Self {
        let (answers, asked) = (answers.to_vec(), asked.clone());
        let judge = move |state: &State, question: String, arguments: &[Value]| {
            let about = arguments.first().cloned().or_else(|| state.lookup("output"));
            let nothing = || Error::new(ErrorKind::InvalidOperation, "there is nothing to judge");
            let about = about.filter(|it| !it.is_undefined()).ok_or_else(nothing)?;
            // A payload of plain text is judged as that text.
            let text = about.get_attr("text").ok().filter(|text| about.len() == Some(1) && text.as_str().is_some());
            let own = Question { question, about: values::display(state, &text.unwrap_or(about))? };
            let answer = answers.iter().find(|answer| answer.asked == own).map(|answer| answer.yes);
            let mut all = asked.0.lock().unwrap_or_else(PoisonError::into_inner);
            if !all.contains(&own) {
                all.push(own);
            }
            answer.ok_or_else(|| Error::new(ErrorKind::InvalidOperation, "it has not been judged"))
        };
        self.with_value(JUDGE, Value::from_function(judge))
    }
}
