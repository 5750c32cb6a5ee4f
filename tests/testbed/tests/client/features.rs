//! Typed requests, callbacks, subscriptions and the cache, against our own server in every generation.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

use mcp_sansio_blocking::Generation::{HttpSse, Legacy, Modern};
use mcp_sansio_blocking::model::{CreateMessageParams, CreateMessageResult, ElicitResult, LogMessage, Root};
use mcp_sansio_blocking::{
    Cache, Cancel, Change, Config, ErrorKind, Form, Generation, Level, Options, Resource, Roots, Router,
    RunningServer, ServerConfig, Update, json,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::support::{Adapter, Client, NEVER, PATIENCE, assert_says, either, network};

on_both_adapters!(
    typed_requests_work_in_every_generation,
    callbacks_answer_a_tool_whose_work_is_done_once,
    a_callback_that_fails_or_panics_fails_only_its_call,
    a_callback_is_dropped_with_its_call,
    a_change_reaches_the_subscription_and_empties_the_cache,
    a_subscription_ends_with_its_switch_or_its_client,
);

#[derive(Deserialize, JsonSchema)]
struct Text {
    text: String,
}

/// Its state counts the work that has been done.
fn router() -> Router<AtomicU32> {
    let count = Resource::new("n:count", "count", async |(), cx: mcp_sansio_blocking::Context<AtomicU32>| {
        Ok(cx.state().fetch_add(1, Relaxed).to_string())
    });
    Router::with_state("test", "1", AtomicU32::new(0))
        .page_size(1)
        .with(count.cache(Cache::private(NEVER)))
        .resource("n:bytes", "bytes", async |(), _cx| Ok(vec![0, 255]))
        .resource("n:text/{text}", "text", async |Text { text }, _cx| Ok(text))
        .prompt("say", "Says it", async |Text { text }, _cx| Ok(text))
        .tool("echo", "Logs its text", async |Text { text }, cx| {
            cx.log(Level::Debug, "detail").await;
            cx.log(Level::Error, &text).await;
            Ok(text)
        })
        .tool("ask", "Asks for everything", async |Text { text }, cx| {
            let form = cx.input("form", Form::<Text>::new(text))?.accepted().ok_or("declined")?;
            let roots = cx.input("roots", Roots)?;
            let said = cx.input("model", CreateMessageParams::new("Hello", 9))?;
            cx.state().fetch_add(1, Relaxed);
            Ok(format!("{} {} {}", form.text, roots[0].uri, said.model))
        })
}

fn each_generation(
    adapter: Adapter,
    configure: impl Fn(Config) -> Config,
    check: impl Fn(Client, &Router<AtomicU32>, Generation),
) {
    for generation in [Modern, Legacy, HttpSse] {
        let router = router();
        let server: RunningServer =
            mcp_sansio_blocking::start("127.0.0.1:0", router.clone(), &ServerConfig::new()).unwrap();
        let url =
            format!("http://{}/{}", server.address(), if generation == HttpSse { "sse" } else { "mcp" });
        let config = configure(Config::new(url).generation(generation).timeout(PATIENCE));
        check(adapter.build(config, network()).unwrap(), &router, generation);
    }
}

fn typed_requests_work_in_every_generation(adapter: Adapter) {
    each_generation(adapter, std::convert::identity, |client, _, _| {
        either!(client.ping()).unwrap();
        assert_eq!(client.list_tools().unwrap().len(), 2);
        assert_eq!(either!(client.list_resources()).unwrap().len(), 2);
        assert_eq!(either!(client.list_resource_templates()).unwrap()[0].name, "text");
        assert_eq!(either!(client.list_prompts()).unwrap()[0].name, "say");
        let prompt = either!(client.get_prompt("say", json!({ "text": 12, "absent": null }))).unwrap();
        assert_says(json!(prompt), r#""text":"12""#);
        assert_eq!(either!(client.read_resource("n:text/hi")).unwrap().text(), Some("hi"));
        assert_eq!(*either!(client.read_resource("n:bytes")).unwrap().contents[0].bytes().unwrap(), [0, 255]);
        either!(client.set_log_level(Level::Warning)).unwrap();
        let mut logs = client.notifications().filter_map(|it| LogMessage::carried_by(&it));
        client.echo().unwrap();
        assert_eq!(logs.next().unwrap().data.as_str(), r#""hi""#);
    });
}

/// A form's message says what its callback does.
fn answering(config: Config) -> Config {
    config
        .on_form_blocking(|form| match &*form.message {
            "fail" => Err("nobody is there".into()),
            "panic" => panic!("on purpose"),
            text => Ok(ElicitResult::accept(json!({ "text": text }))),
        })
        .on_roots(async || Ok(vec![Root::new("file:///")]))
        .on_sampling(async |_| Ok(CreateMessageResult::new("model", "Hi")))
}

fn callbacks_answer_a_tool_whose_work_is_done_once(adapter: Adapter) {
    each_generation(adapter, answering, |client, router, _| {
        assert_eq!(client.call("ask", "yes").unwrap(), "yes file:/// model");
        assert_eq!(router.state().load(Relaxed), 1);
    });
}

fn a_callback_that_fails_or_panics_fails_only_its_call(adapter: Adapter) {
    each_generation(adapter, answering, |client, router, generation| {
        for (text, cause) in [("fail", "nobody is there"), ("panic", "panicked")] {
            let said = client.call("ask", text).unwrap_or_else(|error| error.to_string());
            assert_says(said, if generation == Modern { cause } else { "could not answer" });
        }
        assert_eq!((client.echo().unwrap().as_str(), router.state().load(Relaxed)), ("hi", 0));
    });
}

fn a_callback_is_dropped_with_its_call(adapter: Adapter) {
    let (senders, started) = mpsc::channel();
    let never = |config: Config| {
        let senders = senders.clone();
        answering(config).on_form(move |_| {
            let (alive, dropped) = mpsc::channel::<()>();
            senders.send(dropped).unwrap();
            async move {
                let _alive = alive;
                std::future::pending().await
            }
        })
    };
    each_generation(adapter, never, |client, _, _| {
        let cancel = Cancel::new();
        let caller = client.with(Options::new().cancel_by(&cancel));
        let call = std::thread::spawn(move || caller.call("ask", "?"));
        let dropped = started.recv_timeout(PATIENCE).unwrap();
        cancel.cancel();
        assert!(matches!(call.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled));
        assert_eq!(dropped.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
    });
}

fn a_change_reaches_the_subscription_and_empties_the_cache(adapter: Adapter) {
    each_generation(adapter, std::convert::identity, |client, router, generation| {
        let read = || either!(client.read_resource("n:count")).unwrap().text().unwrap().to_owned();
        let change = Change::resource("n:count");
        let mut updates = client.subscribe(change.clone()).unwrap();
        let first = read();
        assert_eq!(read() == first, generation == Modern);
        [Change::Tools, change.clone()].into_iter().for_each(|change| router.notify(change));
        assert_eq!(updates.next(), Some(Update::Changed(change)));
        assert_ne!(read(), first);
    });
}

fn a_subscription_ends_with_its_switch_or_its_client(adapter: Adapter) {
    each_generation(adapter, std::convert::identity, |client, _, _| {
        let cancel = Cancel::new();
        let switched = client.with(Options::new().cancel_by(&cancel));
        let [first, second] = [&switched, &client].map(|client| {
            let mut updates = client.subscribe(Change::Tools).unwrap();
            std::thread::spawn(move || updates.next())
        });
        cancel.cancel();
        assert_eq!(first.join().unwrap(), None);
        assert_says(switched.subscribe(Change::Tools).err().unwrap(), "cancelled");
        drop((switched, client));
        assert_eq!(second.join().unwrap(), None);
    });
}
