//! Saves what is being typed if Baton panics. A release build then aborts, so no `drop` can do that.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, Once};

use super::drafts::{DraftKey, Drafts};
use crate::base::text;

/// With the file of its run.
type Typed = (Option<PathBuf>, Vec<(DraftKey, String)>);

static TYPED: Mutex<Typed> = Mutex::new((None, Vec::new()));

/// Takes the place of what was noted before.
pub fn note(typed: Typed) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            save().iter().for_each(|line| _ = writeln!(io::stderr(), "{}", text::visible(line)));
        }));
    });
    if let Ok(mut noted) = TYPED.lock() {
        *noted = typed;
    }
}

/// Gives where each draft is.
fn save() -> Vec<String> {
    let (file, typed) = TYPED.try_lock().map(|mut noted| std::mem::take(&mut *noted)).unwrap_or_default();
    let mut drafts = Drafts::default();
    typed.into_iter().for_each(|(key, text)| drafts.keep(file.as_deref(), key, text));
    drafts.closing_lines()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tui::workbench::row::Part;

    #[test]
    fn a_panic_saves_the_last_text_that_was_noted() {
        let key = DraftKey::of_whole(Part::Payload("h1".parse().unwrap()), "{}");
        let typed = |text: &str| note((None, vec![(key.clone(), text.to_owned())]));
        ["half a", "half a sentence"].into_iter().for_each(typed);
        assert_eq!(save(), ["Your draft of h1 could not be saved, so here it is:\nhalf a sentence"]);
        typed("more");
        assert!(std::panic::catch_unwind(|| panic!("a bug")).is_err());
        assert_eq!(save(), [""; 0]);
    }
}
