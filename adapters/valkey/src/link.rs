//! The connections to one node or to a cluster.

use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection, PubSubStream};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, IntoConnectionInfo, Pipeline, RedisFuture,
    RedisResult, TlsCertificates, Value,
};

use crate::Settings;

/// How long the store may take to connect or to answer.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(3);

/// Commands share it, and are pipelined.
#[derive(Clone)]
pub(crate) enum Link {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

/// Connects by `url`, and subscribes to `channels` there. In a cluster, every node hears all that is published.
pub(crate) async fn open(
    settings: &Settings,
    url: &str,
    channels: &[String],
) -> RedisResult<(Link, PubSubStream)> {
    let certificates =
        settings.authorities.clone().map(|pem| TlsCertificates { client_tls: None, root_cert: Some(pem) });
    // Otherwise a command waits until the one before it has been acknowledged.
    let tcp = TcpSettings::default().set_nodelay(true);
    let url = url.into_connection_info()?.set_tcp_settings(tcp.clone());
    if matches!(url.addr(), ConnectionAddr::TcpTls { .. }) {
        // The `redis` crate takes the process's provider, and panics if it cannot tell which that is.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    }
    let client = match certificates.clone() {
        Some(certificates) => Client::build_with_tls(url.clone(), certificates)?,
        None => Client::open(url.clone())?,
    };
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(TIMEOUT))
        .set_response_timeout(Some(TIMEOUT));
    let mut node = client.get_multiplexed_async_connection_with_config(&config).await?;
    let info: String = redis::cmd("INFO").arg("cluster").query_async(&mut node).await?;
    let link = if info.contains("cluster_enabled:1") {
        let cluster = ClusterClient::builder([url])
            .tcp_settings(tcp)
            .connection_timeout(TIMEOUT)
            .response_timeout(TIMEOUT)
            .retries(2);
        let cluster =
            certificates.into_iter().fold(cluster, |cluster, certificates| cluster.certs(certificates));
        Link::Cluster(cluster.build()?.get_async_connection().await?)
    } else {
        Link::Node(node)
    };
    let mut subscriber = client.get_async_pubsub().await?;
    for channel in channels {
        subscriber.subscribe(channel).await?;
    }
    Ok((link, subscriber.into_on_message()))
}

impl ConnectionLike for Link {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        match self {
            Self::Node(node) => node.req_packed_command(command),
            Self::Cluster(cluster) => cluster.req_packed_command(command),
        }
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        match self {
            Self::Node(node) => node.req_packed_commands(pipeline, offset, count),
            Self::Cluster(cluster) => cluster.req_packed_commands(pipeline, offset, count),
        }
    }

    fn get_db(&self) -> i64 {
        match self {
            Self::Node(node) => node.get_db(),
            Self::Cluster(cluster) => cluster.get_db(),
        }
    }
}
