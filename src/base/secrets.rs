//! Keeping keys out of what is logged or shown.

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
