//! Whole calls in memory, from the client's typed arguments to its typed result, each at two sizes. Ten times the
//! size should cost about ten times the time.

mod features;
mod joined;
mod payloads;
mod sharing;

criterion::criterion_group!(
    benches,
    payloads::all,
    features::tools,
    features::templates,
    features::progress,
    features::input_round,
    sharing::broadcast,
    sharing::threads,
);
criterion::criterion_main!(benches);
