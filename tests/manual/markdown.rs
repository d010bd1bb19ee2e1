//! Reads the pages: their fenced blocks, their prose and their headings.

use std::fs;
use std::path::{Path, PathBuf};

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Page {
    pub path: PathBuf,
    text: String,
}

pub struct Block<'a> {
    pub language: &'a str,
    /// The file that it shows, from `title="NAME"` after the language.
    pub file: Option<&'a str>,
    pub text: &'a str,
}

/// A command, with the lines of output that a `console` block shows after it.
pub struct Shown<'a> {
    pub command: String,
    pub output: Vec<&'a str>,
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

impl Page {
    pub fn all() -> Vec<Self> {
        let wanted = std::env::var("BATON_MANUAL_PAGE").unwrap_or_default();
        let places = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs"];
        let paths = places.iter().flat_map(|place| files_below(&Path::new(ROOT).join(place)));
        let pages = paths.filter(|path| path.extension().is_some_and(|it| it == "md"));
        let pages = Vec::from_iter(pages.map(|path| Self::read(&path)).filter(|page| page.name().contains(&wanted)));
        assert!(!pages.is_empty(), "no page has {wanted:?} in its path");
        pages
    }

    pub fn read(path: &Path) -> Self {
        Self { path: path.to_owned(), text: fs::read_to_string(path).unwrap() }
    }

    /// Such as `guides/tools`.
    pub fn name(&self) -> &str {
        let path = self.path.strip_prefix(ROOT).unwrap().to_str().unwrap();
        path.trim_start_matches("docs/").trim_end_matches(".md")
    }

    /// Prose and fenced blocks in turn.
    fn parts(&self) -> impl Iterator<Item = &str> {
        let indented = self.text.lines().find(|line| line.starts_with(' ') && line.trim_start().starts_with("```"));
        assert!(indented.is_none(), "{}: an indented block would not be run", self.name());
        self.text.split("\n```")
    }

    pub fn prose(&self) -> String {
        self.parts().step_by(2).collect()
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.parts().skip(1).step_by(2).map(|part| {
            let (info, text) = part.split_once('\n').unwrap();
            Block { language: info.split(' ').next().unwrap(), file: info.split('"').nth(1), text }
        })
    }

    /// As GitHub makes them of the headings.
    pub fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let kept =
                heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
            String::from_iter(kept).to_lowercase().replace(' ', "-")
        };
        self.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }
}

impl<'a> Block<'a> {
    pub fn commands(&self) -> Vec<Shown<'a>> {
        let prompt = if self.language == "console" { "$ " } else { "" };
        let mut shown: Vec<Shown> = Vec::new();
        for line in self.text.lines().filter(|line| !line.trim().is_empty()) {
            match (shown.last_mut(), line.strip_prefix(prompt)) {
                (Some(last), _) if last.command.ends_with(['\\', '|']) => last.command += &format!("\n{line}"),
                (_, Some(comment)) if comment.starts_with('#') => {}
                (_, Some(command)) => shown.push(Shown { command: command.to_owned(), output: Vec::new() }),
                (last, None) => last.expect("a console block begins with a command").output.push(line),
            }
        }
        shown
    }

    /// For each hunk of a `diff` block, the text that it finds and the text that it puts there.
    pub fn changes(&self) -> impl Iterator<Item = [String; 2]> {
        self.text.split("\n@@\n").map(|hunk| {
            ['+', '-'].map(|other| {
                let own = hunk.lines().filter(|line| !line.starts_with(other));
                Vec::from_iter(own.map(|line| line.get(1..).unwrap_or_default())).join("\n")
            })
        })
    }
}
