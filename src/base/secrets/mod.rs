//! Finding the secrets in a setting, and keeping them out of what is logged or shown.

mod masks;
mod names;
mod shapes;

use std::collections::BTreeSet;
use std::path::Path;

pub use masks::{Key, Masks, keys_in, masked};
pub use names::{is_secret_name, is_secret_parameter};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC};
use reqwest::Url;
use serde_json::Value;
pub use shapes::opening_of_key;
use shapes::{looks_like_a_token, private_key_lines, words_in};

use super::json;
use super::text::is_among;

const MASK: &str = "[key]";
/// A shorter key is a stand-in for a server that checks none.
const SHORTEST_KEY: usize = 8;
/// Passwords that are also everyday data, such as the name of a role.
const COMMON_WORDS: &str = "admin root user guest test demo local example default password pass secret postgres mysql \
    redis mongo 1234 12345 123456";
/// What is percent-encoded where a secret stands in an address.
const IN_ADDRESSES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Clone, Default)]
pub struct Secrets(BTreeSet<String>);

impl Secrets {
    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn add_key(&mut self, value: &str) {
        if value.len() >= SHORTEST_KEY {
            self.add_password(value);
        }
    }

    fn add_password(&mut self, value: &str) {
        if !value.is_empty() && !is_among("true false yes no none null 0 1", &value.to_lowercase()) {
            self.0.insert(value.to_owned());
        }
    }

    /// The value under a name that says that it is secret.
    fn add_named(&mut self, name: &str, value: &str) {
        match value.split_once(' ') {
            Some((scheme, key)) if is_among("bearer basic token", &scheme.to_lowercase()) => self.add_key(key),
            _ if names::is_password_name(name) => self.add_password(value),
            _ => self.add_key(value),
        }
        // A cookie or a list has several.
        self.add_suspects(
            value.split([' ', ';', ',']).filter_map(|piece| piece.trim_end_matches('=').rsplit('=').next()),
        );
    }

    /// The value of a variable, header or flag: all of it if its name says so, and else any secret inside it.
    pub fn add_setting(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if is_secret_name(name) && !is_a_path(value) {
            self.add_named(name, value);
        } else if name.to_lowercase().ends_with("_proxy") && !value.contains("://") {
            self.add_text(&format!("http://{value}"));
        } else if value.contains("@tcp(") || value.contains("@unix(") {
            // How Go's drivers write the address of a database.
            self.add_password(shapes::password_in(value).unwrap_or_default());
        }
        self.add_text(value);
    }

    /// Those in a command's arguments, such as `--token X` or `-e PASSWORD=X`.
    pub fn add_arguments(&mut self, arguments: &[String]) {
        arguments.iter().for_each(|argument| self.add_text(argument));
        for (flag, value) in arguments.iter().zip(arguments.iter().skip(1)) {
            if flag.starts_with('-') && !flag.contains('=') && !value.starts_with('-') {
                self.add_setting(flag, value);
            }
        }
    }

    /// Those in an address, a connection string, a header line or JSON, and keys of well-known kinds.
    fn add_text(&mut self, text: &str) {
        if let Ok(object @ Value::Object(_)) = json::parse(text) {
            for (pointer, value) in json::leaves(&object) {
                let name = json::keys(&pointer).pop().unwrap_or_default();
                value.as_str().into_iter().for_each(|value| self.add_setting(&name, value));
            }
            return;
        }
        words_in(text).filter(|word| opening_of_key(word).is_some()).for_each(|key| self.add_key(key));
        let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let header = text.split_once(':').filter(|(name, _)| is_name(name) && is_secret_name(name));
        let pairs = text.split([' ', ';', '&', '\n']).filter_map(|piece| piece.split_once('='));
        for (name, value) in header.into_iter().chain(pairs).filter(|(name, _)| is_name(name) && is_secret_name(name)) {
            self.add_named(name, value.trim().trim_matches(['"', '\'']));
        }
        for word in text.split_whitespace() {
            let Some((before, _)) = word.split_once("://") else { continue };
            let start = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '+').len();
            Url::parse(word[start..].trim_end_matches(['"', '\''])).iter().for_each(|url| self.add_url(url));
        }
    }

    /// Its password, the parameters that hold keys, and the long tokens in its path.
    pub fn add_url(&mut self, url: &Url) {
        match url.password() {
            Some(password) => [password, &decoded(password)].iter().for_each(|it| self.add_password(it)),
            None if looks_like_a_token(url.username()) => self.add_key(url.username()),
            None => {}
        }
        for pair in url.query().unwrap_or_default().split('&') {
            let Some((name, value)) = pair.split_once('=').filter(|(name, _)| is_secret_parameter(name)) else {
                continue;
            };
            [value, &decoded(value)].iter().for_each(|value| self.add_named(name, value));
        }
        if url.scheme().starts_with("http") {
            tokens_in_path(url).filter(|token| token.len() >= 16).for_each(|token| self.add_key(token));
        }
    }

    /// For an error, where hiding a name by mistake spoils no data: anything that is like a token.
    pub fn add_suspects<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        words.into_iter().filter(|word| looks_like_a_token(word)).for_each(|word| self.add_key(word));
    }

    /// For an error from the server at `url`.
    pub fn add_server(&mut self, url: &Url) {
        self.add_url(url);
        tokens_in_path(url).for_each(|token| self.add_key(token));
    }

    pub fn redact(&self, text: &str) -> String {
        let mut secrets: Vec<&str> = self.values().collect();
        // One may be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        secrets.into_iter().fold(text.to_owned(), |text, secret| {
            let encoded = percent_encoding::utf8_percent_encode(secret, IN_ADDRESSES).to_string();
            let others = [json::escaped(secret), encoded].into_iter().filter(|spelling| spelling != secret);
            mask(&others.fold(text, |text, spelling| mask(&text, &spelling)), secret)
        })
    }

    /// In each text of `value`, so that it stays JSON.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.redact_json(field)),
            _ => {}
        }
    }
}

/// The parts of an address's path that are like a token, or follow a part such as `key`.
pub fn tokens_in_path(url: &Url) -> impl Iterator<Item = &str> {
    let parts = url.path().split('/');
    let is_token = |(before, part): &(&str, &str)| {
        looks_like_a_token(part) || is_secret_name(before) && part.len() >= SHORTEST_KEY
    };
    parts.clone().zip(parts.skip(1)).filter(is_token).map(|(_, part)| part)
}

/// Some keys begin with a slash too, but none has a dot.
fn is_a_path(value: &str) -> bool {
    value.starts_with(['/', '~', '.']) && (value.contains('.') || Path::new(value).exists())
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A short secret is masked only as a whole word, and one that is everyday data only where it stands as a password.
fn mask(text: &str, secret: &str) -> String {
    let is_everyday = secret.len() < 4 || is_among(COMMON_WORDS, &secret.to_lowercase());
    let is_the_secret = |at: usize| {
        let (before, after) = (&text[..at], &text[at + secret.len()..]);
        let is_word = !after.starts_with(char::is_alphanumeric)
            && (!before.ends_with(char::is_alphanumeric) || before.ends_with("\\n"));
        let label = before.trim_end_matches(['=', ':', '"', '\'', '\\', ' ']);
        let name = &label[label.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len()..];
        match is_everyday {
            true => is_word && (before.ends_with(':') && after.starts_with('@') || is_secret_name(name)),
            false => is_word || secret.len() >= SHORTEST_KEY,
        }
    };
    let (mut masked, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(secret).filter(|(at, _)| is_the_secret(*at)) {
        masked.extend([&text[done..at], MASK]);
        done = at + secret.len();
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(name: &str, value: &str, text: &str) -> String {
        let mut secrets = Secrets::default();
        secrets.add_setting(name, value);
        secrets.redact(text)
    }

    #[test]
    fn a_secret_is_found_wherever_a_setting_has_it() {
        for (name, value, secret) in [
            ("PGPASSWORD", "tiger", "tiger"),
            ("Authorization", "Bearer abcdefgh", "abcdefgh"),
            ("DATABASE_URL", "postgres://app:p%40ss1@db/app", "p@ss1"),
            ("DATABASE_URL", "postgres://db/app?password=tiger", "tiger"),
            ("https_proxy", "me:tiger@proxy.test:3128", "tiger"),
            ("DSN", "me:tiger@tcp(localhost:3306)/db", "tiger"),
            ("DB_PASSWORD", "p@ss/W0rd", "p%40ss%2FW0rd"),
            ("DSN", "Server=db;Uid=app;Pwd=tiger;", "tiger"),
            ("HOOK", "https://hooks.test/services/a1b2c3d4e5f6a7b8c9", "a1b2c3d4e5f6a7b8c9"),
            ("HEADERS", r#"{"Authorization": "Bearer abcdefgh", "Version": "2022"}"#, "abcdefgh"),
            ("LLM", "sk-a1b2c3d4e5f6a7b8c9d0e1", "sk-a1b2c3d4e5f6a7b8c9d0e1"),
            ("DB_PWD", "ti\"ger", "ti\\\"ger"),
        ] {
            assert_eq!(redacted(name, value, &format!("got {secret}, app")), "got [key], app", "{name}");
        }
    }

    #[test]
    fn data_that_is_only_like_a_secret_stays() {
        for (name, value, text, shown) in [
            ("REGION_CODE", "eu-central-1", "in eu-central-1", "in eu-central-1"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/keys/sa.json", "read /keys/sa.json", "read /keys/sa.json"),
            ("MAX_TOKENS", "4096", "4096 rows", "4096 rows"),
            ("USE_TOKEN", "true", "token: true", "token: true"),
            ("PGPASSWORD", "tiger", "tigers eat, PGPASSWORD=tiger", "tigers eat, PGPASSWORD=[key]"),
            ("PGPASSWORD", "postgres", "user postgres, password: postgres", "user postgres, password: [key]"),
            ("PGPASSWORD", "pw", "pw at db://me:pw@host", "pw at db://me:[key]@host"),
        ] {
            assert_eq!(redacted(name, value, text), shown);
        }
    }
}
