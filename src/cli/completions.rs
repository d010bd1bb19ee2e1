//! `completions`.

use clap::CommandFactory;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::args::Cli;
use super::{Exit, output};
use crate::pipeline::builtin;
use crate::{findings, tui};

/// The names that ship with Baton are offered here only, since the commands take a user's own as well.
pub fn print(shell: Shell) -> Exit {
    let built_in = |arg: clap::Arg| arg.value_parser(PossibleValuesParser::new(builtin::names()));
    let mut command = Cli::command()
        .mut_arg("theme", |arg| arg.value_parser(PossibleValuesParser::new(tui::theme_names())))
        .mut_arg("allow", |arg| arg.value_parser(PossibleValuesParser::new(findings::kind_names())))
        .mut_subcommand("new", |new| new.mut_arg("from", built_in));
    // Bash goes on to files where no name matches. The other shells would offer the names alone.
    for name in ["step", "run", "eval", "check"].into_iter().filter(|_| shell == Shell::Bash) {
        command =
            command.mut_subcommand(name, |it| it.mut_arg(if name == "check" { "file" } else { "pipeline" }, built_in));
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "baton", &mut script);
    output::result(String::from_utf8_lossy(&script).trim_end());
    Exit::Done
}
