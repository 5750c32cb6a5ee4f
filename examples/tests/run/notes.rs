//! The server inside an axum app.

use futures_util::future::try_join_all;
use mcp_sansio_tokio::{Change, Update, json};

use crate::support::{Example, GENERATIONS, soon};

#[tokio::test(flavor = "multi_thread")]
async fn web_routes_and_mcp_handlers_share_their_state_and_its_changes() {
    let web = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    for generation in GENERATIONS {
        let app = Example::serve(env!("CARGO_BIN_EXE_axum"), &[]).await;
        let (client, page) = (app.client(generation).await, app.url.replace("/api/mcp", "/notes"));
        let change = Change::resource("notes://all");
        let mut updates = client.subscribe([change.clone()]).await.unwrap();

        web.post(&page).send("a").unwrap();
        assert_eq!(soon(updates.next()).await.unwrap().unwrap(), Update::Changed(change));
        assert_eq!(client.read_resource("notes://all").await.unwrap().text(), Some("a"));

        try_join_all(["b", "c", "d"].map(|text| client.call_tool("add", json!({ "text": text }))))
            .await
            .unwrap();
        let shown = web.get(&page).call().unwrap().into_body().read_to_string().unwrap();
        let mut notes: Vec<_> = shown.lines().collect();
        notes.sort_unstable();
        assert_eq!(notes, ["a", "b", "c", "d"]);
    }
}
