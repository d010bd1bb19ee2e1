//! `export`.

use std::io::IsTerminal;

use super::args::{Export, ExportFormat};
use super::{Exit, output};
use crate::base::files::{self, Existing};
use crate::base::{Error, Result, json, text};
use crate::export::{self, Masking, Trace};
use crate::ops::{self, Snapshot};
use crate::runner::own_keys;

pub fn run(args: &Export, snapshot: Snapshot) -> Result<Exit> {
    let (run, keys) = (snapshot.whole()?, own_keys());
    let mut masking = Masking::new(keys.clone(), &args.redact)?;
    let trace = || {
        let trace = Trace::of(&run, &keys, files::changed(&args.looked.file).unwrap_or_else(ops::now));
        trace
            .has_calls()
            .then_some(trace)
            .ok_or_else(|| Error::new("there is no model call to export").hint("Run a step first."))
    };
    let (bytes, masked) = match args.format {
        ExportFormat::Html => (export::html(&ops::page_of(&run, &mut masking)?).into_bytes(), masking.masked),
        ExportFormat::Markdown => (export::markdown(&ops::page_of(&run, &mut masking)?).into_bytes(), masking.masked),
        _ if !args.redact.is_empty() => {
            return Err(Error::new("--redact is for html and markdown")
                .hint("Export a fixture that `baton save --redact` has written."));
        }
        ExportFormat::Otlp => trace().map(|it| ((json::safe_line(&it.json()) + "\n").into_bytes(), it.masked))?,
        ExportFormat::OtlpProto if args.output.is_none() && std::io::stdout().is_terminal() => {
            return Err(Error::new("protobuf is not for a terminal").hint("Add --output FILE, or a pipe."));
        }
        ExportFormat::OtlpProto => trace().map(|it| (it.protobuf(), it.masked))?,
    };
    match &args.output {
        Some(path) => files::write_atomic(path, bytes, Existing::Refuse)?,
        None => output::bytes(&bytes),
    }
    output::remarks((!masked.is_empty()).then(|| format!("Masked {}.", text::join(&masked, ", "))));
    Ok(Exit::Done)
}
