//! Replays every target's corpus. `FUZZ_CORPUS` names another directory to take them from.

use std::path::PathBuf;
use std::{env, fs, panic};

fn replay(target: &str, check: fn(&[u8])) {
    let directory = PathBuf::from(env::var_os("FUZZ_CORPUS").unwrap_or("corpus".into())).join(target);
    let inputs =
        Vec::from_iter(fs::read_dir(directory).into_iter().flatten().map(|file| file.unwrap().path()));
    assert!(!inputs.is_empty(), "{target} has no corpus");
    let fails = |path: &&PathBuf| panic::catch_unwind(|| check(&fs::read(path).unwrap())).is_err();
    let failed = Vec::from_iter(inputs.iter().filter(fails));
    assert!(failed.is_empty(), "{failed:#?}");
}

macro_rules! replay {
    ($($target:ident),*) => {
        $(#[test]
        fn $target() {
            replay(stringify!($target), mcp_sansio_fuzz::$target);
        })*

        #[test]
        fn no_target_is_left_out() {
            for file in fs::read_dir("fuzz_targets").unwrap().map(|file| file.unwrap().file_name()) {
                assert!([$(concat!(stringify!($target), ".rs")),*].iter().any(|name| file == *name), "{file:?}");
            }
        }
    };
}

replay!(challenge, client, header, http1_request, http1_response, jsonrpc, server, sse);
