//! What the property tests share.
#![allow(dead_code, reason = "each test program uses a part")]

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// The same cases on every run, and no files written.
pub(crate) fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// The text after up to three small edits, most of which use a byte of `alphabet`. Some get none.
pub(crate) fn damaged(
    text: impl Strategy<Value = Vec<u8>>,
    alphabet: &'static [u8],
) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![4 => prop::sample::select(alphabet), 1 => any::<u8>()];
    let edits = prop::collection::vec((any::<Index>(), 0..3usize, prop::option::of(byte)), 0..4);
    (text, edits).prop_map(|(mut text, edits)| {
        for (at, removed, inserted) in edits {
            let at = at.index(text.len() + 1);
            text.splice(at..text.len().min(at + removed), inserted);
        }
        text
    })
}

/// The text in pieces, whose lengths go round `lengths`.
pub(crate) fn pieces(text: &[u8], lengths: &[usize]) -> Vec<bytes::Bytes> {
    let mut rest = bytes::Bytes::copy_from_slice(text);
    let next = |&length: &usize| (!rest.is_empty()).then(|| rest.split_to(length.min(rest.len())));
    lengths.iter().cycle().map_while(next).collect()
}

pub(crate) const WHOLE: &[usize] = &[usize::MAX];

pub(crate) fn lengths() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(1..60usize, 1..6)
}
