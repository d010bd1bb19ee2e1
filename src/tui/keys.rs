//! The key table. Dispatch, the footer, the help and the manual's list of keys all come from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Step,
    Continue,
    Back,
    Edit,
    EditOutside,
    Retry,
    Override,
    Mark,
    Approve,
    Abort,
    Preview,
    Save,
    Model,
    Branch,
    Rerun,
    RerunAfter,
    Export,
    EditPipeline,
    PickFile,
    UsePipeline,
    Breakpoint,
    Compare,
    Judge,
    Probe,
    Diff,
    DiffFile,
    Overview,
    NextFinding,
    Trace,
    Rename,
    Stick,
    Conversations,
    NextPane,
    PreviousPane,
    FocusPane,
    Zoom,
    Earlier,
    Later,
    Down,
    Up,
    PageDown,
    PageUp,
    Top,
    Bottom,
    Enter,
    Request,
    Curl,
    Costs,
    Output,
    Memory,
    Search,
    NextMatch,
    PreviousMatch,
    Copy,
    Help,
    Suspend,
    Quit,
    Keep,
    Leave,
    NextProblem,
    Undo,
    Redo,
    SelectAll,
    ClearLine,
    Revert,
    MoveOutside,
    Open,
    Refresh,
    Select,
    Filter,
    Comment,
    ContinueAll,
    Exact,
    AddField,
    RemoveField,
    TypeTab,
    SetNull,
}

impl Command {
    /// How far it moves, if it is a key for that.
    pub fn rows(self, page: isize) -> Option<isize> {
        match self {
            Self::Down => Some(1),
            Self::Up => Some(-1),
            Self::PageDown => Some(page),
            Self::PageUp => Some(-page),
            _ => None,
        }
    }

    pub fn is_a_move(self) -> bool {
        self.rows(1).is_some() || [Self::Top, Self::Bottom].contains(&self)
    }
}

pub struct Binding {
    pub command: Command,
    pub keys: &'static [&'static str],
    /// For the footer.
    pub short: &'static str,
    pub help: &'static str,
}

const fn bind(command: Command, keys: &'static [&'static str], short: &'static str, help: &'static str) -> Binding {
    Binding { command, keys, short, help }
}

use Command::*;

#[rustfmt::skip]
const RUN: &[Binding] = &[
    bind(Step, &["Space"], "step", "Forward the current handoff and run its receivers"),
    bind(Continue, &["c"], "continue", "Continue to the end, a breakpoint or a review, retrying what is rejected"),
    bind(Back, &["Esc"], "cancel", "Cancel the calls in flight, or leave a search or zoom"),
    bind(Edit, &["e"], "edit", "Edit the whole payload, a tool call's arguments or result, or in pane 1 a recorded request"),
    bind(EditOutside, &["E"], "$EDITOR", "Edit the payload in $VISUAL or $EDITOR"),
    bind(AddField, &["+"], "add", "Add a field, or an item after the selected one"),
    bind(RemoveField, &["-", "Delete"], "remove", "Remove the selected field or item"),
    bind(Retry, &["r"], "retry", "Retry with the failed checks and a note in the prompt"),
    bind(Override, &["F"], "override", "Override the failed checks and forward"),
    bind(Mark, &["m"], "mark for review", "Mark for review, with a note"),
    bind(Approve, &["a"], "approve", "Approve a handoff or a tool call, or answer a question"),
    bind(Abort, &["x"], "abort", "Abort the branch, or deny a tool call"),
    bind(Judge, &["J"], "judge", "Have the pending checks judged, and forward nothing"),
    bind(Preview, &["p"], "preview", "Preview the exact prompt that the receiver will get"),
    bind(Save, &["w"], "save fixture", "Save the branch as a fixture"),
    bind(Export, &["X"], "export", "Export the branch as a web page or as Markdown"),
    bind(Stick, &["K"], "stick", "Let an edit of an app's request stick for the rest of its conversation, or clear it"),
    bind(Model, &["M"], "model", "Choose the model for the calls from here on"),
    bind(Breakpoint, &["b"], "breakpoint", "Set or clear a breakpoint on an agent, a warning or an expression"),
];

#[rustfmt::skip]
const FIX: &[Binding] = &[
    bind(Overview, &["O"], "overview", "Show the whole run, or go back to the panes"),
    bind(NextFinding, &["f"], "next finding", "Go to the next finding. Enter then goes to its evidence"),
    bind(Trace, &["t"], "trace", "Trace a field or a text through the run"),
    bind(Rerun, &["R"], "re-run", "Re-run the handoff, with the pipeline file as it is now or without the app"),
    bind(RerunAfter, &[">"], "re-run the rest", "Keep the handoff, and run everything after it again"),
    bind(EditPipeline, &["P"], "edit pipeline", "Edit the agent's prompt file, or else the pipeline, in $VISUAL or $EDITOR"),
    bind(PickFile, &["Ctrl-P"], "edit a file", "Choose any file of the pipeline to edit"),
    bind(UsePipeline, &["U"], "use it", "Use the changed pipeline file from here on, with no re-run"),
    bind(Diff, &["d"], "diff", "Diff the handoff against what it replaces, or two branches"),
    bind(DiffFile, &["D"], "diff a file", "Diff the branch against a session or a fixture"),
    bind(Compare, &["C"], "did it work?", "Run from the handoff many times, original against edited"),
    bind(Probe, &["S"], "sufficient?", "Give the payload alone to a fresh receiver, and see what it would redo or ask"),
    bind(Branch, &["B"], "next branch", "Switch to the next branch"),
];

#[rustfmt::skip]
const LOOK: &[Binding] = &[
    bind(NextPane, &["Tab", "l", "Right"], "pane", "Focus the next pane"),
    bind(PreviousPane, &["Shift-Tab", "h", "Left"], "pane", "Focus the previous pane"),
    bind(FocusPane, &["0", "1", "2", "3", "4"], "pane", "Focus a pane by its number"),
    bind(Zoom, &["z"], "zoom", "Zoom the focused pane. In the overview, unfold or fold all"),
    bind(Earlier, &["["], "earlier", "Select the previous handoff"),
    bind(Later, &["]"], "later", "Select the next handoff"),
    bind(Down, &["j", "Down"], "scroll", "Move down, or to the next field"),
    bind(Up, &["k", "Up"], "up", "Move up, or to the previous field"),
    bind(PageDown, &["PgDn", "Ctrl-D"], "page", "Move a page down"),
    bind(PageUp, &["PgUp", "Ctrl-U"], "page", "Move a page up"),
    bind(Top, &["g", "Home"], "top", "Go to the top"),
    bind(Bottom, &["G", "End"], "bottom", "Go to the bottom"),
    bind(Enter, &["Enter"], "go to field", "Edit the selected field or check, open or fold what is selected, or switch to a branch"),
    bind(Exact, &["V"], "JSON", "Switch between the document and the exact JSON and text"),
    bind(Search, &["/"], "search", "Search the branch from here on, or go to an id such as h12"),
    bind(NextMatch, &["n"], "next match", "Go to the next match"),
    bind(PreviousMatch, &["N"], "previous", "Go to the previous match"),
    bind(Copy, &["y"], "copy", "Copy the selected field, or the focused pane"),
    bind(Request, &["i"], "request", "Show each call of the handoff, with its exact request body"),
    bind(Curl, &["Y"], "copy as curl", "Copy that request as a curl command, without the key"),
    bind(Memory, &["v"], "memory", "Show shared memory as of the handoff, with each key's changelog"),
    bind(Costs, &["$"], "costs", "Show tokens, cost and time by agent"),
    bind(Output, &["o"], "app output", "Show what a proxied app has printed"),
    bind(Conversations, &["L"], "conversations", "List an app's conversations, and show only one"),
    bind(Rename, &["A"], "rename", "Rename the selected agent of an app"),
    bind(Help, &["?"], "help", "Show the keys"),
    bind(Suspend, &["Ctrl-Z"], "suspend", "Suspend to the shell"),
    bind(Quit, &["q", "Ctrl-C"], "quit", "Quit. The session is already on disk"),
];

#[rustfmt::skip]
const EDITOR: &[Binding] = &[
    bind(Keep, &["Ctrl-S"], "keep", "Keep the edit. It is judged, and not yet forwarded"),
    bind(Leave, &["Esc", "Ctrl-C"], "leave", "Leave. The text stays as a draft"),
    bind(NextProblem, &["Tab"], "next problem", "Go to the field of the next failed check, adding it if missing. With none, type a tab in text"),
    bind(TypeTab, &["Ctrl-T"], "tab", "Type a tab"),
    bind(SetNull, &["Ctrl-N"], "null", "Set the field to null"),
    bind(Undo, &["Ctrl-Z"], "undo", "Undo"),
    bind(Redo, &["Ctrl-Y"], "redo", "Redo"),
    bind(SelectAll, &["Ctrl-A"], "select all", "Select all"),
    bind(ClearLine, &["Ctrl-U"], "clear", "Delete to the start of the line"),
    bind(Revert, &["Ctrl-R"], "revert", "Go back to the handoff's own payload"),
    bind(MoveOutside, &["Ctrl-O"], "$EDITOR", "Continue in $VISUAL or $EDITOR"),
];

#[rustfmt::skip]
const QUEUE: &[Binding] = &[
    bind(Approve, &["a"], "approve", "Approve, with a reason, or answer a question"),
    bind(Override, &["F"], "override", "Approve over the failed checks"),
    bind(Retry, &["s"], "send back", "Send it back to its sender, with a note for the model"),
    bind(Abort, &["x"], "abort", "Abort the run, or deny a tool call"),
    bind(Comment, &["m"], "comment", "Leave a comment, and decide nothing"),
    bind(Continue, &["c"], "continue", "Approve if it waits, and continue the run"),
    bind(ContinueAll, &["C"], "continue all", "Continue every run that you have decided here"),
    bind(Select, &["Space"], "select", "Select or unselect. A decision is for all that are selected"),
    bind(SelectAll, &["*"], "select all", "Select all that are shown, or none"),
    bind(Filter, &["/", "f"], "filter", "Filter by text, pipeline, agent or failed check. In a pane, / searches it"),
    bind(Back, &["Esc"], "back", "Go back to the list, then unselect, then clear the filter"),
    bind(Down, &["j", "Down", "]"], "next", "Go to the next. In a pane, only ] does"),
    bind(Up, &["k", "Up", "["], "previous", "Go to the previous. In a pane, only [ does"),
    bind(Open, &["Enter"], "open", "Open the run in the workbench. Quitting that comes back here"),
    bind(Refresh, &["r"], "look again", "Look at once for what is new"),
    bind(Quit, &["q", "Ctrl-C"], "quit", "Quit, and pause the runs that are going on"),
];

/// The workbench's keys that the queue's panes take wherever the focus is.
pub const SHARED_WITH_THE_QUEUE: [Command; 19] = [
    Edit,
    EditOutside,
    AddField,
    RemoveField,
    NextPane,
    PreviousPane,
    FocusPane,
    Zoom,
    Exact,
    NextMatch,
    PreviousMatch,
    Copy,
    Request,
    Curl,
    Preview,
    Trace,
    Diff,
    Memory,
    Costs,
];

/// Titled lists of keys, for the help.
pub type Sections = Vec<(&'static str, Vec<&'static Binding>)>;

pub fn of_the_workbench() -> Sections {
    SECTIONS.map(|(title, bindings)| (title, Vec::from_iter(bindings))).into()
}

pub fn of_the_queue() -> Sections {
    let is_shared =
        |it: &&Binding| SHARED_WITH_THE_QUEUE.contains(&it.command) || [Enter, PageDown, PageUp].contains(&it.command);
    let shared = RUN.iter().chain(LOOK).chain(FIX).filter(is_shared).collect();
    vec![("Reviewing", Vec::from_iter(QUEUE)), ("The panes", shared), ("Editing", Vec::from_iter(EDITOR))]
}

/// Those of the workbench.
const SECTIONS: [(&str, &[Binding]); 4] =
    [("Running", RUN), ("Finding and fixing", FIX), ("Looking", LOOK), ("Editing", EDITOR)];

fn all() -> impl Iterator<Item = &'static Binding> {
    SECTIONS.iter().flat_map(|(_, bindings)| *bindings)
}

/// A key as the table spells it.
pub fn name(key: KeyEvent) -> String {
    let base = match key.code {
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char(c) if key.modifiers.contains(KeyModifiers::CONTROL) => c.to_ascii_uppercase().to_string(),
        KeyCode::Char(c) => c.to_string(),
        KeyCode::BackTab => "Shift-Tab".into(),
        KeyCode::PageDown => "PgDn".into(),
        KeyCode::PageUp => "PgUp".into(),
        other => format!("{other:?}"),
    };
    let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
    format!("{}{}{base}", held(KeyModifiers::CONTROL, "Ctrl-"), held(KeyModifiers::ALT, "Alt-"))
}

fn lookup<'a>(mut bindings: impl Iterator<Item = &'a Binding>, key: KeyEvent) -> Option<Command> {
    let name = name(key);
    bindings.find(|binding| binding.keys.contains(&name.as_str())).map(|binding| binding.command)
}

pub fn browsing(key: KeyEvent) -> Option<Command> {
    lookup(RUN.iter().chain(FIX).chain(LOOK), key)
}

/// The queue shares the workbench's keys for looking.
pub fn queueing(key: KeyEvent) -> Option<Command> {
    lookup(QUEUE.iter().chain(LOOK), key)
}

pub fn editing(key: KeyEvent) -> Option<Command> {
    lookup(EDITOR.iter(), key)
}

/// A command's first key and short name.
pub fn hint(command: Command) -> (&'static str, String) {
    hint_among(all(), command)
}

pub fn queue_hint(command: Command) -> (&'static str, String) {
    hint_among(QUEUE.iter().chain(all()), command)
}

fn hint_among(mut bindings: impl Iterator<Item = &'static Binding>, command: Command) -> (&'static str, String) {
    let binding = bindings.find(|binding| binding.command == command);
    binding.map(|binding| (binding.keys.first().copied().unwrap_or_default(), binding.short.into())).unwrap_or_default()
}

/// What a key would act on.
#[derive(Clone, Copy)]
pub enum At {
    Handoff,
    Question,
    Tool,
}

/// Like [`hint`], in the words that fit.
pub fn hint_at(at: At, command: Command) -> (&'static str, String) {
    let (key, short) = hint(command);
    match (at, command) {
        (At::Question, Approve) => (key, "answer".into()),
        (At::Tool, Abort) => (key, "deny".into()),
        (At::Tool, Retry) => (key, "run again".into()),
        _ => (key, short),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_has_two_meanings_in_one_mode() {
        for mode in
            [RUN.iter().chain(FIX).chain(LOOK).collect::<Vec<_>>(), EDITOR.iter().collect(), QUEUE.iter().collect()]
        {
            let keys: Vec<&str> = mode.iter().flat_map(|binding| binding.keys).copied().collect();
            assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let manual = include_str!("../../docs/reference/keys.md");
        for binding in all().chain(QUEUE) {
            let row = format!("| `{}` | {} |", binding.keys.join("` `"), binding.help);
            assert!(manual.contains(&row), "the manual lacks {row}");
        }
    }
}
