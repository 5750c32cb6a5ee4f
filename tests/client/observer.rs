//! What an observer is shown.

use std::sync::{Arc, Mutex};

use mcp_sansio::client::Seen;

use crate::rig::*;

fn observed(config: Config) -> (Rig, Arc<Mutex<Vec<Seen>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let keep = Arc::clone(&seen);
    (Rig::new(config.observe(move |it| keep.lock().unwrap().push(it))), seen)
}

#[test]
fn each_step_has_its_outcome_and_its_own_time() {
    let (mut rig, seen) = observed(Config::new(URL));
    rig.call();
    rig.wait(SECOND);
    rig.dismiss("server/discover", 400);
    rig.wait(2 * SECOND);
    rig.serve("initialize", json!({ "protocolVersion": LEGACY }));
    let seen = seen.lock().unwrap();
    let steps = seen.iter().filter_map(|it| match it {
        Seen::Step { tried, got, took } => Some((*tried, got.is_ok(), *took)),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(steps),
        [("POST server/discover", false, SECOND), ("POST initialize", true, 2 * SECOND)]
    );
}

#[test]
fn a_header_of_several_words_is_masked_whole() {
    let (mut rig, seen) = observed(Config::new(URL).header("Authorization", "Token key=hunter2, v=1"));
    rig.call();
    let probe = rig.take("server/discover");
    rig.reply(&probe, 401, &[], "bad Token key=hunter2, v=1");
    let shown = format!("{:?}", seen.lock().unwrap());
    assert!(shown.matches("bad Token ***").count() == 2 && !shown.contains("hunter"), "{shown}");
}

#[test]
fn a_secret_is_masked_however_the_chunks_cut_it() {
    let (mut rig, seen) = observed(Config::new(URL).header("X-Key", "${TOKEN}"));
    rig.call();
    let probe = rig.take("server/discover");
    rig.head(&probe, 400, &[("set-cookie", "route=cookie-jar; Path=/"), ("x-echo", "cookie-jar")]);
    ["bad key hunt", "er2-${TOKEN} and cookie-", "jar"].into_iter().for_each(|chunk| rig.body(&probe, chunk));
    rig.end(&probe);
    let shown = format!(
        "{:?}",
        Vec::from_iter(seen.lock().unwrap().iter().filter(|it| !matches!(it, Seen::Step { .. })))
    );
    assert!(
        shown.contains("bad key *** and ***") && !shown.contains("hunt") && !shown.contains("jar"),
        "{shown}"
    );
}
