//! The program whose calls are proxied: what it is told, what it prints, and how it ends.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use tokio::sync::mpsc::Sender;

use super::placement::Api;
use super::upstream::APIS;
use crate::base::child::ChildProcess;
use crate::base::signals::Signal;
use crate::base::{Error, Result, variable};
use crate::session::Fixture;

pub struct App(ChildProcess);

#[derive(Clone)]
pub struct Ending {
    /// As a shell would give it.
    pub code: u8,
    pub words: String,
}

/// What sends a client to the proxy. The last keeps LangChain from giving up on a stream that is held.
pub fn variables(port: u16) -> Vec<(&'static str, String)> {
    // Some frameworks turn to Azure when they see its variables, and LangChain's client for it refuses OPENAI_API_BASE.
    let uses_azure =
        APIS.iter().any(|(api, names, _)| *api == Api::Azure && names.iter().any(|it| variable(it).is_some()));
    let of_api = |(api, names, _): (Api, &'static [&'static str], _)| {
        let is_optional = move |name: &str| api == Api::Azure || uses_azure && name == "OPENAI_API_BASE";
        let address = format!("http://127.0.0.1:{port}{}", if api == Api::OpenAi { "/v1" } else { "" });
        names
            .iter()
            .filter(move |name| !is_optional(name) || variable(name).is_some())
            .map(move |name| (*name, address.clone()))
    };
    APIS.into_iter().flat_map(of_api).chain([("LANGCHAIN_OPENAI_STREAM_CHUNK_TIMEOUT_S", "0".into())]).collect()
}

/// The variables that an offline replay sets. An app may choose its provider by them, so the rarer need a reason.
pub fn stand_in_keys(recorded: &Fixture) -> Vec<&'static str> {
    let mut calls = recorded.handoffs.iter().flat_map(|it| &it.calls).filter_map(|call| call.relayed.as_ref());
    let gemini = calls.any(|call| call.protocol == "gemini").then_some("GEMINI_API_KEY");
    let azure = variable("AZURE_OPENAI_ENDPOINT").map(|_| "AZURE_OPENAI_API_KEY");
    ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].into_iter().chain(gemini).chain(azure).collect()
}

/// The script, or else the program. The command itself is not stored: it may hold a key.
pub fn name_of(command: &[OsString]) -> Option<String> {
    let is_script = |word: &&OsString| Path::new(word).extension().is_some() && Path::new(word).is_file();
    let word = command.iter().skip(1).find(is_script).or(command.first())?;
    Some(Path::new(word).file_stem()?.to_string_lossy().into_owned())
}

impl App {
    /// With `output`, what it prints goes there and it has no input. Without, it shares Baton's terminal.
    pub fn start(
        words: &[OsString],
        variables: impl Iterator<Item = (&'static str, OsString)>,
        output: Option<Sender<Vec<u8>>>,
    ) -> Result<Option<Self>> {
        let Some((program, arguments)) = words.split_first() else { return Ok(None) };
        let mut command = Command::new(program);
        command.args(arguments).envs(variables);
        let bypassed =
            ["no_proxy", "NO_PROXY"].iter().find_map(|name| std::env::var(name).ok()).filter(|it| !it.is_empty());
        if bypassed.as_deref() != Some("*") {
            let hosts = bypassed.map_or("127.0.0.1".into(), |hosts| format!("{hosts},127.0.0.1"));
            command.env("no_proxy", &hosts).env("NO_PROXY", hosts);
        }
        Self::spawn(command, output).map(Some).map_err(|error| {
            Error::new(format!("cannot run `{}`: {error}", program.to_string_lossy()))
                .hint("Check the command after --.")
        })
    }

    fn spawn(mut command: Command, output: Option<Sender<Vec<u8>>>) -> io::Result<Self> {
        let Some(output) = output else {
            // A process group of its own would cut it off from the terminal.
            return if io::stdin().is_terminal() {
                ChildProcess::beside(&mut command)
            } else {
                ChildProcess::spawn(&mut command)
            }
            .map(Self);
        };
        let (mut printed, writer) = io::pipe()?;
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).env("PYTHONUNBUFFERED", "1");
        std::thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = printed.read(&mut buffer) {
                let _ = output.blocking_send(buffer[..length].to_vec());
            }
        })?;
        ChildProcess::spawn(&mut command).map(Self)
    }

    pub fn interrupt(&self, signal: Signal) {
        self.0.pass_on(signal);
    }

    pub async fn ended(&mut self) -> Ending {
        let status = self.0.ended().await;
        let words = status
            .as_ref()
            .map_or_else(|error| format!("the app was lost: {error}"), |it| format!("the app ended ({it})"));
        Ending { code: status.map_or(1, code_of), words }
    }
}

fn code_of(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    let status = status.code().or(std::os::unix::process::ExitStatusExt::signal(&status).map(|signal| 128 + signal));
    #[cfg(not(unix))]
    let status = status.code();
    status.and_then(|code| u8::try_from(code).ok()).unwrap_or(1)
}
