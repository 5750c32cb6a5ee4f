//! Finds what matters in a JSON string, many bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32, u8x64};

pub(super) const BLOCK: usize = 64;

/// Compiles `$work`, and all that is inlined into it, for AVX2 as well as for any processor. Wider vectors are slower
/// here, and each more kind costs every program 4 kB.
macro_rules! vectorized {
    ($simd:ident => $work:expr) => {
        match fearless_simd::Level::new() {
            #[cfg(target_arch = "x86_64")]
            level @ (fearless_simd::Level::Avx2(_) | fearless_simd::Level::Avx512(_)) => {
                let $simd = level.as_avx2().expect("both have it");
                fearless_simd::Simd::vectorize($simd, #[inline(always)] || $work)
            }
            _ => fearless_simd::dispatch!(fearless_simd::Level::baseline(), $simd => $work),
        }
    };
}
pub(super) use vectorized;

/// A bit for each quote, backslash and control character. It uses only what every processor of its kind has, so that
/// it can be inlined.
#[inline]
pub(super) fn specials(bytes: &[u8; 32]) -> u32 {
    dispatch!(Level::baseline(), simd => {
        let bytes = u8x32::load_array_ref(simd, bytes);
        (bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_lt(b' ')).to_bitmask() as u32
    })
}

/// The `N` bytes from `at` on. What is past the end of the text reads as `filler`.
#[inline(always)]
pub(super) fn window<'a, const N: usize>(
    text: &'a [u8],
    at: usize,
    filler: u8,
    padded: &'a mut [u8; N],
) -> &'a [u8; N] {
    let rest = text.get(at..).unwrap_or_default();
    rest.first_chunk().unwrap_or_else(|| {
        *padded = [filler; N];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    })
}

/// Each of its methods gives a bit for each byte.
#[derive(Clone, Copy)]
pub(super) struct Block<S: Simd>(u8x64<S>);

impl<S: Simd> Block<S> {
    #[inline(always)]
    pub(super) fn at_start_of(simd: S, bytes: &[u8]) -> Self {
        Self(u8x64::from_slice(simd, &bytes[..BLOCK]))
    }

    #[inline(always)]
    pub(super) fn quotes_and_backslashes(self) -> u64 {
        (self.0.simd_eq(b'"') | self.0.simd_eq(b'\\')).to_bitmask()
    }

    #[inline(always)]
    pub(super) fn specials(self) -> u64 {
        (self.0.simd_eq(b'"') | self.0.simd_eq(b'\\') | self.0.simd_lt(b' ')).to_bitmask()
    }

    /// Closing quotes, control characters and the letters of rare escapes. The common escapes cost no branch, since
    /// prose and code are full of them.
    #[inline(always)]
    pub(super) fn stops(self, starts_escaped: &mut bool) -> u64 {
        const ODD_BITS: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let (quotes, backslashes) = (self.0.simd_eq(b'"'), self.0.simd_eq(b'\\').to_bitmask());
        let ends = (quotes | self.0.simd_lt(b' ')).to_bitmask();
        let common = backslashes | (quotes | self.0.simd_eq(b'n') | self.0.simd_eq(b't')).to_bitmask();
        // In a run of backslashes every second one is escaped, and so is what follows an odd run. The subtraction
        // carries each run's parity along it.
        let (first, runs) = (u64::from(*starts_escaped), backslashes & !u64::from(*starts_escaped));
        let escaped = ((runs << 1 | ODD_BITS).wrapping_sub(runs) ^ ODD_BITS ^ runs) | first;
        *starts_escaped = (backslashes & !escaped) >> 63 != 0;
        ends & !escaped | escaped & !common
    }
}
