//! Keeping keys out of what is logged, shown or shared.

/// Whether a header, variable or parameter of this name is likely to hold one.
pub fn is_secret_name(name: &str) -> bool {
    ["auth", "key", "token", "secret", "cookie", "pass", "sig", "code"]
        .iter()
        .any(|word| name.to_ascii_lowercase().contains(word))
}

/// A very short secret is a stand-in, and would match ordinary words.
pub fn redact(text: &str, secrets: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let secrets = secrets.into_iter().filter(|secret| secret.as_ref().len() >= 8);
    secrets.fold(text.to_owned(), |text, secret| text.replace(secret.as_ref(), "[key]"))
}

/// How the keys of common services begin, and the fewest characters that follow.
const OPENINGS: [(&str, usize); 13] = [
    ("sk-", 20),
    ("sk_live_", 16),
    ("gsk_", 20),
    ("hf_", 30),
    ("xai-", 30),
    ("AIza", 35),
    ("AKIA", 16),
    ("ghp_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("eyJ", 60),
];

/// Each line of JSON text that has something like a key, by number, with what that is. It never quotes the key.
pub fn suspects(json: &str, variables: impl Iterator<Item = (String, String)>) -> Vec<(usize, String)> {
    let is_random = |text: &str| text.contains(|c: char| c.is_ascii_digit()) && text.contains(char::is_alphabetic);
    let is_key = |value: &str| value.len() >= 16 && is_random(value) && !value.starts_with('/');
    let variables = Vec::from_iter(variables.filter(|(name, value)| is_secret_name(name) && is_key(value)));
    let suspect = |line: &str| {
        // An escaped line end would otherwise give the word after it another first letter.
        let spaced = line.replace("\\n", " ").replace("\\t", " ");
        let mut words = spaced.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
        let opening = words.find_map(|word| {
            let fits = |(opening, least): &&(&str, usize)| {
                word.strip_prefix(opening).is_some_and(|rest| rest.len() >= *least && is_random(rest))
            };
            OPENINGS.iter().find(fits).map(|(opening, _)| format!("{opening}…"))
        });
        let variable = variables.iter().find(|(_, value)| line.contains(value));
        variable
            .map(|(name, _)| format!("the value of {name}"))
            .or(opening)
            .or_else(|| line.contains("PRIVATE KEY-----").then(|| "a private key".into()))
    };
    json.lines().zip(1..).filter_map(|(line, number)| Some((number, suspect(line)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_words_and_checksums() {
        let tail = "a1".repeat(20);
        let lines = [
            format!(r#""first\\nsk-{tail}""#),
            format!("task-{tail} {tail} sk-learn sk-is-a-prefix-of-many-hyphenated-words"),
            format!("?key=AIza{tail}&x"),
            "-----BEGIN RSA PRIVATE KEY-----".into(),
            "say open-sesame-123456 in /home/someone/keys1".into(),
            "in /home/someone/keys1".into(),
        ];
        let variables = [("MY_TOKEN", "open-sesame-123456"), ("KEY_FOLDER", "/home/someone/keys1")];
        let found = suspects(&lines.join("\n"), variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        let expected = [(1, "sk-…"), (3, "AIza…"), (4, "a private key"), (5, "the value of MY_TOKEN")];
        assert_eq!(found, expected.map(|(line, what)| (line, what.to_owned())));
    }
}
