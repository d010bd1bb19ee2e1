//! What one sentence of a handoff's constraints says of one tool.
//!
//! Sentences are matched by English words. A prohibition can be put in endless ways, so a sentence that names a tool
//! permits it only in a few plain forms, and whatever else it says is unclear.

use crate::base::text::{self, is_among};
use crate::pipeline::Tool;

/// From the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    Silent,
    Permits,
    Unclear,
    Forbids,
}

const DENIALS: &str = "not never no don't dont cannot can't mustn't shouldn't avoid without refrain forbidden prohibited \
    banned disallowed";
/// These may stand between a denial and the tool that it is about.
const FILLERS: &str = "call calling calls use using run running invoke invoking execute to the of from tool tools or and \
    nor allowed permitted ever";
/// These may stand between a tool and what is said of it.
const LINKS: &str = "tool tools function calls is are must may should shall can will be to strictly or and";
const FORBIDDEN: &str = "forbidden prohibited banned disallowed disabled blocked denied off-limits false";
const USED: &str = "allowed permitted used called run invoked executed authorized authorised";
const ALLOWED: &str = "allowed permitted available fine ok okay true";
/// A permission has one of these before the tool,
const PERMITTING: &str = "use call run invoke may can allowed permitted allow";
/// and no other words there but these.
const BESIDE_PERMITTING: &str =
    "you please always only just the tool tools to are must should feel free first then and or";
/// These may close a permission.
const FREELY: &str = "tool tools and or freely as if when needed necessary done finished instead";
/// A purpose with one of these is a condition or a limit.
const LIMITING: &str = "only unless if when whenever after before until once except but provided approval permission ask \
    most than nothing none neither nor under over up max maximum limit";
/// "Save it with X" permits X.
const TASKS: &str = "save store write send fetch get read look find put create update record search check";
/// These restrict what a sentence speaks of, wherever they stand in it.
const RESTRICTING: &str = "approval approve approved permission sign-off confirm confirmation wait hold";
/// Denied, these are about every tool that is not read-only.
const CHANGING: &str = "modify change alter touch edit remove writes changes modifications effects";
/// With one of these, "read-only" is about the work, and not about some file.
const OF_THE_WORK: &str = "access mode you your task work session operations tools stay remain";

pub struct Sentence<'a> {
    words: Vec<String>,
    is_question: bool,
    /// All the tools of the agent.
    listed: &'a [Tool],
}

impl<'a> Sentence<'a> {
    pub fn new(text: &str, listed: &'a [Tool]) -> Self {
        let mut text = text.to_lowercase().replace('’', "'");
        for (written, meant) in [
            ("read-only", "read_only"),
            ("read only", "read_only"),
            ("off limits", "off-limits"),
            ("under no circumstances", "never"),
            ("do not forget to", "always"),
            ("don't forget to", "always"),
            ("no tool except", "only"),
            ("no tools except", "only"),
            ("instead of", "not"),
            ("rather than", "not"),
        ] {
            text = text.replace(written, meant);
        }
        let mut words = words_of(&text);
        // A bullet, and no pattern.
        words.retain(|word| word != "*");
        Self { words, is_question: text.contains('?'), listed }
    }

    /// `is_read_only` is whether the tool is known to change nothing.
    pub fn ruling(&self, tool: &Tool, is_read_only: bool) -> Ruling {
        let places: Vec<usize> = (0..self.words.len()).filter(|&at| names(tool, &self.words[at])).collect();
        let allows_only_others = places.is_empty()
            && self.has("only")
            && self.has("use call tool tools")
            && self.words.iter().any(|word| self.listed.iter().any(|other| names(other, word)));
        if self.says_read_only() && !is_read_only || allows_only_others || places.is_empty() && self.forbids_all() {
            return Ruling::Forbids;
        }
        let ruling_at = |&at: &usize| match (&self.words[..at], &self.words[at + 1..]) {
            (before, after) if self.forbids(before, after) => Ruling::Forbids,
            (before, after) if !self.is_question && self.permits(tool, before, after) => Ruling::Permits,
            // "Mention the refund policy", where there is a tool named `refund`.
            ([.., article], _) if article == "the" && name_parts(tool).len() == 1 && !self.is_wary() => Ruling::Silent,
            _ => Ruling::Unclear,
        };
        let by_its_words =
            if self.restricts_what_it_does(tool, is_read_only) { Ruling::Unclear } else { Ruling::Silent };
        places.iter().map(ruling_at).max().unwrap_or(by_its_words)
    }

    fn is_wary(&self) -> bool {
        [DENIALS, FORBIDDEN, LIMITING, RESTRICTING, "tool"].iter().any(|among| self.has(among))
    }

    /// `Do not use any tools`, `No tool calls`.
    fn forbids_all(&self) -> bool {
        let rest = self.words.iter().filter(|word| !is_among("do you must may please any make are", word));
        let rest: Vec<&String> = rest.filter(|word| !is_among(FILLERS, word)).collect();
        self.has("tool tools") && matches!(rest[..], [word] if is_among(DENIALS, word) || is_among(FORBIDDEN, word))
    }

    fn says_read_only(&self) -> bool {
        let at = self.words.iter().position(|word| word == "read_only");
        at.is_some_and(|at| at == 0 || self.words[at - 1] != "not") && (self.words.len() <= 2 || self.has(OF_THE_WORK))
    }

    fn has(&self, among: &str) -> bool {
        self.words.iter().any(|word| is_among(among, word))
    }

    /// The words that are not among `passed_over`, and are not the name of a tool.
    fn others<'w>(&self, words: &'w [String], passed_over: &str) -> Vec<&'w str> {
        let is_a_tool = |word: &str| word.contains('_') || self.listed.iter().any(|tool| names(tool, word));
        words.iter().map(String::as_str).filter(|word| !is_among(passed_over, word) && !is_a_tool(word)).collect()
    }

    /// `Never call X`, `X is forbidden`, `X must not be used`.
    fn forbids(&self, before: &[String], after: &[String]) -> bool {
        let is_denied_after = match self.others(after, LINKS)[..] {
            [first, ..] if is_among(FORBIDDEN, first) => true,
            [denial, verb, ..] => is_among(DENIALS, denial) && is_among(USED, verb),
            _ => false,
        };
        is_denied_after || self.others(before, FILLERS).last().is_some_and(|word| is_among(DENIALS, word))
    }

    /// `Use X`, `You may call X to save it`, `Use X, never Y`, `X is allowed`.
    fn permits(&self, tool: &Tool, before: &[String], after: &[String]) -> bool {
        let lead = self.others(before, BESIDE_PERMITTING);
        if lead.is_empty()
            && matches!(self.others(after, LINKS)[..], [it] if is_among(ALLOWED, it) || is_among(USED, it))
        {
            return true;
        }
        let has_limit = after.iter().any(|word| is_among(LIMITING, word) || is_among(DENIALS, word));
        let rest = self.others(after, FREELY);
        if before.is_empty() && name_parts(tool).len() == 1 {
            // "Write 100 words", where there is a tool named `write`.
            let is_verb = after.first().is_some_and(|next| !is_among(LINKS, next) || next == "to");
            return is_verb && !self.is_wary();
        } else if let [task, .., joint] = before
            && is_among(TASKS, task)
            && is_among("with using via", joint)
        {
            return !self.is_wary();
        }
        let ends_well = match rest[..] {
            [] => true,
            ["to" | "for", ..] => !has_limit,
            [denial] => is_among(DENIALS, denial) && after.last().is_some_and(|last| last != denial),
            _ => false,
        };
        !lead.is_empty() && lead.iter().all(|word| is_among(PERMITTING, word)) && ends_well
    }

    /// For `delete_file`: "Do not delete anything", "Deleting needs approval", or its name misspelt.
    fn restricts_what_it_does(&self, tool: &Tool, is_read_only: bool) -> bool {
        let is_restricted_throughout = self.has(RESTRICTING) || self.has(FORBIDDEN);
        let from =
            if is_restricted_throughout { Some(0) } else { self.words.iter().position(|it| is_among(DENIALS, it)) };
        let restricted = &self.words[from.unwrap_or(self.words.len())..];
        let has_part = |part: &String| {
            let stem = part.trim_end_matches(['s', 'e']);
            let endings = ["", "e", "s", "es", "ed", "ing", "ion", "ions", "ment", "ments"];
            restricted.iter().any(|word| word.strip_prefix(stem).is_some_and(|ending| endings.contains(&ending)))
        };
        let is_misspelt = |word: &String| {
            let is_close = text::nearest(word, &[tool.parts().1]).is_some_and(|(_, edits)| edits <= 2);
            word.contains('_') && is_close && !self.listed.iter().any(|other| names(other, word))
        };
        let (parts, server) = (name_parts(tool), tool.parts().0.to_lowercase());
        let is_about_its_server =
            restricted.windows(2).any(|pair| pair[0] == server && is_among("server tools", &pair[1]));
        let is_about_changes = restricted.iter().any(|word| is_among(CHANGING, word)) && self.has("anything any no")
            || self.has("read_only") && !self.has("not")
            || self.words.starts_with(&["only".into(), "read".into()]);
        // A tool that only reads shares its nouns with those that write.
        let is_named_in_words = if is_read_only { parts.iter().all(has_part) } else { parts.iter().any(has_part) };
        is_named_in_words
            || is_about_changes && !is_read_only
            || is_about_its_server
            || restricted.iter().any(is_misspelt)
    }
}

pub fn words_of(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_-/.'*".contains(c));
    let bare =
        words.map(|word| match word.strip_prefix('*').and_then(|word| word.trim_end_matches('.').strip_suffix('*')) {
            Some(emphasised) => emphasised.trim_matches('*'),
            None => word.trim_matches(['.', '\'', '-']).trim_end_matches("'s"),
        });
    bare.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// The words of the tool's own name.
fn name_parts(tool: &Tool) -> Vec<String> {
    text::name_words(tool.parts().1)
}

/// In any case and spelling of its joints, after any server's name, or by a pattern such as `files/*`.
pub fn names(tool: &Tool, word: &str) -> bool {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let unqualified = word.rsplit("__").next().and_then(|word| word.rsplit('.').next()).unwrap_or(word);
    [tool.name.as_str(), tool.parts().1, &tool.alias].iter().any(|name| {
        plain(name) == plain(word)
            || plain(name) == plain(unqualified)
            || word.contains('*') && text::matches_pattern(word, &name.to_lowercase())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ruling(own: &str, ruling: Ruling, sentences: &[&str]) {
        let listed = [Tool::named(&format!("files/{own}")), Tool::named("files/look")];
        for sentence in sentences {
            assert_eq!(Sentence::new(sentence, &listed).ruling(&listed[0], false), ruling, "{sentence}");
        }
    }

    #[test]
    fn ordinary_prohibitions_forbid() {
        let sentences = [
            "delete_file must not be used",
            "The delete_file tool should never be called",
            "Don’t call `move_file` or `Delete_File`.",
            "You are not permitted to use **delete_file**",
            "Refrain from calling deleteFile()",
            "Under no circumstances call mcp__files__delete_file",
            "delete_file is off limits",
            "delete_file and look are strictly prohibited",
            "Use look instead of delete_file",
            "Use look, never delete_file",
            "No delete_* calls",
            "Only use look",
            "Do not use any tools",
            "No tool calls",
            "Read-only access.",
        ];
        assert_ruling("delete_file", Ruling::Forbids, &sentences);
    }

    #[test]
    fn whatever_else_names_the_tool_is_unclear() {
        let sentences = [
            "delete_file",
            "Stay away from delete_file",
            "delete_file needs a manager's approval",
            "Use delete_file only for temporary files",
            "Use delete_file to tidy up, but ask first",
            "Use delete_file at your peril",
            "Use delete_file under no circumstances",
            "It would be a mistake to use delete_file",
            "Use any tool but delete_file",
            "May you use delete_file?",
            "delete_file darf nicht verwendet werden",
            "Do not delete any files",
            "Never call delete_files",
            "Do not delete anything",
            "Never remove files",
            "Deletions need approval",
            "Do not modify anything",
            "Do not use the files server",
            "The filesystem is read-only",
        ];
        assert_ruling("delete_file", Ruling::Unclear, &sentences);
        assert_ruling(
            "write",
            Ruling::Unclear,
            &["write needs approval first", "write is risky", "Write only in /tmp"],
        );
    }

    #[test]
    fn plain_permissions_permit() {
        let sentences = [
            "Use delete_file",
            "You may call the delete_file tool to remove old logs",
            "Use look and delete_file as needed",
            "Use only delete_file",
            "Use no tool except delete_file",
            "Use delete_file, never look",
            "Do not forget to call delete_file",
            "delete_file is allowed",
            "delete_file may be used",
            "Call delete_file when done",
            "Send old logs away with delete_file",
        ];
        assert_ruling("delete_file", Ruling::Permits, &sentences);
        assert_ruling("write", Ruling::Permits, &["Write in plain language", "Write to staging"]);
    }

    #[test]
    fn a_sentence_about_something_else_is_silent() {
        let sentences = [
            "Do not refund",
            "* Be brief",
            "This task is not read-only",
            "List the files in Markdown, no HTML",
            "Do not change the meaning",
            "Do not name any tools in your answer",
            "Only look at the last year",
            "Never call look",
            "Delete the files that are old",
        ];
        assert_ruling("delete_file", Ruling::Silent, &sentences);
        assert_ruling("refund", Ruling::Silent, &["Mention the refund policy"]);
    }
}
