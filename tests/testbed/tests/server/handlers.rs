//! What a handler sees and says, and that it harms no other call.

use mcp_sansio_blocking::model::Implementation;
use mcp_sansio_blocking::{
    BoxFuture, CallContext, CallError, Handler, HandlerError, Identity, Level, Object, Offer, Principal,
    Router, ServerConfig,
};
use serde_json::{Value, json};

use crate::support::{Adapter, GENERATIONS, assert_says, probe};

on!(all:
    blocking_handlers_speak_stall_nobody_and_notice_a_disconnect,
    a_legacy_call_outlives_its_connection,
    a_panic_fails_only_its_call_and_keeps_its_text,
    a_handler_sees_the_request_and_the_state,
    logs_are_sent_from_the_level_that_was_asked_for,
    a_gateway_takes_requests_as_they_came,
);

fn blocking_handlers_speak_stall_nobody_and_notice_a_disconnect(adapter: Adapter) {
    let router = probe();
    let server = adapter.serve(router.clone());
    let mut held =
        Vec::from_iter((0..8).map(|_| server.send(server.call("hold_blocking", json!({}))).stream()));
    for wire in &mut held {
        assert_eq!(wire.message()["params"]["progress"], 1.0);
    }
    for tool in ["echo", "echo_blocking"] {
        let (_, answer) = server.send(server.call(tool, json!({ "n": 1 }))).answer();
        assert_eq!(answer["result"]["structuredContent"]["n"], 1);
    }
    held.truncate(1);
    router.state().wait_for_running(1);
    router.state().release();
    assert_eq!(held[0].message()["result"]["content"][0]["text"], "released");
}

fn a_legacy_call_outlives_its_connection(adapter: Adapter) {
    for tool in ["hold", "hold_blocking"] {
        let router = probe();
        let server = adapter.serve(router.clone());
        let session = server.session();
        let call = session("tools/call", json!({ "name": tool, "_meta": { "progressToken": 1 } }));
        let mut wire = server.send(&call).stream();
        wire.message();
        let resume = server.get("/mcp", &format!("{}last-event-id: {}\r\n", call.headers, wire.last_id));
        drop(wire);
        let mut resumed = server.send(resume).stream();
        router.state().release();
        assert_eq!(resumed.message()["result"]["content"][0]["text"], "released");
    }
}

fn a_panic_fails_only_its_call_and_keeps_its_text(adapter: Adapter) {
    fn fail() -> Result<(), HandlerError> {
        panic!("the secret")
    }
    let router = probe()
        .tool("early", "", |(), _cx| std::future::ready(fail()))
        .tool("late", "", async |(), _cx| fail())
        .tool_blocking("blocking", "", |(), _cx| fail());
    let server = adapter.serve(router.clone());
    let mut held = server.send(server.call("hold", json!({})));
    let mut wire = server.connect();
    for tool in ["early", "late", "blocking"] {
        wire.send(server.call(tool, json!({})));
        let (status, answer) = wire.answer();
        assert_eq!(
            (status, &answer["error"]),
            (200, &json!({ "code": -32603, "message": "Internal error" }))
        );
    }
    router.state().release();
    assert_eq!(held.answer().1["result"]["content"][0]["text"], "released");
}

fn a_handler_sees_the_request_and_the_state(adapter: Adapter) {
    let router = Router::with_state("test", "1", "the state").tool_blocking("look", "", |(), cx| {
        let (name, header) = (&cx.principal().unwrap().name, &cx.headers()["x-trace"]);
        Ok(format!(
            "{name} {header:?} {:?} {:?} {}",
            cx.address(),
            cx.extensions().get::<Adapter>(),
            cx.state()
        ))
    });
    let server =
        adapter.serve_with(router, &ServerConfig::new().bearer_token("secret", Principal::new("ana")));
    let extension = (adapter == Adapter::Tower).then_some(adapter);
    for generation in GENERATIONS {
        let config =
            server.config(generation).header("authorization", "Bearer secret").header("x-trace", "7");
        let seen = mcp_sansio_blocking::connect(config).unwrap().call_tool("look", ()).unwrap();
        assert_eq!(seen.text().unwrap(), format!("ana \"7\" Some(127.0.0.1) {extension:?} the state"));
    }
}

fn logs_are_sent_from_the_level_that_was_asked_for(adapter: Adapter) {
    let server = adapter.serve(Router::new("test", "1").tool_blocking("log", "", |(), cx| {
        [Level::Debug, Level::Warning, Level::Error].into_iter().for_each(|level| cx.log(level, [level]));
        Ok(())
    }));
    let logs = |post| -> Value {
        let (_, messages) = server.send(post).messages();
        messages.iter().filter_map(|message| message.get("params").cloned()).collect()
    };
    let wanted =
        json!([{ "level": "warning", "data": ["warning"] }, { "level": "error", "data": ["error"] }]);

    assert_eq!(logs(server.call("log", json!({}))), json!([]));
    let mut call = server.call("log", json!({}));
    call.message["params"]["_meta"]["io.modelcontextprotocol/logLevel"] = json!("warning");
    assert_eq!(logs(call), wanted);

    let session = server.session();
    assert_eq!(
        server.send(session("logging/setLevel", json!({ "level": "warning" }))).answer().1["result"],
        json!({})
    );
    assert_eq!(logs(session("tools/call", json!({ "name": "log" }))), wanted);
}

struct Gateway;

impl Offer for Gateway {
    fn identity(&self) -> Identity {
        Identity::new(Implementation::new("gateway", "1"), json!({ "experimental": {} }))
    }
}

impl Handler for Gateway {
    fn call(&self, call: CallContext) -> BoxFuture<Result<Object, CallError>> {
        Box::pin(async move {
            match call.method() {
                "acme/mirror" => Ok(Object::builder().raw("got", &call.params().get("n").unwrap()).finish()),
                _ => Err(CallError::method_not_found()),
            }
        })
    }
}

fn a_gateway_takes_requests_as_they_came(adapter: Adapter) {
    let server = adapter.serve(Gateway);
    for generation in GENERATIONS {
        let client = server.client(generation);
        assert_eq!(
            serde_json::to_string(&client.server().unwrap().capabilities).unwrap(),
            r#"{"experimental":{}}"#
        );
        let params = mcp_sansio_blocking::Json::parse(r#"{"n":18446744073709551617.0}"#).unwrap();
        assert_says(client.request("acme/mirror", params).unwrap(), r#""got":18446744073709551617.0"#);
        assert_says(client.list_tools().unwrap_err(), "Method not found");
    }
}
