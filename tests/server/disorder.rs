//! Any order of inputs. The rig checks the shape of each response, and that nothing leaks.

use mcp_sansio::protocol::Change;
use mcp_sansio::protocol::Generation::{HttpSse, Legacy, Modern};
use mcp_sansio::server::Shutdown;
use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::json;

use crate::request::*;
use crate::rig::{Rig, Store};

proptest! {
    #[test]
    fn every_request_ends_and_no_stream_repeats_an_event(steps in vec((0..20, 0..60_usize), 0..60)) {
        let rig = Rig::new();
        let clients = [(Modern, MODERN), (Legacy, NOVEMBER), (Legacy, MARCH), (HttpSse, MARCH)]
            .map(|(generation, version)| rig.client_as(generation, version, |request| request));
        let mut replies = vec![clients[3].listen()];
        for (step, pick) in steps {
            let (client, reply) = (&clients[pick % 4], replies[pick % replies.len()]);
            match step {
                0..=2 => replies.push(client.post(work(pick % 3))),
                3 => replies.push(clients[2 + pick % 2].post(json!([work(0), who(1), cancel(2), 3]))),
                4 => replies.push(client.post(cancel(pick % 3))),
                5 => replies.push(client.listen()),
                6 | 7 => {
                    let cursor = reply.fields("id").pop().unwrap_or_default();
                    replies.extend(clients[1..3].iter().map(|client| client.resume(&cursor)));
                }
                8..=10 if reply.running() > 0 => _ = reply.progress_of_size(1, pick % 2 * 70_000),
                11 if reply.running() > 0 => _ = reply.finish(),
                12 => _ = reply.disconnect(),
                13 => _ = reply.set_reading(pick % 2 == 0),
                14 => rig.wait(pick as u32),
                15 => rig.broadcast(Change::Tools),
                16 => rig.set_store(Store::Late),
                17 => rig.set_store(Store::Up),
                18 if pick < 12 => replies.push(rig.send(client.bodiless("DELETE"))),
                _ => {}
            }
        }
        rig.set_store(Store::Up);
        for reply in &replies {
            (0..reply.running()).for_each(|_| _ = reply.finish());
        }
        rig.shut_down(Shutdown::Drained);
        for reply in replies {
            prop_assert!(reply.set_reading(true).has_ended() || reply.is_cut());
            let places = reply.fields("id").into_iter().map(|id| id.split_once('-').unwrap().1.parse().unwrap());
            let places: Vec<u64> = places.collect();
            prop_assert!(places.windows(2).all(|pair| pair[0] + 1 == pair[1]), "{places:?}");
        }
    }
}
