//! A peer's text, made safe to show.

use std::fmt::{self, Display, Write};

/// Displays text on one line, with every character that could drive a terminal or forge a log line escaped.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            // Line separators, and the controls that reorder the text around them.
            '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(out, "{}", c.escape_unicode())
            }
            _ if c.is_control() => write!(out, "{}", c.escape_debug()),
            _ => out.write_char(c),
        })
    }
}

/// Shorter values are no secrets, and masking them would garble ordinary words.
const SHORTEST_SECRET: usize = 6;

/// Hides secrets in a peer's text, since peers like to quote the key that they refuse. All are looked for before any
/// is replaced, because one may overlap another.
pub(crate) fn mask<'a>(text: &str, secrets: impl Iterator<Item = &'a str>) -> String {
    let mut places = Vec::new();
    // The text may be one line of many, or JSON.
    for secret in secrets.flat_map(str::lines).filter(|secret| secret.len() >= SHORTEST_SECRET) {
        let escaped = secret.contains(['"', '\\']).then(|| secret.replace('\\', r"\\").replace('"', r#"\""#));
        for spelling in escaped.as_deref().into_iter().chain([secret]) {
            places.extend(text.match_indices(spelling).map(|(at, found)| (at, at + found.len())));
        }
    }
    places.sort_unstable();
    let (mut masked, mut done) = (String::new(), 0);
    for (start, end) in places {
        if start >= done {
            masked.extend([&text[done..start], "***"]);
        }
        done = done.max(end);
    }
    masked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::mask;

    #[test]
    fn no_part_of_a_secret_is_left() {
        let secrets =
            ["abcdef", "abcdef-ghi", "ghi-jkl", "short", "first line\nsecond line", r#"pa"ss\word"#];
        for (text, masked) in [
            ("<abcdef-ghi> <abcdef-ghi-jkl> short", "<***> <***> short"),
            ("bad key: second line", "bad key: ***"),
            (r#"{"key":"pa\"ss\\word"}"#, r#"{"key":"***"}"#),
        ] {
            assert_eq!(mask(text, secrets.into_iter()), masked);
        }
    }
}
