//! Whether a header, variable, flag or field holds a secret, by the words of its name.

use crate::base::text::{self, is_among};

/// What these name is secret however short it is. A word may also end in one of `PASSWORD_ENDINGS`, as PGPASSWORD does.
const PASSWORDS: &str = "pass pw pat pin pgpass dbpass passphrase passcode";
const PASSWORD_ENDINGS: [&str; 5] = ["password", "passwd", "pwd", "secret", "token"];
const KEYS: &str = "keys tokens secrets auth oauth authorization authentication cookie credential credentials creds sig \
    signature bearer jwt";
/// A name that ends in one of these is about a secret, and does not hold it.
const DESCRIPTIONS: &str = "file path dir folder directory id name type mode method region limit count enabled host user \
    username ttl url uri endpoint port env var size version scheme provider prefix domain symbol store field column encoding";
/// After one of these, "key" has another meaning.
const OTHER_KEYS: &str =
    "project sort primary partition foreign public cache space issue idempotency routing object s3";

pub fn is_secret_name(name: &str) -> bool {
    let words = text::name_words(name);
    let is_secret = |(index, word): (usize, &String)| {
        let follows = |among: &str| index > 0 && is_among(among, &words[index - 1]);
        let is_key = word.ends_with("key") && !is_among("hotkey monkey turkey", word) && !follows(OTHER_KEYS);
        is_key || is_password(word) || is_among(KEYS, word) || word == "code" && follows("access invite secret")
    };
    let is_a_folder = ["PWD", "OLDPWD"].contains(&name);
    !is_a_folder
        && words.last().is_some_and(|last| !is_among(DESCRIPTIONS, last))
        && words.iter().enumerate().any(is_secret)
}

/// Unlike a key, a password may be short.
pub(super) fn is_password_name(name: &str) -> bool {
    is_secret_name(name) && text::name_words(name).last().is_some_and(|last| is_password(last))
}

/// In an address, `code` is a key too.
pub fn is_secret_parameter(name: &str) -> bool {
    name == "code" || is_secret_name(name)
}

fn is_password(word: &str) -> bool {
    is_among(PASSWORDS, word) || PASSWORD_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_judged_by_its_words() {
        let secret = "GITHUB_PAT DB_PWD Pwd PGPASSWORD x-api-key apiKey APIKEY Authorization --access-token API_KEY_PROD \
            AWS_SECRET_ACCESS_KEY ACCESS_CODE";
        let other = "REGION_CODE PATH PWD AUTHOR KEYWORDS DESIGN BYPASS_CACHE JIRA_PROJECT_KEY TOKEN_URL API_KEY_FILE \
            AUTH_MODE prompt_cache_key";
        secret.split_whitespace().for_each(|name| assert!(is_secret_name(name), "{name}"));
        other.split_whitespace().for_each(|name| assert!(!is_secret_name(name), "{name}"));
    }
}
