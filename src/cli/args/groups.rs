//! The commands by the job that they do, for the help and the man page.

use clap::{Command, CommandFactory};

use super::Cli;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Run", &["step", "run", "resume", "proxy", "listen", "import"]),
    ("Look", &["open", "show", "check", "trace", "diff", "memory", "log", "sessions", "export"]),
    ("Fix", &["fork", "review", "compare", "probe"]),
    ("Test", &["save", "test", "replay", "eval"]),
    ("Set up", &["new", "doctor", "tools", "completions", "man"]),
];

/// Each heading, with the name and the summary of its commands.
pub fn grouped(baton: &Command) -> [(&'static str, Vec<(&'static str, String)>); 5] {
    let summed_up = |name: &&'static str| Some((*name, baton.find_subcommand(name)?.get_about()?.to_string()));
    GROUPS.map(|(heading, names)| (heading, names.iter().filter_map(summed_up).collect()))
}

/// The command line, with a help that lists the commands in groups. Clap has only one heading for them all.
pub fn definition() -> Command {
    let baton = Cli::command();
    let (header, literal) = (baton.get_styles().get_header(), baton.get_styles().get_literal());
    let groups = grouped(&baton).map(|(heading, commands)| {
        let lines = commands.iter().map(|(name, summary)| format!("  {literal}{name:<12}{literal:#}{summary}\n"));
        format!("{header}{heading}:{header:#}\n{}", String::from_iter(lines))
    });
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}\n{header}Options:{header:#}\n{{options}}{{after-help}}",
        groups.join("\n")
    );
    baton.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group_on_a_line_that_fits_a_terminal() {
        let mut baton = definition();
        let mut commands = Vec::from_iter(baton.get_subcommands().map(|it| it.get_name().to_owned()));
        let mut listed = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().map(ToString::to_string)));
        [&mut commands, &mut listed].into_iter().for_each(|names| names.sort());
        assert_eq!(commands, listed);
        let help = baton.clone().term_width(80).render_help().to_string();
        assert_eq!(help.lines().find(|line| line.chars().count() > 80), None);
        assert!(baton.render_help().to_string().contains("\nFix:\n  fork        Edit or re-run a handoff"));
    }
}
