//! One-line labels for images and files, in place of their base64.

use std::borrow::Cow;

/// A shorter run of these characters may be a key or a hash that somebody wants to read.
const SHORTEST_BARE: usize = 400;
/// How the base64 of common files begins.
const SIGNATURES: [(&str, &str); 5] = [
    ("iVBORw0KGgo", "image/png"),
    ("/9j/", "image/jpeg"),
    ("R0lGOD", "image/gif"),
    ("JVBERi0", "application/pdf"),
    ("SUQz", "audio/mpeg"),
];

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"+/=".contains(&byte)
}

/// The text with each `data:` address and each long run of base64 as a label such as `[image/png, 48 KB]`.
pub fn labelled(text: &str) -> Cow<'_, str> {
    let (mut shown, mut done, mut at) = (String::new(), 0, 0);
    for run in text.as_bytes().split(|byte| !is_base64(*byte)) {
        let (start, end) = (at, at + run.len());
        at = end + 1;
        if run.len() < 16 {
            continue;
        }
        let header = text[done..start].strip_suffix(";base64,").and_then(|before| before.rsplit_once("data:"));
        let signature = SIGNATURES.iter().find(|(opening, _)| run.starts_with(opening.as_bytes()));
        let is_mixed = || [u8::is_ascii_lowercase, u8::is_ascii_uppercase].iter().all(|is| run.iter().any(is));
        let (before, kind) = match (header.filter(|(_, kind)| kind.len() < 100 && !kind.contains(' ')), signature) {
            (Some(header), _) => header,
            (None, Some((_, kind))) if run.len() >= 64 => (&text[done..start], *kind),
            _ if run.len() >= SHORTEST_BARE && is_mixed() => (&text[done..start], "base64"),
            _ => continue,
        };
        shown.push_str(&format!("{before}[{kind}, {}]", size(run.len() / 4 * 3)));
        done = end;
    }
    if done == 0 { text.into() } else { (shown + &text[done..]).into() }
}

pub fn size(bytes: usize) -> String {
    match bytes {
        0..1000 => format!("{bytes} bytes"),
        1000..1_000_000 => format!("{} KB", bytes / 1000),
        _ => format!("{}.{} MB", bytes / 1_000_000, bytes / 100_000 % 10),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn base64_becomes_a_label_and_what_only_looks_like_it_stays() {
        let data = "QUJDZGVm".repeat(500);
        assert_eq!(labelled(&format!("é ![x](data:image/webp;base64,{data}) é")), "é ![x]([image/webp, 3 KB]) é");
        assert_eq!(labelled(&format!("JVBERi0{data} {data}")), "[application/pdf, 3 KB] [base64, 3 KB]");
        for text in ["ACGT".repeat(500), "9f".repeat(500), "QUJDZGVm".repeat(10), "/9j/is/a/path/of/some/length".into()]
        {
            assert_eq!(labelled(&text), text);
        }
    }
}
