//! The machine behind its lock, and the delivery of its outputs.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::backlog::Backlog;
use super::bridge::Attached;
use super::child::{self, Stdin};
use super::notifications::Inbox;
use super::subscription::{Feed, Update};
use super::{background, input};
use crate::buffer::Body;
use crate::client::{CallId, Client as Machine, Error, Event, ExchangeId, InputId, Limits, Output};
use crate::driver::Transport;
use crate::host::Host;
use crate::jsonrpc::Object;
use crate::model::{Progress, Server};
use crate::sync::lock;
use crate::time::{Instant, Now};

pub(super) struct Shared {
    pub host: Arc<dyn Host>,
    pub transport: Arc<dyn Transport>,
    pub limits: Limits,
    state: Mutex<State>,
}

pub(super) struct State {
    pub machine: Machine,
    pub mailboxes: FxHashMap<CallId, Box<Mailbox>>,
    /// Who carries each exchange that no caller does.
    pub carriers: FxHashMap<ExchangeId, Waker>,
    pub inboxes: Vec<Inbox>,
    pub feeds: FxHashMap<CallId, Feed>,
    /// Who runs the callback for each question whose answer is still wanted.
    pub responding: FxHashMap<InputId, Option<Waker>>,
    /// The processes that have yet to be reaped.
    pub children: FxHashMap<ExchangeId, Stdin>,
    /// When the timekeeper wakes next. Only it makes this later, so calls in a row, each with a later
    /// deadline than the last, need no timer of their own and never wake it.
    pub alarm: Option<Instant>,
    pub timekeeper: Option<Waker>,
    pub server: Option<Arc<Server>>,
    pub closers: Vec<Waker>,
    pub is_closed: bool,
    pub bridge: Option<Box<dyn Attached>>,
}

/// What the machine has for one caller.
#[derive(Default)]
pub(super) struct Mailbox {
    /// `None` while the caller is awake.
    pub waker: Option<Waker>,
    pub send: Option<(ExchangeId, Box<http::Request<Body>>)>,
    pub progress: Backlog<Progress>,
    pub result: Option<Result<Object, Error>>,
}

type Start = Box<dyn FnOnce(&Arc<Shared>)>;

/// What is put off until the lock is free.
#[derive(Default)]
struct Deferred {
    wakers: SmallVec<[Waker; 2]>,
    /// Each starts a task.
    starts: Vec<Start>,
    has_closed: bool,
}

impl Shared {
    pub(super) fn new(machine: Machine, host: Arc<dyn Host>, transport: Arc<dyn Transport>) -> Self {
        let limits = *machine.limits();
        let state = State {
            machine,
            mailboxes: FxHashMap::default(),
            carriers: FxHashMap::default(),
            inboxes: Vec::new(),
            feeds: FxHashMap::default(),
            responding: FxHashMap::default(),
            children: FxHashMap::default(),
            alarm: None,
            timekeeper: None,
            server: None,
            closers: Vec::new(),
            is_closed: false,
            bridge: None,
        };
        Self { host, transport, limits, state: Mutex::new(state) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Gives the machine input, and delivers what comes out.
    pub(super) fn update<T>(self: &Arc<Self>, input: impl FnOnce(&mut State, Now) -> T) -> T {
        self.update_then(input, |_, value| value)
    }

    /// Like `update`, with a look at the state after delivery and under the same lock.
    pub(super) fn update_then<T, U>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut State, Now) -> T,
        look: impl FnOnce(&mut State, T) -> U,
    ) -> U {
        let now = self.host.now();
        let mut deferred = Deferred::default();
        let mut state = self.lock();
        let value = input(&mut state, now);
        state.deliver(&mut deferred, self.limits.max_message);
        let value = look(&mut state, value);
        drop(state);
        self.carry_out(deferred);
        value
    }

    fn carry_out(self: &Arc<Self>, Deferred { wakers, starts, has_closed }: Deferred) {
        if has_closed {
            self.transport.close();
        }
        wakers.into_iter().for_each(Waker::wake);
        starts.into_iter().for_each(|start| start(self));
    }
}

impl State {
    fn deliver(&mut self, deferred: &mut Deferred, max_backlog: usize) {
        while let Some(output) = self.machine.poll() {
            match output {
                Output::Event(event) if self.bridge.as_ref().is_some_and(|bridge| bridge.takes(&event)) => {
                    let bridge = self.bridge.as_mut();
                    deferred.wakers.extend(bridge.and_then(|it| it.handle_event(event, &mut self.machine)));
                }
                // A bridge's calls have no caller to carry them.
                Output::Send { exchange, owner: Some(call), request }
                    if self.bridge.as_ref().is_none_or(|bridge| !bridge.owns(call)) =>
                {
                    self.post(call, deferred, |mailbox| mailbox.send = Some((exchange, request)));
                }
                Output::Send { exchange, request, .. } => {
                    deferred
                        .starts
                        .push(Box::new(move |shared| background::send(shared, exchange, *request)));
                }
                Output::Run { exchange, work } => {
                    deferred.starts.push(Box::new(move |shared| background::run(shared, exchange, work)))
                }
                Output::Spawn { exchange, program } => {
                    let size = Arc::clone(&self.children.entry(exchange).or_default().size);
                    deferred.starts.push(Box::new(move |shared| child::run(shared, exchange, program, size)));
                }
                Output::Write { exchange, line } => {
                    if let Some(stdin) = self.children.get_mut(&exchange) {
                        stdin.size.fetch_add(line.len(), Ordering::Relaxed);
                        stdin.lines.push_back(line);
                        deferred.wakers.extend(stdin.waker.take());
                    }
                }
                Output::Abort { exchange, .. } if self.children.contains_key(&exchange) => {
                    deferred
                        .wakers
                        .extend(self.children.get_mut(&exchange).and_then(|stdin| stdin.waker.take()));
                }
                Output::Abort { exchange, owner } => match (self.carriers.remove(&exchange), owner) {
                    (None, Some(call)) => self.post(call, deferred, |_| {}),
                    (carrier, _) => deferred.wakers.extend(carrier),
                },
                Output::Event(Event::InputNeeded { input, request, responder, .. }) => {
                    self.responding.insert(input, None);
                    deferred
                        .starts
                        .push(Box::new(move |shared| input::respond(shared, input, request, responder)));
                }
                Output::Event(Event::InputWithdrawn(input)) => {
                    deferred.wakers.extend(self.responding.remove(&input).flatten())
                }
                Output::Event(Event::Listening { call, granted, is_again }) => {
                    self.feed(call, deferred, |feed| {
                        feed.granted = Some(granted);
                        if is_again {
                            feed.updates.push(Update::Missed, max_backlog);
                        }
                    })
                }
                Output::Event(Event::Changed { call, change }) => {
                    self.feed(call, deferred, |feed| feed.updates.push(Update::Changed(change), max_backlog));
                }
                Output::Event(Event::Done { call, result }) if self.feeds.contains_key(&call) => {
                    self.feed(call, deferred, |feed| (feed.has_ended, feed.error) = (true, result.err()));
                }
                Output::Event(Event::Done { call, result }) => {
                    self.post(call, deferred, |mailbox| mailbox.result = Some(result));
                }
                Output::Event(Event::Progress { call, progress }) => {
                    self.post(call, deferred, |mailbox| mailbox.progress.push(progress, max_backlog));
                }
                Output::Event(Event::Notification { mut notification, .. }) => {
                    if !self.inboxes.is_empty() {
                        notification.params = notification.params.detached();
                    }
                    for inbox in &mut self.inboxes {
                        inbox.backlog.push(notification.clone(), max_backlog);
                        deferred.wakers.extend(inbox.waker.take());
                    }
                }
                Output::Event(Event::Ready(server)) => self.server = Some(server),
                Output::Event(Event::Closed) => {
                    (self.is_closed, deferred.has_closed) = (true, true);
                    let listeners = self.inboxes.iter_mut().filter_map(|inbox| inbox.waker.take());
                    deferred
                        .wakers
                        .extend(self.closers.drain(..).chain(listeners).chain(self.timekeeper.take()));
                }
            }
        }
        let deadline = self.machine.deadline();
        if deadline.is_some_and(|deadline| self.alarm.is_none_or(|alarm| deadline < alarm)) {
            self.alarm = deadline;
            deferred.wakers.extend(self.timekeeper.take());
        }
    }

    fn feed(&mut self, subscription: CallId, deferred: &mut Deferred, put: impl FnOnce(&mut Feed)) {
        if let Some(feed) = self.feeds.get_mut(&subscription) {
            put(feed);
            deferred.wakers.extend(feed.waker.take());
        }
    }

    fn post(&mut self, call: CallId, deferred: &mut Deferred, put: impl FnOnce(&mut Mailbox)) {
        if let Some(mailbox) = self.mailboxes.get_mut(&call) {
            put(mailbox);
            deferred.wakers.extend(mailbox.waker.take());
        }
    }
}
