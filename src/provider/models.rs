//! What a model's name tells of the requests that it takes. Where it tells nothing, the server's refusal does.

use crate::protocol::Effort;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// With its version.
    Gpt(u32, u32),
    /// OpenAI's o1, o3 and o4.
    O,
    Claude(u32, u32),
    Gemini(u32, u32),
    Mistral,
    Unknown,
}

impl Family {
    pub fn of(model: &str) -> Self {
        let name = model.rsplit('/').next().unwrap_or_default().to_lowercase();
        let name = name.trim_start_matches("ft:");
        let words: Vec<&str> = name.split(['-', '.', ':', '@']).collect();
        let number = |index: usize| words.get(index).filter(|word| word.len() == 1)?.parse::<u32>().ok();
        let version = |index: usize| Some((number(index)?, number(index + 1).unwrap_or(0)));
        match (words.first().copied().unwrap_or_default(), words.iter().position(|word| *word == "claude")) {
            (_, Some(start)) => {
                let (major, minor) = version(start + 1).or(version(start + 2)).unwrap_or((u32::MAX, 0));
                Self::Claude(major, minor)
            }
            // The chat variants do not reason.
            ("gpt", _) if words.contains(&"chat") || words.get(1) == Some(&"4o") => Self::Gpt(4, 0),
            ("gpt", _) if let Some((major, minor)) = version(1) => Self::Gpt(major, minor),
            ("o1" | "o3" | "o4", _) => Self::O,
            ("gemini", _) => version(1).map_or(Self::Gemini(u32::MAX, 0), |(major, minor)| Self::Gemini(major, minor)),
            (word, _) if word.ends_with("stral") || word == "mixtral" || word == "pixtral" => Self::Mistral,
            _ => Self::Unknown,
        }
    }

    /// Whether it is one of OpenAI's, and reasons at this effort. From 5.1 to 5.4 they do so only when asked.
    fn reasons(self, effort: Option<Effort>) -> bool {
        match self {
            Self::O | Self::Gpt(5, 0) => true,
            Self::Gpt(5, 1..=4) => effort.is_some_and(|effort| effort != Effort::None),
            Self::Gpt(5.., _) => effort != Some(Effort::None),
            _ => false,
        }
    }

    pub fn needs_responses_for_tools(self, effort: Option<Effort>) -> bool {
        let first = if effort.is_some() { (5, 4) } else { (5, 6) };
        matches!(self, Self::Gpt(major, minor) if (major, minor) >= first) && self.reasons(effort)
    }

    pub fn takes_temperature(self, effort: Option<Effort>) -> bool {
        match self {
            Self::Claude(..) => effort.is_none_or(|effort| effort == Effort::None),
            _ => !self.reasons(effort),
        }
    }

    /// Whether its reasoning is set as a number of tokens, and not as a level.
    pub fn takes_a_budget(self) -> bool {
        match self {
            Self::Claude(major, minor) => (major, minor) <= (4, 5),
            Self::Gemini(major, _) => major <= 2,
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Family::*;
    use super::*;

    #[test]
    fn a_family_is_read_from_a_name_as_gateways_and_clouds_write_it() {
        for (name, family) in [
            ("gpt-5.6-sol", Gpt(5, 6)),
            ("openai/gpt-6-luna", Gpt(6, 0)),
            ("gpt-5-2025-08-07", Gpt(5, 0)),
            ("gpt-5.2-chat-latest", Gpt(4, 0)),
            ("ft:gpt-4o-mini:acme", Gpt(4, 0)),
            ("gpt-oss-120b", Unknown),
            ("o3-mini", O),
            ("claude-3-7-sonnet-latest", Claude(3, 7)),
            ("claude-sonnet-4-20250514", Claude(4, 0)),
            ("us.anthropic.claude-opus-5-5-v1:0", Claude(5, 5)),
            ("models/gemini-2.5-flash", Gemini(2, 5)),
            ("devstral-small", Mistral),
        ] {
            assert_eq!(Family::of(name), family, "{name}");
        }
    }
}
