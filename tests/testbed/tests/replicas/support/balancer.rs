//! Hands each request to the next replica that can be reached.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use mcp_sansio_blocking::{Config, Generation};

use super::NEVER;

pub(crate) struct Balancer {
    address: SocketAddr,
    replicas: Arc<Mutex<Vec<SocketAddr>>>,
}

impl Balancer {
    pub(crate) fn new(replicas: &[SocketAddr]) -> Self {
        let (listener, replicas) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(replicas.to_vec())));
        let balancer = Self { address: listener.local_addr().unwrap(), replicas: Arc::clone(&replicas) };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut replicas = replicas.lock().unwrap();
                replicas.rotate_left(1);
                let replica = replicas.iter().find_map(|address| TcpStream::connect(address).ok());
                thread::spawn(move || relay(client, replica?).ok());
            }
        });
        balancer
    }

    pub(crate) fn aim_at(&self, replica: SocketAddr) {
        *self.replicas.lock().unwrap() = vec![replica];
    }

    /// Its calls never time out, so one that ends has been ended.
    pub(crate) fn config(&self, generation: Generation) -> Config {
        let path = if generation == Generation::HttpSse { "sse" } else { "mcp" };
        Config::new(format!("http://{}/{path}", self.address)).generation(generation).timeout(NEVER)
    }
}

fn relay(client: TcpStream, replica: TcpStream) -> io::Result<()> {
    let (mut request, mut upstream, mut line) =
        (BufReader::new(client.try_clone()?), replica.try_clone()?, String::new());
    request.read_line(&mut line)?;
    // So that the next request comes on a connection of its own.
    write!(upstream, "{line}connection: close\r\n")?;
    thread::spawn(move || (io::copy(&mut request, &mut upstream), upstream.shutdown(Shutdown::Both)));
    let _ = io::copy(&mut &replica, &mut &client);
    client.shutdown(Shutdown::Both)
}
