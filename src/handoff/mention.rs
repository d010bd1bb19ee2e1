//! Tells JSON that a reply gives from JSON that one of its sentences only speaks of, by the text on either side.

use crate::base::text::is_among;

/// A lead-in with no colon may have only these words, as in "The answer is".
const PRESENTING: &str = "sure ok okay so here here's is it the my your a final answer result output response reply json \
    payload object handoff requested assistant you go are";
/// After these, the sentence goes on to take the JSON back, or has it as its subject.
const TAKING_BACK: &str = "but however though although yet except unless if only when whenever had were instead rather \
    otherwise would could might is isn't was wasn't means";
/// With one of these, a lead-in may be to somebody else's answer, an example or a supposition,
const SUPPOSING: &str = "example format expected said wrote previous thought draft if once usually normally would";
/// and it is, if one of these follows the JSON.
const OBJECTING: &str = "however otherwise instead cannot can't unable disagree reject rejected refuse fail fails failed \
    wrong actually reflection";
const SENTENCE_ENDS: [char; 8] = ['.', '!', '?', '…', '。', '！', '？', '\n'];

/// `before` and `after` are all of the answer on each side of the JSON.
pub fn is_mention(before: &str, after: &str) -> bool {
    let after = without_closing_tag(after);
    let rest = after.trim_start_matches(|c: char| c.is_whitespace() || "`~*_\"'”’),;-–—(，".contains(c));
    let gap = &after[..after.len() - rest.len()];
    let goes_on = rest.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase());
    let rest_of_sentence = rest.split(SENTENCE_ENDS).next().unwrap_or_default();
    let is_taken_back = words(rest_of_sentence).next().is_some_and(|word| is_among(TAKING_BACK, &word))
        || words(rest_of_sentence).any(|word| word == "but");
    let is_an_offer = words(rest_of_sentence).skip(1).take(2).eq(["let", "me"]);
    if goes_on && is_taken_back && !is_an_offer || after.starts_with('?') || is_disowned(before, after) {
        return true;
    }
    // A sentence that was wrapped shows itself by the comma or the full stop after the JSON.
    let is_wrapped = after.starts_with([',', '.']);
    match lead_in(if is_wrapped { before.trim_end() } else { before }) {
        LeadIn::Presents => false,
        LeadIn::Nothing => goes_on && !gap.contains(['\n', '(', '-', '–', '—']),
        LeadIn::Sentence => {
            !words(before).all(|word| is_among(PRESENTING, &word)) || after.contains(char::is_alphabetic)
        }
    }
}

/// "The last reviewer said: JSON. I disagree", or "I cannot say this: JSON".
fn is_disowned(before: &str, after: &str) -> bool {
    let unfenced = before.trim_end().trim_end_matches(char::is_alphabetic).strip_suffix("```").unwrap_or(before);
    let Some(lead) = unfenced.trim_end().strip_suffix(':') else { return false };
    let lead: Vec<String> = words(lead.rsplit(SENTENCE_ENDS).next().unwrap_or_default()).collect();
    let ending = lead.strip_suffix(&["this".to_owned()]).unwrap_or(&lead);
    let is_refused = matches!(ending, [.., denial, verb]
        if is_among("not never cannot can't won't don't", denial) && is_among("say use send answer return output", verb));
    let is_promised =
        lead.first().is_some_and(|word| is_among("once when", word)) && lead.iter().any(|word| word == "will");
    let is_supposed = lead.iter().any(|word| is_among(SUPPOSING, word));
    is_refused || is_promised || is_supposed && words(after).any(|word| is_among(OBJECTING, &word))
}

enum LeadIn {
    /// The JSON begins a line or a sentence.
    Nothing,
    /// A colon, a fence or an emoji sets it apart.
    Presents,
    /// It stands in a sentence that has begun.
    Sentence,
}

fn lead_in(before: &str) -> LeadIn {
    let up_to_last_word = before.trim_end_matches(|c: char| !c.is_alphanumeric());
    let gap = &before[up_to_last_word.len()..];
    let ahead_of_last_word = up_to_last_word.trim_end_matches(|c: char| c.is_alphanumeric() || "_|/".contains(c));
    let is_fence = |text: &str| text.ends_with("```") || text.ends_with("~~~");
    let is_tag = ahead_of_last_word.ends_with(['<', '[']) && gap.contains(['>', ']']);
    let is_abbreviation = ["e.g", "i.e"].iter().any(|short| up_to_last_word.ends_with(short)) && !gap.contains('\n');
    if gap.contains([':', '：']) || gap.contains(is_emoji) || is_fence(gap.trim_end()) || is_fence(ahead_of_last_word)
    {
        LeadIn::Presents
    } else if up_to_last_word.is_empty() || is_tag || gap.contains(SENTENCE_ENDS) && !is_abbreviation {
        LeadIn::Nothing
    } else {
        LeadIn::Sentence
    }
}

fn without_closing_tag(after: &str) -> &str {
    after.strip_prefix("</").and_then(|tag| tag.split_once('>')).map_or(after, |(_, rest)| rest)
}

/// With the other pictures and signs of their blocks, but not arrows.
fn is_emoji(c: char) -> bool {
    matches!(c, '\u{2300}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}' | '\u{fe0f}')
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '’').filter(|word| !word.is_empty());
    words.map(|word| word.to_lowercase().replace('’', "'"))
}
