//! Reads a fuzz input as a series of choices. Zero is always the tame one, and is all that follows the end.

use std::time::Duration;

use mcp_sansio::bytes::Bytes;
use mcp_sansio::http::{HeaderMap, HeaderName, HeaderValue};
use mcp_sansio::protocol::Change;
use serde_json::{Value, json};

pub struct Script<'a>(pub &'a [u8]);

impl<'a> Script<'a> {
    pub fn below(&mut self, bound: usize) -> usize {
        usize::from(*self.0.split_off_first().unwrap_or(&0)) % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// An index into a history. Zero picks the newest.
    pub fn recent(&mut self, length: usize) -> Option<usize> {
        (length > 0).then(|| length - 1 - self.below(length))
    }

    pub fn recall<T: Clone>(&mut self, history: &[T]) -> Option<T> {
        Some(history[self.recent(history.len())?].clone())
    }

    pub fn bytes(&mut self) -> &'a [u8] {
        let length = self.below(64).min(self.0.len());
        self.0.split_off(..length).unwrap()
    }

    pub fn pause(&mut self) -> Duration {
        Duration::from_millis(self.pick(&[60, 1_100, 6_000, 16_000, 61_000, 601_000, 3_601_000]))
    }

    pub fn change(&mut self) -> Change {
        self.pick(&[Change::Tools, Change::resource("a:"), Change::Prompts, Change::Resources])
    }

    /// The text, now and then with a stretch of it replaced.
    pub fn text(&mut self, text: impl Into<Vec<u8>>) -> Vec<u8> {
        let mut text = text.into();
        if self.one_in(16) {
            let start = (self.below(256) << 8 | self.below(256)) % (text.len() + 1);
            let end = text.len().min(start + self.below(256));
            text.splice(start..end, self.bytes().iter().copied());
        }
        text
    }

    /// The value's text, now and then with members changed or lost, or with its syntax damaged.
    pub fn json(&mut self, mut value: Value) -> Bytes {
        while self.one_in(8) {
            self.vary(&mut value);
        }
        self.text(value.to_string()).into()
    }

    fn vary(&mut self, value: &mut Value) {
        let (choice, at) = (self.below(16), self.below(256));
        match (choice, &mut *value) {
            (0..12, Value::Object(members)) if !members.is_empty() => {
                let key = members.keys().nth(at % members.len()).unwrap().clone();
                if choice < 10 { self.vary(&mut members[&key]) } else { _ = members.remove(&key) }
            }
            (0..12, Value::Array(items)) if !items.is_empty() => {
                let at = at % items.len();
                self.vary(&mut items[at]);
            }
            (0..8, Value::String(text)) => *text = String::from_utf8_lossy(&self.text_near(text)).into(),
            (0..8, Value::Number(_)) => *value = at.into(),
            (15, _) => *value = serde_json::from_slice(self.bytes()).unwrap_or_default(),
            (14, _) => *value = json!([value, value]),
            (12 | 13, _) => *value = "é".repeat(at * 8).into(),
            _ => *value = json!([null, true, -1, 0.5, 1e300, u64::MAX, "", [], {}])[at % 9].take(),
        }
    }

    fn text_near(&mut self, text: &str) -> Vec<u8> {
        [&text.as_bytes()[..self.below(text.len() + 1)], self.bytes()].concat()
    }

    /// These headers, now and then with some of `extras` added, or with one lost or changed.
    pub fn headers(&mut self, usual: &[(&str, &str)], extras: &[(&str, &str)]) -> HeaderMap {
        let mut lines = Vec::from_iter(usual.iter().map(|(name, value)| (*name, value.as_bytes().to_vec())));
        while self.one_in(8) {
            let (name, value) = self.pick(&[extras, usual].concat());
            let choice = self.below(4);
            lines.retain(|line| line.0 != name || choice == 1);
            lines.extend(
                (choice < 3).then(|| (name, if choice == 2 { self.text_near(value) } else { value.into() })),
            );
        }
        let valid = |(name, value): (&str, Vec<u8>)| {
            Some((name.parse::<HeaderName>().unwrap(), HeaderValue::from_bytes(&value).ok()?))
        };
        lines.into_iter().filter_map(valid).collect()
    }
}
