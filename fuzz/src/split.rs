//! Split invariance. Cuts and limits follow from a hash of the input, so that a parser's corpus is plain wire text.

use std::fmt::Debug;

use mcp_sansio::bytes::Bytes;

fn hash(data: &[u8]) -> u64 {
    data.iter()
        .fold(0xcbf2_9ce4_8422_2325, |sum, &byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// A limit that this input is likely to pass somewhere.
pub fn tight_limit(data: &[u8]) -> usize {
    (hash(data) >> 32) as usize % (data.len() + 1)
}

/// What `read` makes of `data`, which must be the same whole, byte by byte and in uneven pieces.
pub fn however_split<T: PartialEq + Debug>(data: &[u8], read: impl Fn(Vec<Bytes>) -> T) -> T {
    let text = Bytes::copy_from_slice(data);
    let whole = read(vec![text.clone()]);
    for lengths in [[1; 8], hash(data).to_le_bytes().map(|byte| 1 + usize::from(byte % 40))] {
        let mut rest = text.clone();
        let cut = |&length: &usize| (!rest.is_empty()).then(|| rest.split_to(length.min(rest.len())));
        assert_eq!(read(lengths.iter().cycle().map_while(cut).collect()), whole, "cut by {lengths:?}");
    }
    whole
}
