//! What every `Store` must do.

use std::sync::Arc;
use std::thread::{scope, sleep};
use std::time::Duration;

use mcp_sansio::jsonrpc::{Id, Response};
use mcp_sansio_blocking::store::StoreOp::*;
use mcp_sansio_blocking::store::StoreReply::*;
use mcp_sansio_blocking::store::{
    self, Address, Event, MemoryStore, Push, SessionId, Store, StoreReply, Topic,
};
use mcp_sansio_blocking::{Change, Generation, Level, Object, Rate, RpcError, ServerLimits, Version};
use mcp_sansio_valkey::Valkey;

use crate::support::{Engine, NEVER, User, record};

/// The nodes of a store: none for the one in memory.
struct Rig(Vec<Engine>);

impl Rig {
    /// They are on different replicas, if the store has such a thing.
    fn users(&self, adjust: impl Fn(&mut ServerLimits)) -> [User; 2] {
        let mut limits = ServerLimits::default();
        adjust(&mut limits);
        let memory: Arc<dyn Store> = Arc::new(MemoryStore::new(limits));
        [self.0.first(), self.0.last()].map(|node| {
            let store = node.map_or(memory.clone(), |node| Arc::new(Valkey::connect(node.url()).unwrap()));
            store.configure(&limits);
            User::new(store)
        })
    }
}

macro_rules! on_every_store {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use super::{Engine, Rig};

            #[test]
            fn memory() {
                super::$name(&Rig(Vec::new()));
            }

            #[test]
            #[ignore = "needs valkey-server or redis-server"]
            fn node() {
                super::$name(&Rig(vec![Engine::new()]));
            }

            #[test]
            #[ignore = "needs valkey-server or redis-server"]
            fn cluster() {
                super::$name(&Rig(Engine::cluster()));
            }
        }
    )*};
}

on_every_store!(
    a_session_is_found_only_by_its_owner,
    only_an_idle_session_expires,
    updates_are_kept_and_pushed,
    pushes_reach_their_address_until_it_is_left,
    a_reader_takes_over,
    a_log_is_replayed_within_its_size,
    events_expire_but_a_quiet_stream_resumes,
    broadcasts_are_numbered_and_replayed,
    rates_are_shared,
    whoever_holds_most_loses_the_idlest,
    busy_sessions_are_never_dropped,
    there_is_room_while_any_session_is_idle,
    a_busy_holder_keeps_out_only_itself,
    topics_are_limited,
);

fn event(seq: u64, size: usize, is_last: bool) -> Event {
    Event { stream: 7, seq, message: b"\n \xff".repeat(size / 3).into(), is_last, wants_receipt: seq == 1 }
}

fn a_session_is_found_only_by_its_owner(rig: &Rig) {
    let ([a, b], session) = (rig.users(|_| {}), SessionId(u128::MAX));
    let record = store::Session { principal: Some("".into()), generation: Generation::HttpSse, ..record() };
    let join = |name: Option<&str>, generation| {
        b.ask(Join { session, principal: name.map(Into::into), generation, addresses: Default::default() })
    };
    a.done(Create { session, record: record.clone(), holder: "a".into() });
    assert_eq!(join(Some(""), Generation::HttpSse), Session(record));
    assert_eq!(join(None, Generation::HttpSse), NotFound);
    assert_eq!(join(Some("other"), Generation::HttpSse), NotFound);
    assert_eq!(join(Some(""), Generation::Legacy), NotFound);
    a.done(End { session });
    assert_eq!(join(Some(""), Generation::HttpSse), NotFound);
    for op in [
        End { session },
        Update { session, change: store::Update::Congested(true) },
        Subscribe { session, address: Address::Reader(7) },
        Send { session, to: Address::Writer(7), push: Push::Receipt },
        Append { session, event: event(0, 0, false) },
        Resume { session, stream: 7, after: 0 },
    ] {
        assert_eq!(b.ask(op), NotFound);
    }
}

fn only_an_idle_session_expires(rig: &Rig) {
    let life = Duration::from_secs(4);
    let [a, b] = rig.users(|limits| limits.session_life = life);
    let (idle, busy) = (a.create(1, "a"), a.create(2, "a"));
    a.join(busy, &[Address::Request(1)]);
    sleep(life * 3 / 2);
    assert_eq!([b.finds(idle), b.finds(busy)], [false, true]);
}

fn updates_are_kept_and_pushed(rig: &Rig) {
    use store::Update::*;
    let ([a, mut b], mut expected) = (rig.users(|_| {}), record());
    let session = a.create(1, "a");
    assert_eq!(b.subscribe(session, Address::Reader(expected.stream)), Session(record()));
    for change in [
        Initialized(Version::V2025_11_25, Some("{\n\"roots\": {}}".into())),
        Subscribed(Topic(2)),
        Subscribed(Topic(1)),
        Subscribed(Topic(2)),
        Unsubscribed(Topic(2)),
        LogLevel(Level::Error),
        Congested(true),
    ] {
        a.done(Update { session, change: change.clone() });
        expected.update(change.clone());
        assert_eq!(b.next(), Push::Updated(change));
        assert_eq!(b.join(session, &[]), Session(expected.clone()));
    }
}

fn pushes_reach_their_address_until_it_is_left(rig: &Rig) {
    let [a, mut b] = rig.users(|_| {});
    let (session, other, request, writer) =
        (a.create(1, "a"), a.create(2, "a"), Address::Request(7), Address::Writer(7));
    let answer = |outcome| Push::Answer(Box::new(Response { id: Some(Id::text("a\nb")), outcome }));
    b.join(session, &[request]);
    b.subscribe(session, writer);
    a.done(Send { session: other, to: request, push: Push::Receipt });
    a.done(Send { session, to: Address::Request(8), push: Push::Receipt });
    for (to, push) in [
        (request, Push::Cancel(Id::text("a\nb"))),
        (writer, answer(Ok(Object::builder().text("a", "b").finish()))),
        (writer, answer(Err(RpcError::new(1, "no")))),
        (writer, Push::Receipt),
    ] {
        a.done(Send { session, to, push: push.clone() });
        assert_eq!(b.next(), push);
    }
    b.done(Leave { session, addresses: [request][..].into() });
    a.done(Send { session, to: request, push: Push::Receipt });
    a.done(End { session });
    assert_eq!(b.next(), Push::SessionEnded);
}

fn a_reader_takes_over(rig: &Rig) {
    let [mut writer, mut first] = rig.users(|_| {});
    let (session, mut second, reader) = (writer.create(1, "a"), writer.another(), Address::Reader(7));
    writer.subscribe(session, Address::Writer(7));
    writer.done(Append { session, event: event(0, 0, false) });
    for user in [&first, &second] {
        assert_eq!(
            user.ask(Resume { session, stream: 7, after: 0 }),
            Events { events: vec![], is_complete: false }
        );
        assert_eq!(writer.next(), Push::Resumed);
    }
    assert_eq!(first.next(), Push::Displaced);
    first.done(Leave { session, addresses: [reader][..].into() });
    writer.done(Append { session, event: event(1, 9, false) });
    assert_eq!(second.next(), Push::Event(event(1, 9, false)));
    second.done(Leave { session, addresses: [reader][..].into() });
    writer.done(End { session });
    assert_eq!([writer.next(), writer.next()], [Push::ReaderLeft, Push::SessionEnded]);
}

fn a_log_is_replayed_within_its_size(rig: &Rig) {
    let [a, b] = rig.users(|limits| limits.max_session_log = 25_000);
    let (session, other) = (a.create(1, "a"), a.create(2, "a"));
    let since = |after| b.another().ask(Resume { session, stream: 7, after });
    let events = Vec::from_iter((0..4).map(|seq| event(seq, 10_000, false)));
    events.iter().for_each(|event| a.done(Append { session, event: event.clone() }));
    assert_eq!(since(1), Events { events: events[2..].into(), is_complete: false });
    assert_eq!([since(0), since(4)], [NoSuchEvent, NoSuchEvent]);
    assert_eq!(b.ask(Resume { session, stream: 8, after: 1 }), NoSuchEvent);
    assert_eq!(b.ask(Resume { session: other, stream: 7, after: 1 }), NoSuchEvent);
    a.done(Append { session, event: event(4, 30_000, false) });
    a.done(Append { session, event: event(5, 9, true) });
    assert_eq!(since(3), NoSuchEvent);
    assert_eq!(since(4), Events { events: vec![event(5, 9, true)], is_complete: true });
}

fn events_expire_but_a_quiet_stream_resumes(rig: &Rig) {
    let life = Duration::from_millis(50);
    let [a, b] = rig.users(|limits| limits.log_life = life);
    let session = a.create(1, "a");
    let since = |after| b.another().ask(Resume { session, stream: 7, after });
    (0..2).for_each(|seq| a.done(Append { session, event: event(seq, 9, false) }));
    sleep(2 * life);
    assert_eq!([since(0), since(1)], [NoSuchEvent, Events { events: vec![], is_complete: false }]);
    a.done(Leave { session, addresses: [Address::Writer(7)][..].into() });
    assert_eq!(since(1), NoSuchEvent);
}

fn broadcasts_are_numbered_and_replayed(rig: &Rig) {
    let mut users = rig.users(|_| {});
    let changes = [Change::Tools, Change::resource("a b\nc"), Change::Prompts, Change::Resources];
    for user in &users {
        assert_eq!(user.ask(Listen { after: None }), Changes { after: 0, missed: vec![] });
    }
    for (seq, change) in (1..).zip(changes.clone()) {
        users[seq as usize % 2].done(Broadcast(change.clone()));
        users
            .iter_mut()
            .for_each(|user| assert_eq!(user.next(), Push::Change { seq, change: change.clone() }));
    }
    assert_eq!(
        users[0].another().ask(Listen { after: Some(1) }),
        Changes { after: 1, missed: changes[1..].into() }
    );
    assert_eq!(users[1].another().ask(Listen { after: Some(5) }), NoSuchEvent);
}

fn rates_are_shared(rig: &Rig) {
    let [a, b] = rig.users(|_| {});
    let count = |key: &str, amount| Count { key: key.into(), rate: Rate { count: 3, period: NEVER }, amount };
    let is_refused =
        |reply: StoreReply| matches!(reply, RetryAfter(wait) if wait > NEVER / 4 && wait <= NEVER / 3);
    a.done(count("a", 2));
    assert!(is_refused(b.ask(count("a", 2))));
    b.done(count("a", 1));
    assert!(is_refused(a.ask(count("a", 1))));
    a.done(count("b", 3));
}

fn whoever_holds_most_loses_the_idlest(rig: &Rig) {
    let [a, b] = rig.users(|limits| limits.max_sessions = 4);
    let sessions =
        [(1, "few"), (2, "many"), (3, "many"), (4, "many")].map(|(id, holder)| a.create(id, holder));
    // A store may not tell times apart that are closer.
    sleep(Duration::from_millis(20));
    assert!(a.finds(sessions[3]) && a.finds(sessions[1]));
    b.create(5, "few");
    assert_eq!(sessions.map(|session| a.finds(session)), [true, true, false, true]);
}

fn busy_sessions_are_never_dropped(rig: &Rig) {
    let [a, b] = rig.users(|limits| limits.max_sessions = 2);
    let (read, called) = (a.create(1, "a"), a.create(2, "a"));
    a.subscribe(read, Address::Reader(7));
    b.join(called, &[Address::Request(1)]);
    assert_eq!(b.ask(Create { session: SessionId(3), record: record(), holder: "a".into() }), Full);
    assert_eq!([read, called, SessionId(3)].map(|session| a.finds(session)), [true, true, false]);
    a.done(Leave { session: read, addresses: [Address::Reader(7)][..].into() });
    b.create(4, "a");
    assert_eq!([a.finds(read), a.finds(called)], [false, true]);
}

fn there_is_room_while_any_session_is_idle(rig: &Rig) {
    let users = rig.users(|limits| limits.max_sessions = 200);
    let sessions = Vec::from_iter((0..200).map(|id| users[0].create(id, "a")));
    assert!(sessions.iter().all(|&session| users[1].finds(session)));
    scope(|scope| {
        for id in 200..208 {
            let user = &users[id as usize % 2];
            scope.spawn(move || user.create(id, "a"));
        }
    });
    assert_eq!((0..208).filter(|&id| users[0].finds(SessionId(id))).count(), 200);
}

fn a_busy_holder_keeps_out_only_itself(rig: &Rig) {
    let [a, b] = rig.users(|limits| limits.max_sessions = 3);
    let sessions = [(1, "busy"), (2, "busy"), (3, "idle")].map(|(id, holder)| a.create(id, holder));
    sessions[..2].iter().for_each(|&session| drop(a.another().subscribe(session, Address::Reader(7))));
    assert_eq!(b.ask(Create { session: SessionId(4), record: record(), holder: "busy".into() }), Full);
    b.create(5, "new");
    assert_eq!(sessions.map(|session| a.finds(session)), [true, true, false]);
}

fn topics_are_limited(rig: &Rig) {
    use store::Update::{Subscribed, Unsubscribed};
    let [a, b] = rig.users(|limits| limits.max_subscriptions = 1);
    let (session, [one, two]) = (a.create(1, "a"), [Topic(1), Topic(2)]);
    let changes = [Subscribed(one), Subscribed(two), Subscribed(one), Unsubscribed(one), Subscribed(two)];
    assert_eq!(
        changes.map(|change| b.ask(Update { session, change })),
        [Done, TooManyTopics, Done, Done, Done]
    );
}
