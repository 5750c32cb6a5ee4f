//! Each command, against a real server of each generation.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{GENERATIONS, PROGRAM, Site, command, directory, run, wait_until};

#[test]
fn every_command_works_in_every_generation_and_on_stdio() {
    let site = Site::start();
    for (generation, is_stdio) in
        [("modern", false), ("legacy", false), ("sse", false), ("modern", true), ("legacy", true)]
    {
        let url = site.url(generation);
        let out = |name, rest: &[&str]| {
            let place = if is_stdio {
                [rest, &["--", PROGRAM, "bridge", &url]].concat()
            } else {
                [&[&*url], rest].concat()
            };
            let (code, out, error) = run(&[&[name, "--generation", generation], &*place].concat());
            assert_eq!(code, 0, "{generation} {name}: {error}");
            (out, error)
        };
        assert!(out("tools", &[]).0.starts_with("echo(text: string)\n"));
        assert_eq!(out("call", &["echo", "text=007"]).0, "007\n");
        assert_eq!(out("prompts", &[]).0, "greet(text)\n    Greets\n");
        assert_eq!(out("prompt", &["greet", "text=1"]).0, "user: Hello, 1\n");
        assert_eq!(out("prompt", &["greet", r#"{"text":2}"#]).0, "user: Hello, 2\n");
        assert_eq!(out("resources", &[]).0, "notes://today\ttoday\t\t\nnotes://day/{text}\tday\t\t\n");
        assert_eq!(out("read", &["notes://day/monday"]).0, "monday\n");
        let (result, aside) = out("call", &["work", "--log-level", "warning"]);
        assert_eq!(result, "worked\n");
        assert!(
            aside.contains("progress 1/2 half") && aside.contains("[warning] careful"),
            "{generation}: {aside}"
        );
        assert!(!aside.contains("detail") && !aside.contains(['\x1b', '\x07']), "{aside:?}");
    }
}

#[test]
fn a_saved_text_resource_is_exact() {
    let (site, directory) = (Site::start(), directory("saved-text"));
    let (code, json, _) =
        run(&["read", &site.url("modern"), "notes://today", "--json", "--save", directory.to_str().unwrap()]);
    assert!(code == 0 && json.contains(r#""text":"a\r\nb""#), "{json}");
    assert_eq!(std::fs::read(directory.join("today.txt")).unwrap(), b"a\r\nb");
}

#[test]
fn without_a_terminal_no_question_is_waited_for() {
    let (code, _, error) = run(&["call", &Site::start().url("modern"), "order"]);
    assert!(code == 4 && error.contains("elicitation"), "{code} {error}");
}

#[test]
fn a_call_times_out_when_it_is_told_to() {
    let site = Site::start();
    let (code, _, error) = run(&["call", &site.url("modern"), "wait", "--timeout", "1.5"]);
    assert!(code == 3 && error.contains("timed out after 1.5s; the outcome is unknown"), "{error}");
}

#[test]
fn listen_prints_each_change_as_it_comes() {
    let site = Site::start();
    for generation in GENERATIONS {
        let mut listen =
            command(&["listen", &site.url(generation), "notes://today", "--generation", generation]);
        let mut child = listen.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
        assert_eq!(
            notes.next().unwrap().unwrap(),
            "Listening for changes of tools, prompts, resources, notes://today"
        );
        site.change();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().take(2).map(Result::unwrap);
        assert_eq!(Vec::from_iter(lines), ["changed: tools", "changed: notes://today"]);
        // Its reader has gone, which it finds out with the next change.
        wait_until(|| {
            site.change();
            child.try_wait().unwrap().is_some()
        });
        assert!(child.wait().unwrap().success());
    }
}
