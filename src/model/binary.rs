//! Bytes in messages, which travel as Base64.

use std::borrow::Cow;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::PAD_INDIFFERENT;

#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
static BASE64: LazyLock<base64::engine::Simd> =
    LazyLock::new(|| base64::engine::Simd::standard(PAD_INDIFFERENT));
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon"))))]
static BASE64: LazyLock<base64::engine::GeneralPurpose> =
    LazyLock::new(|| base64::engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD_INDIFFERENT));

pub(super) fn to_base64(bytes: &[u8]) -> String {
    BASE64.encode(bytes)
}

/// Encoders differ in padding, and some break their lines.
pub(super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    let text = if text.contains('\n') { Cow::Owned(text.replace(['\r', '\n'], "")) } else { text.into() };
    BASE64.decode(text.trim_end_matches('=')).ok()
}
