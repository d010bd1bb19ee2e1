//! Colour themes: a style for each role that text can have.

use std::path::PathBuf;

use ratatui::style::{Color, Modifier, Style};

use crate::base::toml_tree::{Node, Tree};
use crate::base::{Error, Result, files, folders, text};
use crate::config::Config;
use crate::handoff::Outcome;
use crate::inspect::TextStyle;

const BUILT_IN: [(&str, &str); 3] = [
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
];
/// In the order of [`Tone`].
const TONES: [&str; 15] = [
    "text", "muted", "border", "focus", "accent", "selected", "pass", "warn", "fail", "edited", "found", "key",
    "string", "number", "constant",
];
const MODIFIERS: [(&str, Modifier); 5] = [
    ("bold", Modifier::BOLD),
    ("dim", Modifier::DIM),
    ("italic", Modifier::ITALIC),
    ("underlined", Modifier::UNDERLINED),
    ("reversed", Modifier::REVERSED),
];
const COLOURS: [&str; 10] = ["default", "black", "red", "green", "yellow", "blue", "magenta", "cyan", "gray", "white"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Text,
    Muted,
    Border,
    Focus,
    Accent,
    Selected,
    Pass,
    Warn,
    Fail,
    Edited,
    Found,
    Key,
    String,
    Number,
    Constant,
}

impl From<TextStyle> for Tone {
    fn from(style: TextStyle) -> Self {
        match style {
            TextStyle::Plain => Self::Text,
            TextStyle::Heading => Self::Accent,
            TextStyle::Muted => Self::Muted,
            TextStyle::Good => Self::Pass,
            TextStyle::Warn => Self::Warn,
            TextStyle::Bad => Self::Fail,
        }
    }
}

impl From<Outcome> for Tone {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Pass => Self::Pass,
            Outcome::Warn => Self::Warn,
            Outcome::Fail => Self::Fail,
            Outcome::Skip => Self::Muted,
            Outcome::Pending => Self::Accent,
        }
    }
}

#[derive(Default)]
pub struct Theme([Style; TONES.len()]);

pub fn built_in_names() -> [&'static str; 3] {
    BUILT_IN.map(|(name, _)| name)
}

impl Theme {
    pub fn style(&self, tone: Tone) -> Style {
        self.0[tone as usize]
    }

    /// The named theme, or else the config's, or else `terminal`. `NO_COLOR` overrules all three.
    pub fn choose(name: Option<&str>) -> Result<Self> {
        let theme = Self::named(name.or(Config::get()?.theme.as_deref()).unwrap_or(BUILT_IN[0].0))?;
        if std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
            return Ok(theme);
        }
        Ok(Self(Self::built_in(BUILT_IN[0].0)?.0.map(|style| Style { fg: None, bg: None, ..style })))
    }

    fn named(name: &str) -> Result<Self> {
        let own: Vec<PathBuf> =
            folders::config().map(|config| files::list(&config.join("themes"), "toml")).unwrap_or_default();
        let stems: Vec<&str> =
            own.iter().map(|path| path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()).collect();
        let Some(path) = stems.iter().zip(&own).find(|(stem, _)| **stem == name).map(|(_, path)| path) else {
            let known = built_in_names().into_iter().chain(stems);
            return Self::built_in(name).map_err(|error| error.hint(text::suggest(name, known)));
        };
        let (label, text) = (path.display().to_string(), files::read_text(path, files::TYPED_LIMIT)?);
        let tree = Tree::parse(&label, &text)?;
        let base = tree.root().get("extends").and_then(|base| base.one_of("theme", built_in_names()));
        Self::built_in(base.unwrap_or(BUILT_IN[0].0))?.overlaid(&tree)
    }

    fn built_in(name: &str) -> Result<Self> {
        let (_, text) = BUILT_IN
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| Error::new(format!("unknown theme `{name}`")))?;
        Self::default().overlaid(&Tree::parse(name, text)?)
    }

    fn overlaid(mut self, tree: &Tree<'_>) -> Result<Self> {
        tree.root().allow(&[&TONES[..], &["extends"]].concat());
        for (name, style) in TONES.iter().zip(&mut self.0) {
            *style = tree.root().get(name).map_or(*style, read_style);
        }
        tree.finish().map(|()| self)
    }
}

/// Reads words such as `bold #ff8800 on black`.
fn read_style(node: Node<'_>) -> Style {
    let (mut style, mut background) = (Style::new(), false);
    for word in node.string().unwrap_or_default().split_whitespace() {
        let colour = if word == "default" { Ok(Color::Reset) } else { word.parse::<Color>() };
        match (MODIFIERS.iter().find(|(name, _)| *name == word), colour) {
            _ if word == "on" => background = true,
            (Some((_, modifier)), _) => style = style.add_modifier(*modifier),
            (None, Ok(colour)) if background => style = style.bg(colour),
            (None, Ok(colour)) => style = style.fg(colour),
            (None, Err(_)) => {
                let known = COLOURS.into_iter().chain(MODIFIERS.map(|(name, _)| name));
                let hint = format!("{} A colour can also be #rrggbb.", text::suggest(word, known));
                node.report(Error::new(format!("unknown colour or style `{word}`")).hint(hint));
            }
        }
    }
    style
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_themes_style_every_tone_and_mark_without_colour() {
        for (name, _) in BUILT_IN {
            let theme = Theme::built_in(name).unwrap();
            assert!(theme.0.iter().all(|style| *style != Style::new()), "{name}");
            for tone in [Tone::Selected, Tone::Edited, Tone::Found] {
                assert!(!theme.style(tone).add_modifier.is_empty(), "{name} {tone:?}");
            }
        }
        assert_eq!(
            Theme::built_in("dark").unwrap().style(Tone::Constant),
            Style::new().fg(Color::Rgb(0xf5, 0xa8, 0x73))
        );
    }
}
