//! Part of stage 7: which of the two forms of an answer the client takes (RFC 9110, section 12.5.1).

use http::header::ACCEPT;
use http::{HeaderMap, StatusCode};

use super::route::Route;
use crate::server::refusal::{Checked, Refusal};
use crate::sse;

#[derive(Clone, Copy, Debug, Default)]
pub(in crate::server) struct Accept {
    pub json: bool,
    pub stream: bool,
}

impl Accept {
    pub(in crate::server) fn negotiate(headers: &HeaderMap, route: Route) -> Checked<Self> {
        // For each form, the most specific range that covers it so far, and whether that allows it.
        let mut best = [None; 2];
        let mut is_stated = false;
        let lines = headers.get_all(ACCEPT).into_iter();
        for member in lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')) {
            let mut parts = member.split(|&byte| byte == b';').map(<[u8]>::trim_ascii);
            let Some(range) = parts.next().filter(|range| !range.is_empty()) else { continue };
            let is_allowed = !parts.any(is_zero_weight);
            is_stated = true;
            let forms = [["*/*", "application/*", "application/json"], ["*/*", "text/*", sse::MEDIA_TYPE]];
            for (best, ranges) in best.iter_mut().zip(forms) {
                let precision = ranges.iter().position(|known| range.eq_ignore_ascii_case(known.as_bytes()));
                *best = precision.map(|precision| (precision, is_allowed)).max(*best);
            }
        }
        let [json, stream] = best.map(|best| best.map_or(!is_stated, |(_, is_allowed)| is_allowed));
        match route {
            Route::Get | Route::SseStream if !stream => Err(not_acceptable(sse::MEDIA_TYPE)),
            // The answer travels on the session's stream, whatever this POST takes.
            Route::SsePost => Ok(Self { json: true, stream: true }),
            _ => Ok(Self { json, stream }),
        }
    }
}

pub(in crate::server) fn not_acceptable(needed: &str) -> Box<Refusal> {
    Refusal::new(StatusCode::NOT_ACCEPTABLE, format!("Not acceptable: Accept must allow {needed}"))
}

fn is_zero_weight(parameter: &[u8]) -> bool {
    matches!(parameter, [b'q' | b'Q', b'=', b'0', rest @ ..] if rest.iter().all(|byte| b".0".contains(byte)))
}
