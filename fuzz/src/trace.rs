//! What a machine has put out, for comparing two runs.

use mcp_sansio::bytes::Bytes;

/// Plays one script twice, with bodies whole and then in pieces. The outputs must be the same.
pub fn play_twice(play: impl Fn(Trace) -> Trace) {
    let [whole, cut] = [usize::MAX, 61].map(|piece| play(Trace { piece, lines: Vec::new() }).lines);
    for at in 0..whole.len().max(cut.len()) {
        assert_eq!(whole.get(at), cut.get(at), "output {at} differs");
    }
}

pub struct Trace {
    piece: usize,
    lines: Vec<String>,
}

impl Trace {
    /// The pieces in which this run gives a body to the machine.
    pub fn pieces(&self, mut body: Bytes) -> impl Iterator<Item = Bytes> + use<> {
        let piece = self.piece;
        std::iter::from_fn(move || (!body.is_empty()).then(|| body.split_to(piece.min(body.len()))))
    }

    pub fn note(&mut self, line: String) {
        if std::env::var_os("FUZZ_TRACE").is_some() {
            eprintln!("{line}");
        }
        self.lines.push(line);
    }
}
