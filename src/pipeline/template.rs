//! An agent's system prompt or prompt, from the pipeline or from a file, with the files that it includes.

use super::source::Files;
use crate::base::toml_tree::{Mistake, Node, place_in_code};
use crate::base::{Error, text};
use crate::expr;

const DEEPEST: usize = 10;
const MOST_INCLUDES: usize = 200;
const LONGEST: usize = 32 << 20;

#[derive(Clone)]
pub struct Template {
    /// With the included texts in it.
    pub text: String,
    /// Its own text comes first.
    pub parts: Vec<Part>,
}

/// A text as its author wrote it.
#[derive(Clone)]
pub struct Part {
    /// As the pipeline names it. `None` where it stands in the pipeline.
    pub file: Option<String>,
    label: String,
    pub text: String,
}

impl Part {
    /// `node` is the setting that has or names the template.
    pub(super) fn report(&self, node: Node<'_>, line: usize, error: Error) {
        let offset = self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        match self.file {
            Some(_) => node.note(|| Mistake::new(&self.label, &self.text, offset, error)),
            None => node.report_on_line(line, error),
        }
    }

    /// With nothing in the place of its includes.
    pub(super) fn alone(&self) -> String {
        let emptied = expr::includes(&self.text).into_iter().map(|include| (include.place, String::new()));
        expr::with_included(&self.text, &Vec::from_iter(emptied))
    }
}

impl Template {
    /// From `key` or `key_file` of an agent.
    pub(super) fn read(agent: Node<'_>, key: &str, files: &mut Files<'_>) -> Option<Self> {
        let node = Self::setting(agent, key)?;
        let own = match (node.key == key, agent.get(key)) {
            (true, _) => Part { file: None, label: String::new(), text: node.string()?.to_owned() },
            (false, None) => part(node.string()?, files).map_err(|error| node.report(error)).ok()?,
            (false, Some(_)) => {
                node.report_with_hint(format!("this agent has both `{key}` and `{key}_file`"), "Keep one of them.");
                return None;
            }
        };
        let mut reader = Reader { node, files, parts: Vec::new(), within: Vec::new(), length: 0 };
        Some(Self { text: reader.whole(own), parts: reader.parts })
    }

    pub(super) fn setting<'t>(agent: Node<'t>, key: &str) -> Option<Node<'t>> {
        agent.get(&format!("{key}_file")).or_else(|| agent.get(key))
    }

    /// The file that it is read from.
    pub fn file(&self) -> Option<&String> {
        self.parts.first()?.file.as_ref()
    }

    /// The first part that has this in a tag, with the line.
    pub(super) fn find(&self, code: &str) -> Option<(&Part, usize)> {
        self.parts.iter().find_map(|part| Some((part, text::line_of(&part.text, place_in_code(&part.text, code)?))))
    }

    /// `prompts/writer.md:12`, for an error that quotes code which stands in a file.
    pub fn place_of(&self, error: &str) -> Option<String> {
        let (part, line) = error.split('`').skip(1).step_by(2).find_map(|code| self.find(code))?;
        Some(format!("{}:{line}", part.file.as_ref()?))
    }
}

fn part(name: &str, files: &mut Files<'_>) -> Result<Part, Error> {
    Ok(Part { file: Some(name.to_owned()), label: files.label(name), text: files.text(name)? })
}

struct Reader<'a, 'f> {
    node: Node<'a>,
    files: &'a mut Files<'f>,
    parts: Vec<Part>,
    /// The files that are being included.
    within: Vec<Option<String>>,
    length: usize,
}

impl Reader<'_, '_> {
    fn whole(&mut self, own: Part) -> String {
        self.length += own.text.len();
        self.parts.push(own.clone());
        self.within.push(own.file.clone());
        let mut texts = Vec::new();
        for include in expr::includes(&own.text) {
            let text = self.included(include.name).map_err(|error| {
                own.report(self.node, text::line_of(&own.text, include.place.start), error);
            });
            texts.push((include.place, text.unwrap_or_default()));
        }
        self.within.pop();
        expr::with_included(&own.text, &texts)
    }

    fn included(&mut self, name: Option<String>) -> Result<String, Error> {
        let Some(file) = &name else {
            return Err(Error::new("`include` takes one file name in quotes").hint("Write {% include \"tone.md\" %}."));
        };
        if self.within.contains(&name) {
            return Err(Error::new(format!("`{file}` includes itself")).hint("Take this `include` out."));
        } else if self.within.len() > DEEPEST || self.parts.len() > MOST_INCLUDES || self.length > LONGEST {
            let limits = format!("{MOST_INCLUDES} includes, {DEEPEST} deep and {} MB", LONGEST >> 20);
            return Err(Error::new(format!("a prompt is limited to {limits}")).hint("Include less."));
        }
        part(file, self.files).map(|part| self.whole(part))
    }
}
