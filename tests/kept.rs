//! What a client keeps of a server's answers.

use mcp_sansio::protocol::{Generation, Level};
use mcp_sansio::router::Router;
use mcp_sansio::testing::Simulation;

#[test]
fn an_unread_notification_does_not_keep_the_result_that_came_with_it() {
    let router = Router::new("test", "1").tool("it", "", async |(), cx| {
        cx.log(Level::Error, "small").await;
        Ok("x".repeat(20_000))
    });
    let simulation = Simulation::new(0);
    let client = simulation.join(router, Generation::Modern).unwrap();
    let mut unread = client.notifications();
    simulation.run(client.set_log_level(Level::Info)).unwrap();
    let call = || drop(simulation.run(client.call_tool("it", ())).unwrap());
    call();
    let kept = allocation_counter::measure(|| (0..100).for_each(|_| call())).bytes_current;
    assert!(kept < 100 * 1000, "{kept} bytes");
    assert_eq!(simulation.run(unread.next()).unwrap().unwrap().method, "notifications/message");
}
