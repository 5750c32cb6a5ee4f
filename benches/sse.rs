//! The event-stream decoder, beside `sse-stream`. That one also checks UTF-8, so here ours is followed by that check.

use std::convert::Infallible;

use bytes::Bytes;
use criterion::{BenchmarkId, Criterion, Throughput};
use futures_util::{FutureExt, StreamExt, stream};
use mcp_sansio::sse::Decoder;
use sse_stream::SseByteStream;

/// Both give the length of all the data.
fn ours(chunks: &[Bytes]) -> usize {
    let (mut decoder, mut length) = (Decoder::new(64 << 20), 0);
    for mut chunk in chunks.iter().cloned() {
        while let Some(event) = decoder.decode(&mut chunk).unwrap() {
            length += simdutf8::basic::from_utf8(&event.data).unwrap().len();
        }
    }
    length
}

fn theirs(chunks: &[Bytes]) -> usize {
    let events = SseByteStream::new(stream::iter(chunks.iter().cloned().map(Ok::<_, Infallible>)));
    events.fold(0, async |length, event| length + event.unwrap().data.unwrap().len()).now_or_never().unwrap()
}

fn decode(criterion: &mut Criterion) {
    for (name, events, size, chunk) in [
        ("200 B events", 5_000, 200, 4096),
        ("one 8 MiB event", 1, 8 << 20, 4096),
        ("10 kB, byte by byte", 1, 10_000, 1),
        ("100 kB, byte by byte", 1, 100_000, 1),
    ] {
        let text = Bytes::from(format!("event: message\ndata: {}\n\n", "x".repeat(size)).repeat(events));
        let chunks = Vec::from_iter(text.chunks(chunk).map(|chunk| text.slice_ref(chunk)));
        let mut group = criterion.benchmark_group("sse");
        group.throughput(Throughput::Bytes(text.len() as u64));
        for (decoder, decode) in [("ours", ours as fn(&[Bytes]) -> usize), ("sse-stream", theirs)] {
            group.bench_function(BenchmarkId::new(decoder, name), |it| {
                it.iter(|| assert_eq!(decode(&chunks), events * size));
            });
        }
    }
}

criterion::criterion_group!(benches, decode);
criterion::criterion_main!(benches);
