//! A proxy on loopback that cuts connections at random.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};

use super::below;
use super::caller::RUNTIME;

pub(super) struct Proxy {
    pub address: SocketAddr,
    pub is_cutting: AtomicBool,
    pub cuts: AtomicU64,
}

impl Proxy {
    pub(super) fn start(server: SocketAddr) -> io::Result<Arc<Self>> {
        let listener = RUNTIME.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let proxy =
            Arc::new(Self { address: listener.local_addr()?, is_cutting: false.into(), cuts: 0.into() });
        let serving = Arc::clone(&proxy);
        RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(Arc::clone(&serving).join(client, server));
            }
        });
        Ok(proxy)
    }

    async fn join(self: Arc<Self>, client: TcpStream, server: SocketAddr) -> io::Result<()> {
        if self.cuts_one_in(5) {
            return Ok(());
        }
        let server = TcpStream::connect(server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let while_quiet = async {
            while !self.cuts_one_in(100) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            ended = self.relay(&client, &server) => ended?,
            ended = self.relay(&server, &client) => ended?,
            () = while_quiet => {}
        }
        // Half of the connections end in a reset.
        if self.is_cutting.load(Relaxed) && below(2) == 0 {
            client.set_zero_linger().and(server.set_zero_linger())?;
        }
        Ok(())
    }

    async fn relay(&self, from: &TcpStream, to: &TcpStream) -> io::Result<()> {
        let mut buffer = vec![0; 64 << 10];
        loop {
            from.readable().await?;
            let count = match from.try_read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                read => read?,
            };
            // A large message comes in many pieces, and must have a chance too.
            let is_last = count == 0 || self.cuts_one_in(if count < 4096 { 40 } else { 160 });
            let mut rest = &buffer[..if is_last { below(count as u64 + 1) as usize } else { count }];
            while !rest.is_empty() {
                to.writable().await?;
                match to.try_write(rest) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    written => rest = &rest[written?..],
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }

    fn cuts_one_in(&self, count: u64) -> bool {
        let cuts = self.is_cutting.load(Relaxed) && below(count) == 0;
        self.cuts.fetch_add(cuts.into(), Relaxed);
        cuts
    }
}
