//! What is served: one of each kind of handler.

use std::time::Duration;

use mcp_sansio::model::{CreateMessageParams, Progress};
use mcp_sansio::protocol::Level;
use mcp_sansio::router::*;
use mcp_sansio::server::Cache;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, JsonSchema)]
struct Order {
    #[schemars(range(max = 100))]
    id: u32,
    #[schemars(extend("x-mcp-header" = "Region"), length(max = 40), regex(pattern = "^[a-z]"))]
    region: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Confirm {
    sure: bool,
}

pub fn router(has_principals: bool) -> Router {
    let secret = Tool::new("secret", "", async |(), _| Ok(7)).scopes(has_principals.then_some("admin"));
    let order = Resource::new("orders://x/{id}{?region}", "order", async |Order { id, region }, _| {
        Ok(region.filter(|_| id < 100))
    });
    let review = Prompt::new("review", "", async |Order { id, .. }, _| Ok(format!("Review {id}")))
        .complete("id", async |asked, _| Ok([asked.typed().to_owned()]));
    Router::new("fuzz", "1")
        .page_size(3)
        .tool("echo", "", async |order: Order, _| Ok(order))
        .tool("work", "", async |Order { id, .. }, cx| {
            for step in 0..3 {
                cx.progress(Progress::new(step).saying("x".repeat(id as usize * 8))).await;
                cx.log(Level::Warning, step).await;
                cx.sleep(Duration::from_secs(2)).await?;
            }
            Ok("done")
        })
        .tool("slow", "", async |(), cx| Ok(cx.sleep(Duration::from_secs(10)).await?))
        .tool("ask", "", async |(), cx| {
            let (roots, form) = (cx.input("roots", Roots), cx.input("form", Form::new("Sure?")));
            let (roots, is_sure) = (roots?, matches!(form?, Answer::Accept(Confirm { sure: true })));
            cx.input("model", CreateMessageParams::new("hi", 9))?;
            cx.input("visit", Visit::new("Pay", "https://pay.test/"))?;
            Ok(format!("{} {is_sure}", roots.len()))
        })
        .resource("a:", "fixed", async |(), _| Ok(vec![0_u8, 255]))
        .method("custom", async |order: Order, _| Ok(order))
        .with(secret)
        .with(order.cache(Cache::private(Duration::from_secs(60))))
        .with(review)
}
