//! `man`: a page for each command, from the definitions that `--help` prints.

use std::io::{self, Write};
use std::path::Path;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::{Exit, args, output};
use crate::base::files::{self, Existing};
use crate::base::{Error, Result, text};

pub fn write_all(folder: &Path) -> Result<Exit> {
    let mut baton = args::definition().disable_help_subcommand(true);
    baton.build();
    let pages = write(&baton, folder)?;
    output::result(&format!("Wrote {} to {}", text::count(pages, "page"), folder.display()));
    Ok(Exit::Done)
}

/// Gives the number of pages, with those of its subcommands.
fn write(command: &Command, folder: &Path) -> Result<usize> {
    let man = Man::new(command.clone()).source(concat!("baton ", env!("CARGO_PKG_VERSION"))).manual("Baton manual");
    let mut page = Vec::new();
    render(&man, command, &mut page).map_err(|error| Error::cannot("make a man page", error))?;
    files::write_atomic(&folder.join(man.get_filename()), page, Existing::Replace)?;
    let below = command.get_subcommands().map(|it| write(it, folder));
    Ok(1 + below.sum::<Result<usize>>()?)
}

fn render(man: &Man, command: &Command, page: &mut dyn Write) -> io::Result<()> {
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    let mut commands = Roff::new();
    for (heading, group) in args::grouped(command).into_iter().filter(|_| command.get_name() == "baton") {
        commands.control("SH", [heading.to_uppercase().as_str()]);
        for (name, summary) in group {
            commands.control("TP", []).text([bold(format!("baton-{name}")), roman("(1)")]).text([roman(summary)]);
        }
    }
    commands.to_writer(page)?;
    if command.has_subcommands() && command.get_name() != "baton" {
        man.render_subcommands_section(page)?;
    }
    man.render_options_section(page)?;
    // The help's first line is its own heading for them. Their columns must not be filled.
    let mut examples = Roff::new();
    examples.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines().skip(1) {
        examples.text([roman(line.trim_start())]);
    }
    examples.control("fi", []).to_writer(page)
}
