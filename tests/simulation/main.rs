//! Whole clients, a network and servers, replayed from one seed, with all that can go wrong going wrong.
//!
//! `SIM_SEEDS=START..END cargo test --release --test simulation` runs other seeds, and `SIM_SEEDS=N` one, with
//! its story.

#![expect(clippy::disallowed_methods, clippy::disallowed_macros, reason = "the harness is not the core")]

mod caller;
mod front;
mod issuer;
mod ledger;
mod scenario;
mod servers;
mod store;

use std::ops::Range;
use std::panic::catch_unwind;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SIM_SEEDS") else { return 0..400 };
    let number = |text: &str| text.parse::<u64>().expect("SIM_SEEDS is N or START..END");
    text.split_once("..")
        .map_or_else(|| number(&text)..number(&text) + 1, |(start, end)| number(start)..number(end))
}

#[test]
fn every_guarantee_holds_for_every_seed() {
    let (is_alone, mut total) = (seeds().count() == 1, ledger::Tally::default());
    let mut failed = Vec::new();
    for seed in seeds() {
        let checked = catch_unwind(|| {
            let (trace, tally) = scenario::run(seed, is_alone);
            assert!(
                seed % 16 != 0 || trace == scenario::run(seed, false).0,
                "the same seed gives another trace"
            );
            tally
        });
        match checked {
            Ok(tally) => tally.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count),
            Err(_) => {
                println!("that was SIM_SEEDS={seed}");
                failed.push(seed);
            }
        }
        if failed.len() == 10 {
            break;
        }
    }
    assert!(failed.is_empty(), "it fails with each of these as SIM_SEEDS: {failed:?}");
    println!("{total:#?}");
    // Checks that never meet their case would pass whatever the code does.
    for what in ledger::EXPECTED.iter().filter(|_| seeds().count() >= 400) {
        assert!(total.contains_key(what), "no seed had this: {what}");
    }
}
