//! Secrets that can be told by their look.

use super::is_secret_name;

/// How the keys of common services begin, and the fewest characters that follow.
const OPENINGS: [(&str, usize); 26] = [
    ("sk-proj-", 20),
    ("sk-ant-api03-", 20),
    ("sk-ant-", 20),
    ("sk-or-v1-", 20),
    ("sk-", 20),
    ("sk_live_", 16),
    ("rk_live_", 16),
    ("gsk_", 20),
    ("hf_", 30),
    ("xai-", 30),
    ("pplx-", 30),
    ("tvly-", 20),
    ("lsv2_", 30),
    ("npm_", 30),
    ("ntn_", 30),
    ("SG.", 50),
    ("AIza", 35),
    ("AKIA", 16),
    ("ghp_", 30),
    ("gho_", 30),
    ("ghs_", 30),
    ("github_pat_", 30),
    ("glpat-", 20),
    ("xoxb-", 20),
    ("xoxp-", 20),
    ("eyJ", 60),
];

/// The stretches of a text that could be a key. In JSON, the letter of an escape such as `\n` is no part of one.
pub fn words_in(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split('\\').enumerate().map(|(index, piece)| match index {
        0 => piece,
        _ => piece.strip_prefix(['n', 'r', 't']).unwrap_or(piece),
    });
    let lines = lines.flat_map(|line| line.split("%3D")).flat_map(|line| line.split("%20"));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)));
    words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty())
}

/// How the word begins, if it is a key of a well-known kind.
pub fn opening_of_key(word: &str) -> Option<&'static str> {
    let fits = |(opening, least): &&(&str, usize)| {
        let Some(rest) = word.strip_prefix(opening).filter(|rest| rest.len() >= *least) else { return false };
        let is_random = |run: &str| run.len() >= 20 || run.len() >= 10 && run.contains(|c: char| c.is_ascii_digit());
        // Any base64, such as that of an image, has these three somewhere.
        match *opening {
            "eyJ" => rest.matches('.').count() == 2,
            "AKIA" => rest.len() == *least && !rest.contains(char::is_lowercase),
            "AIza" => rest.len() == *least || !rest.contains(char::is_uppercase),
            _ => rest.split(['-', '_', '.']).any(is_random),
        }
    };
    OPENINGS.iter().find(fits).map(|(opening, _)| *opening)
}

/// The lines of each private key in PEM form, as the text has them.
pub fn private_key_lines(text: &str) -> impl Iterator<Item = &str> {
    let starts =
        text.match_indices("-----BEGIN ").filter_map(|(at, begin)| text[at + begin.len()..].split_once("-----"));
    let bodies = starts.filter(|(label, _)| label.contains("PRIVATE KEY"));
    let bodies = bodies.filter_map(|(_, rest)| Some(rest.split_once("-----END ")?.0));
    let pieces = bodies.flat_map(|body| body.split("\\n"));
    let lines = pieces.flat_map(|piece| piece.split(|c: char| !c.is_ascii_alphanumeric() && !"+/=".contains(c)));
    lines.filter(|line| line.len() >= 16)
}

/// The values in lines such as `API_SECRET=…` of an `.env` file, and the passwords in addresses, with what each is.
pub fn settings_in(text: &str) -> impl Iterator<Item = (&str, String)> {
    let pieces = text.split("\\n").flat_map(|line| line.split(|c: char| c.is_whitespace() || c == ','));
    pieces.filter_map(|piece| {
        let bare = |value: &'_ str| value.find(['"', '\'', '\\', '`']).unwrap_or(value.len());
        if let Some(password) = piece.split_once("://").and_then(|(_, address)| password_in(&address[..bare(address)]))
        {
            return Some((password, "the password of an address".to_owned()));
        }
        let (name, value) = piece.split_once('=')?;
        let (name, value) =
            (name.trim_start_matches(['"', '\'', '\\', '`']), value.trim_start_matches(['"', '\'', '\\']));
        let is_a_variable = name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        (is_a_variable && is_secret_name(name)).then(|| (&value[..bare(value)], format!("the value of {name}")))
    })
}

/// Of `user:PASSWORD@host`.
pub fn password_in(address: &str) -> Option<&str> {
    let (user, password) = address.rsplit_once('@')?.0.split_once(':')?;
    let has_a_port = password.split('/').next().is_some_and(|it| it != password && it.parse::<u16>().is_ok());
    (!user.contains('/') && !has_a_port).then_some(password)
}

/// Whether an argument or a part of a path is more like a token than like a name.
pub fn looks_like_a_token(word: &str) -> bool {
    let is_random = |piece: &str| {
        let digits = piece.bytes().filter(u8::is_ascii_digit).count();
        piece.len() >= 14 || digits >= 8 || piece.len() >= 6 && (1..piece.len()).contains(&digits)
    };
    word.len() >= 8 && !word.contains(' ') && (word.split(['-', '_', '.']).any(is_random) || is_secret_name(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_words_checksums_and_images() {
        let tail = "aB1".repeat(14);
        let text = format!(
            r#""first\\nsk-{tail}." task-{tail} {tail} sk-learn sk-is-a-prefix-of-2-hyphenated-words ?key=AIza{}&x
            /eyJ{tail}{tail}+AKIA{tail}/AIza{tail}+"#,
            &tail[..35]
        );
        let keys: Vec<&str> = words_in(&text).filter(|word| opening_of_key(word).is_some()).collect();
        assert_eq!(keys, [format!("sk-{tail}"), format!("AIza{}", &tail[..35])]);
    }

    #[test]
    fn only_a_private_key_has_secret_lines() {
        let pem = |label: &str| {
            format!("-----BEGIN {label}-----\\nQUJD+REVG/R0hJSktM\\nTU5PUFFSU1RVVldYWVo=\\n-----END {label}-----")
        };
        let text = pem("CERTIFICATE") + &pem("RSA PRIVATE KEY");
        assert_eq!(Vec::from_iter(private_key_lines(&text)), ["QUJD+REVG/R0hJSktM", "TU5PUFFSU1RVVldYWVo="]);
    }
}
