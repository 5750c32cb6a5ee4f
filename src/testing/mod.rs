//! Tests without sockets or waiting: the real client and server, joined in memory, on a clock that jumps.
//!
//! ```
//! use std::time::Duration;
//!
//! use mcp_sansio::protocol::Generation;
//! use mcp_sansio::{router::Router, testing::Simulation};
//!
//! let router = Router::new("oven", "1.0").tool("bake", "Takes a while", async |(), cx| {
//!     cx.sleep(Duration::from_secs(45)).await?;
//!     Ok("bread")
//! });
//! for generation in [Generation::Modern, Generation::Legacy, Generation::HttpSse] {
//!     let simulation = Simulation::new(1);
//!     let client = simulation.join(router.clone(), generation)?;
//!     assert_eq!(simulation.run(client.call_tool("bake", ()))?.text(), Some("bread"));
//!     assert_eq!(simulation.elapsed().as_secs(), 45);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Only what waits through its `cx` or the [`Host`] is on this clock, and no other runtime is there for a handler
//! to use. All of it runs on one thread, which has two consequences:
//!
//! - While a blocking handler waits, spawned tasks go on, but not the future that [`Simulation::run`] was given, nor
//!   a blocking handler that began to wait earlier. Spawn a call to cancel it or to hear its progress meanwhile.
//! - Clients that share a credential store must not refresh their tokens at once, since its lock blocks.

mod executor;
mod network;

use std::fmt;
use std::hash::Hasher;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use self::executor::Executor;
pub use self::network::Conditions;
use self::network::Network;
use crate::client::{self, Config, ConfigError};
use crate::driver::{Client, ConnectionLimits, Connections, Proxies, Service, Transport};
use crate::host::{BoxFuture, Host, Listener, Socket};
use crate::protocol::Generation;
use crate::router::Handler;
use crate::server::{ServerConfig, SettingError};
use crate::sync::lock;
use crate::time::{Instant, Now};

/// A world in which all that happens follows from one seed. Dropping it ends all that runs in it.
pub struct Simulation(World);

/// A [`Simulation`], as what runs in it sees it. Every name there is one machine, so only ports tell servers apart.
#[derive(Clone)]
pub struct World {
    executor: Executor,
    network: Network,
}

impl Simulation {
    /// An empty world.
    pub fn new(seed: u64) -> Self {
        let executor = Executor::new(seed);
        Self(World { network: Network::new(executor.clone()), executor })
    }

    /// Runs the world until `future` has ended.
    ///
    /// # Panics
    /// If nothing is left that could let it end, or if a task panics.
    pub fn run<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.executor.block_on(pin!(future))
    }
}

impl std::ops::Deref for Simulation {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.0.executor.clear();
    }
}

impl World {
    /// Serves `handler` with the default settings, and gives a client that speaks `generation` to it.
    pub fn join(&self, handler: impl Handler, generation: Generation) -> Result<Client, SettingError> {
        let free = (1..=u16::MAX).find_map(|port| Some((port, self.listen(port).ok()?)));
        let (port, listener) = free.ok_or_else(|| SettingError::new("join", "every port is taken"))?;
        self.service(handler, &ServerConfig::new())?.listen(listener);
        let path = if generation == Generation::HttpSse { "sse" } else { "mcp" };
        let config = Config::new(format!("http://localhost:{port}/{path}")).generation(generation);
        Ok(self.client(config).expect("these settings are valid"))
    }

    /// Makes a server with any settings. Give its `listen` a [`listen`](Self::listen).
    pub fn service(&self, handler: impl Handler, config: &ServerConfig) -> Result<Service, SettingError> {
        let service = Service::new(handler, config, self.seed(), Arc::new(self.clone()))?;
        #[cfg(feature = "oauth")]
        service.fetch_keys_with(self.transport());
        Ok(service)
    }

    /// Takes the connections to `http://localhost:PORT`, until the listener is dropped.
    pub fn listen(&self, port: u16) -> io::Result<impl Listener + use<>> {
        self.network.listen(port)
    }

    /// Makes a client with any settings.
    pub fn client(&self, config: impl Into<Config>) -> Result<Client, ConfigError> {
        self.client_over(config, self.transport())
    }

    /// The same, over a transport of your own, which may wrap [`transport`](Self::transport).
    pub fn client_over(
        &self,
        config: impl Into<Config>,
        transport: Arc<dyn Transport>,
    ) -> Result<Client, ConfigError> {
        let machine = client::Client::new(config.into(), self.seed(), |_| None)?;
        Ok(Client::new(machine, Arc::new(self.clone()), transport))
    }

    /// Plain HTTP/1.1 over this world's network.
    pub fn transport(&self) -> Arc<dyn Transport> {
        Arc::new(Connections::new(
            Arc::new(self.clone()),
            None,
            Proxies::default(),
            ConnectionLimits::default(),
        ))
    }

    /// Changes how the network behaves, for whatever is written from now on.
    pub fn set_conditions(&self, conditions: Conditions) {
        lock(&self.network.state).conditions = conditions;
    }

    /// How far the clock has come.
    pub fn elapsed(&self) -> Duration {
        self.now().monotonic - Instant::ORIGIN
    }

    /// The next of the numbers that follow from the seed.
    pub fn random(&self) -> u64 {
        self.executor.random()
    }

    /// A digest of every byte that has been sent, with its connection and its time.
    pub fn trace(&self) -> u64 {
        lock(&self.network.state).digest.finish()
    }

    /// How many tasks, timers and ends of connections there are.
    pub fn leftovers(&self) -> usize {
        self.executor.load() + self.network.open_ends()
    }

    fn seed(&self) -> [u8; 32] {
        std::array::from_fn(|_| self.random() as u8)
    }
}

impl Host for World {
    fn now(&self) -> Now {
        self.executor.now()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<()> {
        Box::pin(self.executor.sleep_until(self.now().monotonic + duration))
    }

    fn spawn(&self, task: BoxFuture<()>) {
        self.executor.spawn(Some(task));
    }

    fn spawn_blocking(&self, job: Box<dyn FnOnce() + Send>) {
        self.spawn(Box::pin(async move { job() }));
    }

    fn block_on(&self, future: Pin<&mut dyn Future<Output = ()>>) {
        self.executor.block_on(future);
    }

    fn resolve(&self, _name: &str, port: u16) -> BoxFuture<io::Result<Vec<SocketAddr>>> {
        Box::pin(std::future::ready(Ok(vec![(Ipv4Addr::LOCALHOST, port).into()])))
    }

    fn connect(&self, address: SocketAddr) -> BoxFuture<io::Result<Box<dyn Socket>>> {
        Box::pin(std::future::ready(self.network.connect(address.port())))
    }
}

impl fmt::Debug for Simulation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl fmt::Debug for World {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("World").field("elapsed", &self.elapsed()).finish_non_exhaustive()
    }
}
