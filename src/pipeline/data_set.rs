//! The inputs of many runs, as JSON lines or as a spreadsheet saves them.

use std::path::Path;

use serde_json::{Map, Value};

use super::Pipeline;
use super::inputs::read_input;
use crate::base::{Error, Result, files, json, named_files, text};

const JSON_LINES: &str = "Write one JSON object a line, with the pipeline's inputs as its keys, or name a .csv file.";
const KEEP_A_COLUMN: &str = "To keep a column, declare it under [input].";
/// It is read as a row of its own unless a quote is left open.
const LAST_ROW: &str = "\u{0}";

#[derive(Default)]
pub struct DataSet {
    /// Each row's inputs, with its line.
    pub rows: Vec<(usize, Map<String, Value>)>,
    pub warning: Option<String>,
}

struct Reader<'a> {
    pipeline: &'a Pipeline,
    path: &'a Path,
}

/// A line's number and its cells.
type Row = (usize, Vec<String>);

impl DataSet {
    /// All rows are checked before any is run.
    pub fn read(path: &Path, pipeline: &Pipeline) -> Result<Self> {
        let (content, reader) = (files::read_text(path, files::TYPED_LIMIT)?, Reader { pipeline, path });
        let is_a_table =
            path.extension().is_some_and(|it| ["csv", "tsv"].iter().any(|one| it.eq_ignore_ascii_case(one)));
        let set = if is_a_table { reader.table(&content) } else { reader.json_lines(&content) }?;
        if set.rows.is_empty() {
            let hint = if is_a_table { "Write a row for each run below the header." } else { JSON_LINES };
            return Err(Error::new(format!("{} has no rows", path.display())).hint(hint));
        }
        Ok(set)
    }
}

impl Reader<'_> {
    fn on_line(&self, line: usize, error: Error) -> Error {
        error.prefixed(&format!("{}:{line}: ", self.path.display()))
    }

    /// An `@FILE` is looked for as on the command line, and then beside the data set.
    fn set_text(&self, inputs: &mut Map<String, Value>, name: &str, written: &str) -> Result<()> {
        let find = |file: &Path| {
            let beside = self.path.with_file_name(file);
            named_files::allowed(if file.exists() || !beside.exists() { file } else { &beside }, self.path)
        };
        self.pipeline.set_typed(inputs, name, &read_input(written, find)?)
    }

    fn json_lines(&self, content: &str) -> Result<DataSet> {
        let inputs_of = |row: Map<String, Value>| {
            let mut inputs = self.pipeline.input.clone();
            for (name, value) in row {
                let is_known = self.pipeline.input.contains_key(&name);
                let set = match value.as_str().filter(|text| text.starts_with('@')) {
                    Some(text) if is_known => self.set_text(&mut inputs, &name, text),
                    _ => self.pipeline.set_input(&mut inputs, &name, value.clone(), &value.to_string()),
                };
                set.map_err(|error| match &error.hint {
                    Some(hint) if !is_known => error.clone().hint(format!("{hint} {KEEP_A_COLUMN}")),
                    _ => error,
                })?;
            }
            Ok(inputs)
        };
        let read = |line: &str| match json::parse(line) {
            Ok(Value::Object(row)) => inputs_of(row),
            Ok(other) => Err(Error::new(format!("this is {}, not an object", json::kind(&other))).hint(JSON_LINES)),
            Err(_) if json::parse(content).is_ok() => {
                Err(Error::new("this is one JSON document over several lines").hint(JSON_LINES))
            }
            Err(invalid) => Err(Error::new(format!("this is not valid JSON: {}", invalid.reason)).hint(JSON_LINES)),
        };
        let lines = (1..).zip(content.lines()).filter(|(_, line)| !line.trim().is_empty());
        let rows = lines.map(|(number, line)| Ok((number, read(line).map_err(|error| self.on_line(number, error))?)));
        Ok(DataSet { rows: rows.collect::<Result<_>>()?, warning: None })
    }

    /// A heading may be written `Due date` for `due_date`.
    fn input_named(&self, heading: &str) -> Option<&String> {
        let mut names = self.pipeline.input.keys();
        let is_alike = |name: &&String| text::name_words(name) == text::name_words(heading) && !name.is_empty();
        names.clone().find(|name| *name == heading.trim()).or_else(|| names.find(is_alike))
    }

    /// The header is the row that names the most inputs, which also tells what separates the cells.
    fn with_a_header(&self, content: &str) -> Result<(Vec<Row>, u8)> {
        let named = |(_, cells): &Row| cells.iter().filter(|cell| self.input_named(cell).is_some()).count();
        let tables = [b'\t', b';', b','].map(|delimiter| {
            let rows = rows_of(content, delimiter);
            let header = rows.iter().take(20).enumerate().map(|(at, row)| (named(row), std::cmp::Reverse(at))).max();
            (header.unwrap_or_default(), (rows, delimiter))
        });
        match tables.into_iter().max_by_key(|(header, _)| *header).filter(|((named, _), _)| *named > 0) {
            Some(((_, header), (mut rows, delimiter))) => Ok((rows.split_off(header.0), delimiter)),
            None => {
                let inputs = text::join(self.pipeline.input.keys(), ", ");
                Err(Error::new(format!(
                    "{} has no header with an input of {}",
                    self.path.display(),
                    self.pipeline.name
                ))
                .hint(format!("Name the columns in its first row. The inputs are: {inputs}.")))
            }
        }
    }

    fn table(&self, content: &str) -> Result<DataSet> {
        let (mut rows, delimiter) = self.with_a_header(&content.replace('\r', "\n"))?;
        // Where cells are separated by semicolons, a point may group thousands.
        let is_unclear = |number: &str| {
            let is_grouped = |(whole, rest): (&str, &str)| whole.len() <= 4 && whole != "0" && rest.len() == 3;
            delimiter == b';' && number.split_once('.').is_some_and(is_grouped)
        };
        if let Some((line, _)) = rows.pop().filter(|(_, cells)| *cells != [LAST_ROW]) {
            return Err(self.on_line(line, Error::new("a quote is not closed").hint("Write a quote in a cell as two.")));
        }
        let Some(((first, header), rows)) = rows.split_first() else { return Ok(DataSet::default()) };
        let columns = Vec::from_iter(header.iter().map(|heading| self.input_named(heading)));
        let times = |name: &String| columns.iter().filter(|it| **it == Some(name)).count();
        let others = Vec::from_iter(header.iter().filter(|it| self.input_named(it).is_none() && !it.trim().is_empty()));
        let lacking = Vec::from_iter(self.pipeline.input.keys().filter(|name| times(name) == 0).map(String::as_str));
        if let Some(name) = self.pipeline.input.keys().find(|name| times(name) > 1) {
            return Err(self.on_line(*first, Error::new(format!("two columns are named `{name}`")).hint("Keep one.")));
        } else if let Some(other) = others.first().filter(|_| !lacking.is_empty()) {
            // It may be a slip for one of those, which would then have its default in every run.
            let error = Error::new(format!("{} has no input `{}`", self.pipeline.name, text::excerpt(other, 60)));
            return Err(self.on_line(*first, error.hint(format!("{} {KEEP_A_COLUMN}", text::suggest(other, lacking)))));
        }
        let inputs_of = |cells: &[String]| {
            if cells.len() > header.len() && cells[header.len()..].iter().any(|cell| !cell.trim().is_empty()) {
                let cause = format!("this row has {} cells, and the header {}", cells.len(), header.len());
                return Err(Error::new(cause).hint("Put a cell that has a comma or a semicolon in quotes."));
            }
            let mut inputs = self.pipeline.input.clone();
            for (at, name) in columns.iter().enumerate().filter_map(|(at, name)| Some((at, (*name)?))) {
                let cell = cells.get(at).map_or("", |cell| cell.trim());
                match &self.pipeline.input[name] {
                    Value::String(_) => self.set_text(&mut inputs, name, cell)?,
                    _ if cell.is_empty() => {}
                    Value::Number(_) if is_unclear(cell) => {
                        return Err(Error::new(format!("in `{name}`, the point of `{cell}` may group thousands"))
                            .hint("Write it without the point, or add a zero if it is a fraction."));
                    }
                    Value::Bool(_) => self.set_text(&mut inputs, name, &cell.to_lowercase())?,
                    _ => self.set_text(&mut inputs, name, cell)?,
                }
            }
            Ok(inputs)
        };
        let rows =
            rows.iter().map(|(line, cells)| Ok((*line, inputs_of(cells).map_err(|it| self.on_line(*line, it))?)));
        let others = text::excerpt(&text::join(others, ", "), 200);
        let warning = (!others.is_empty()).then(|| format!("these columns are no inputs, and are left out: {others}"));
        Ok(DataSet { rows: rows.collect::<Result<_>>()?, warning })
    }
}

/// Without the empty ones.
fn rows_of(content: &str, delimiter: u8) -> Vec<Row> {
    let text = format!("{content}\n{LAST_ROW}");
    let mut reader = csv::ReaderBuilder::new();
    let records = reader.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    let row = |record: csv::StringRecord| {
        let (line, byte) = record.position().map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank = text.get(byte..).unwrap_or_default().bytes().take_while(|byte| *byte == b'\n').count();
        (line + blank, Vec::from_iter(record.iter().map(String::from)))
    };
    let rows = records.into_records().map_while(Result::ok).map(row);
    rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.trim().is_empty())).collect()
}
