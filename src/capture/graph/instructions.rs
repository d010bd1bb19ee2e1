//! What stays the same in an agent's instructions from call to call, and the names that they suggest.

use std::borrow::Cow;

use super::quotes::Quotes;
use crate::base::text::is_among;
use crate::base::words::{has_one_of, hash, plain_words, words};
use crate::capture::frameworks::{own_instructions, slug};

/// A heading or a label with one of these stands before text that the app has filled in.
const DATA: &str = "context document documents history conversation transcript notes state input question query \
    results result draft memory memories summary findings feedback data sources article text code report plan outline \
    research review reviews topic profile messages";
/// One with one of these tells the agent who it is.
const IDENTITY: &str = "you your role task job goal persona instructions agent mission objective focus specialty";
const CALENDAR: &str = "monday tuesday wednesday thursday friday saturday sunday january february march april june july \
    august september october november december";
/// A first message that begins with one of these is more likely an app's template than what a person has typed.
const ORDERS: &str = "you write rewrite summarize summarise translate classify extract generate create draft review \
    evaluate grade rate score judge critique check verify improve polish edit fix make add combine merge plan outline \
    list analyze analyse answer decide choose pick route given based using compare identify research propose suggest \
    turn convert format revise shorten expand assess produce compose synthesize label";
const ARTICLES: &str = "a an the";
const FILLERS: &str = "helpful assistant ai you your this these to of for in with and that who is are can only should must will if whether given following about job";
const MOST_NAME_WORDS: usize = 4;
/// The name of an agent that has no instructions.
const NAMELESS: &str = "app";

/// Two requests with the same `strict` key have the same instructions. The `loose` one also leaves out proper names.
#[derive(Clone, Copy)]
pub struct Keys {
    pub strict: u64,
    pub loose: u64,
}

/// The start of a message, if it reads like a template of the app's. Its order may also come last, after the data.
pub fn template(message: &str) -> Option<&str> {
    fn start_of(text: &str, takes_a_label: bool) -> Option<&str> {
        let start = text.split([':', '\n', '.', '?', '"', '{']).next().unwrap_or_default();
        let is_an_order = plain_words(start).next().is_some_and(|first| has_one_of(ORDERS, first));
        let is_short = start.split(' ').count() <= 8;
        let is_a_label = takes_a_label && is_short && text[start.len()..].starts_with(':') && !start.contains(',');
        // What follows is more and more likely to be data.
        let most = if is_a_label || role(start).is_some() { 8 } else { 4 };
        let end = start.match_indices(' ').nth(most - 1).map_or(start.len(), |(end, _)| end);
        (is_an_order || is_a_label).then(|| &start[..end])
    }
    start_of(message.trim(), true).or_else(|| start_of(message.trim().rsplit_once("\n\n")?.1, false))
}

/// Whether a first message reads like something that a person has typed.
pub fn is_from_a_person(message: &str) -> bool {
    let is_personal = message.trim().ends_with('?') || has_one_of("i my me we our hi hello thanks", message);
    message.len() < 1000 && is_personal && template(message).is_none()
}

/// The system prompt, or where that says nothing of the job, the start of the first message if that does.
pub fn instructions<'a>(system: &'a str, opening: &'a str) -> &'a str {
    let system = own_instructions(system);
    let is_general = system.is_empty() || plain_words(system).nth(6).is_none() && system.contains("helpful");
    is_general.then(|| template(opening)).flatten().unwrap_or(system)
}

/// The system prompt, with the start of the first message if the instructions are there.
pub fn known_by<'a>(system: &'a str, opening: &str) -> Cow<'a, str> {
    let own = instructions(system, opening);
    if system.contains(own) { system.into() } else { format!("{system}\n{own}").into() }
}

/// The sentences of a line, less any that introduces data and all after it. Gives whether there is such a one.
fn add_line<'a>(line: &'a str, quotes: &Quotes, kept: &mut Vec<&'a str>) -> bool {
    let is_a_heading = line.starts_with(['#', '<']) && plain_words(line).count() <= 6;
    for sentence in line.split(". ") {
        let (label, value) = sentence.split_once(':').unwrap_or((sentence, ""));
        let is_a_label = label.len() < sentence.len() || is_a_heading;
        let last_words = label.rsplitn(4, ' ').take(3).collect::<Vec<_>>().join(" ");
        if is_a_label && has_one_of(DATA, &last_words) && (!kept.is_empty() || plain_words(label).count() > 2) {
            kept.push(label);
            return true;
        }
        let is_short = plain_words(label).count() <= 3 && plain_words(value).count() <= 4;
        if is_a_label && is_short && !has_one_of(IDENTITY, label) {
            kept.push(label);
        } else if !quotes.has_most_of(&words(sentence)) {
            kept.push(sentence);
        }
    }
    false
}

/// Leaves out what is filled in: values after labels, numbers and dates, sections of data, and quoted replies.
pub fn keys(instructions: &str, quotes: &Quotes) -> Keys {
    let (mut kept, mut is_in_data, mut is_after_a_gap, mut announces_data) = (Vec::new(), false, true, false);
    let announces = |sentence: &str| has_one_of("following below retrieved", sentence) && has_one_of(DATA, sentence);
    for line in instructions.lines().map(str::trim) {
        let is_about_itself = plain_words(line).next().is_some_and(|first| has_one_of(IDENTITY, first));
        is_in_data &= !(is_after_a_gap && is_about_itself);
        is_after_a_gap = line.is_empty();
        is_in_data = is_in_data || if line.is_empty() { announces_data } else { add_line(line, quotes, &mut kept) };
        announces_data = !is_in_data && (announces_data || line.split(". ").any(announces));
    }
    if kept.is_empty() {
        kept.push(instructions);
    }
    let key = |keeps_names: bool| {
        let stable = kept.iter().flat_map(|sentence| {
            let is_a_role = role(sentence).is_some_and(|role| plain_words(role).count() <= MOST_NAME_WORDS + 1);
            plain_words(sentence).enumerate().filter(move |(at, word)| {
                let is_a_name = *at > 0 && word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
                let varies = word.contains(|c: char| c.is_ascii_digit()) || is_a_name && has_one_of(CALENDAR, word);
                is_a_role || !varies && (keeps_names || !is_a_name)
            })
        });
        hash(Vec::from_iter(stable.map(|(_, word)| word)))
    };
    Keys { strict: key(true), loose: key(false) }
}

fn role(sentence: &str) -> Option<&str> {
    ["You are ", "You're "].iter().find_map(|lead| sentence.strip_prefix(lead))
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split(". ")).map(str::trim).filter(|sentence| !sentence.is_empty())
}

/// Where two agents' instructions begin alike, a name for the first from what sets it apart.
pub fn name_apart(own: &str, other: &str) -> Option<String> {
    let first = sentences(own).next().filter(|first| Some(*first) == sentences(other).next())?;
    let (stated, by_words) = names(sentences(own).find(|it| *it != first && !other.contains(it))?);
    stated.or(by_words.into_iter().next())
}

/// `You are NAME.`, if they say so. And names made of their first words, the best first.
pub fn names(instructions: &str) -> (Option<String>, Vec<String>) {
    fn without<'a>(sentence: &'a str, left_out: &str) -> Vec<&'a str> {
        let clause = sentence.split(['.', ',', ':', '!', '\n']).next().unwrap_or_default();
        role(clause).unwrap_or(clause).split_whitespace().filter(|it| !is_among(left_out, &it.to_lowercase())).collect()
    }
    let named = |words: &[&str], most: usize| slug(&words[..words.len().min(most)].join(" "));
    let is_filled_in = |sentence: &&str| {
        let is_a_field = sentence.split_once(':').is_some_and(|(label, _)| plain_words(label).count() <= 2);
        let is_about_the_user = has_one_of("talking speaking chatting helping user customer", sentence)
            && plain_words(sentence).skip(1).any(|word| word.starts_with(char::is_uppercase))
            && plain_words(sentence).count() > 2 + MOST_NAME_WORDS;
        is_about_the_user
            || role(sentence).is_none()
                && (is_a_field || sentence.starts_with('#') || sentence.contains(|c: char| c.is_ascii_digit()))
    };
    let first = sentences(instructions).find(|it| !is_filled_in(it)).unwrap_or(instructions);
    let (all, telling) = (without(first, ARTICLES), without(first, &format!("{ARTICLES} {FILLERS}")));
    let stated = role(first).filter(|_| all.len() <= MOST_NAME_WORDS).map(|_| named(&all, MOST_NAME_WORDS));
    let mut names = Vec::from([2, 3, 4].map(|most| named(&telling, most)));
    names.push(named(&without(instructions, ARTICLES), 2));
    names.retain(|name| !name.is_empty());
    names.extend(names.is_empty().then(|| NAMELESS.to_owned()));
    (stated.filter(|name| !name.is_empty()), names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_app_fills_in_does_not_make_another_agent() {
        let key = |(system, opening)| keys(instructions(system, opening), &Quotes::default()).strict;
        for (one, other, is_the_same) in [
            (("Plan: pro. Pick a desk.", ""), ("Plan: free trial. Pick a desk.", ""), true),
            (("Plan: pro. Pick a desk.", ""), ("Plan: pro. Arrange a return.", ""), false),
            (
                ("Book rooms. Today is Monday, 2 March 2026.", ""),
                ("Book rooms. Today is Friday, 3 April 2026.", ""),
                true,
            ),
            (("Answer from this.\n<context>\nTides.\n\n# Moon", ""), ("Answer from this.\n<context>\nBees", ""), true),
            (("Be brief.\nContext:\nA\n\nYour job: edit", ""), ("Be brief.\nContext:\nA\n\nYour job: plan", ""), false),
            (("You are Reviewer 1.", ""), ("You are Reviewer 2.", ""), false),
            (("Use the notes below. Be brief.\n\nTides.", ""), ("Use the notes below. Be brief.\n\nBees.", ""), true),
            (
                ("", "Write a poem about owls"),
                ("", "Write a poem about owls, and heed this remark of a reader: no"),
                true,
            ),
            (("", "Owls hunt.\n\nWrite a title."), ("", "Owls hunt.\n\nCheck the facts."), false),
            (("Role: critic", ""), ("Role: writer", ""), false),
            (("Translate it to French.", ""), ("Translate it to Dutch.", ""), false),
            (("", "Write a poem about owls"), ("", "Write a poem about the sea"), true),
            (("", "Write a poem about owls"), ("", "Write a joke about owls"), false),
            (("You are a helpful assistant.", "Shorten: a"), ("You are a helpful assistant.", "Check: a"), false),
            (("", "Where is my parcel?"), ("", "My card was refused"), true),
        ] {
            assert_eq!(key(one) == key(other), is_the_same, "{one:?} {other:?}");
        }
    }
}
