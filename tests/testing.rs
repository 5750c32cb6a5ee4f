//! The simulation that users test with.

use std::time::Duration;

use mcp_sansio::host::Host;
use mcp_sansio::testing::{Simulation, World};

#[test]
fn dropping_it_ends_a_task_that_sleeps() {
    let simulation = Simulation::new(0);
    let world = World::clone(&simulation);
    world.spawn(world.sleep(Duration::from_secs(1)));
    drop(simulation);
    assert_eq!(world.leftovers(), 0);
}
