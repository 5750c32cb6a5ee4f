//! A peer's text, made safe to show.

use std::fmt::{self, Display, Write};

/// Displays text on one line, with every character that could drive a terminal or forge a log line escaped.
#[derive(Clone, Copy, Debug)]
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            // Line separators, and the controls that reorder the text around them.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => write!(out, "{}", c.escape_unicode()),
            _ if c.is_control() => write!(out, "{}", c.escape_debug()),
            _ => out.write_char(c),
        })
    }
}
