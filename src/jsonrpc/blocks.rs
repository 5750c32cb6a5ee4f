//! Finds what matters in a JSON string, many bytes at a time.

use wide::u8x32;

pub(super) const BLOCK: usize = 64;

/// A bit for each quote, backslash and control character.
#[inline]
pub(super) fn specials(bytes: &[u8; 32]) -> u32 {
    let bytes = u8x32::from_array(*bytes);
    (is(bytes, b'"') | is(bytes, b'\\') | is_control(bytes)).to_bitmask()
}

/// A bit for each quote and backslash.
#[inline]
pub(super) fn quotes_and_backslashes(block: &[u8; BLOCK]) -> u64 {
    bits(block, |bytes| is(bytes, b'"') | is(bytes, b'\\'))
}

/// A bit for each closing quote, control character and letter of a rare escape in the first block of `text`. The
/// end of the text reads as control characters. The common escapes cost no branch, since prose and code are full of them.
#[inline]
pub(super) fn stops_in_block(text: &[u8], starts_escaped: &mut bool) -> u64 {
    const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
    let mut padded = [0; BLOCK];
    let block = text.first_chunk().unwrap_or_else(|| {
        padded[..text.len()].copy_from_slice(text);
        &padded
    });
    let backslashes = bits(block, |bytes| is(bytes, b'\\'));
    let ends = bits(block, |bytes| is(bytes, b'"') | is_control(bytes));
    let common = backslashes | bits(block, |bytes| is(bytes, b'"') | is(bytes, b'n') | is(bytes, b't'));
    // In a run of backslashes every second one is escaped, and so is what follows an odd run. The subtraction
    // carries each run's parity along it.
    let (first, runs) = (u64::from(*starts_escaped), backslashes & !u64::from(*starts_escaped));
    let escaped = ((runs << 1 | ODD_BITS).wrapping_sub(runs) ^ ODD_BITS ^ runs) | first;
    *starts_escaped = (backslashes & !escaped) >> 63 != 0;
    ends & !escaped | escaped & !common
}

/// A bit for each byte that `test` picks.
#[inline(always)]
fn bits(block: &[u8; BLOCK], test: impl Fn(u8x32) -> u8x32) -> u64 {
    let half = |at: usize| u64::from(test(u8x32::from_array(block.as_chunks().0[at])).to_bitmask());
    half(0) | half(1) << 32
}

#[inline(always)]
fn is(bytes: u8x32, wanted: u8) -> u8x32 {
    bytes.simd_eq(u8x32::splat(wanted))
}

#[inline(always)]
fn is_control(bytes: u8x32) -> u8x32 {
    bytes.min(u8x32::splat(0x1f)).simd_eq(bytes)
}
