//! Calls the scripts. Each call is one trip to the store, and touches the keys of one slot.

use std::sync::LazyLock;
use std::time::Duration;

use mcp_sansio::protocol::Change;
use mcp_sansio::server::Rate;
use mcp_sansio::server::store::{SessionId, StoreReply};
use redis::{RedisResult, Script, ToRedisArgs};
use sha2::{Digest, Sha256};

use crate::format;
use crate::replica::{Replica, trouble};

static SESSION: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/session.lua")));
static INDEX: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/index.lua")));
static RATE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/rate.lua")));
static BROADCAST: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("lua/broadcast.lua")));

/// What the session's script says: a word, and what goes with it.
pub(crate) struct Said {
    pub word: String,
    pub rest: Vec<Vec<u8>>,
}

impl Said {
    pub(crate) fn into_reply(self) -> RedisResult<StoreReply> {
        match &*self.word {
            "done" => Ok(StoreReply::Done),
            "absent" => Ok(StoreReply::NotFound),
            "topics" => Ok(StoreReply::TooManyTopics),
            "gap" => Ok(StoreReply::NoSuchEvent),
            "foreign" => Err(trouble("a session has a format that this release does not read")),
            _ => format::read_record(&self.rest)
                .map(StoreReply::Session)
                .ok_or_else(|| trouble("a session cannot be read")),
        }
    }
}

/// The replica in a reader's or a writer's field.
pub(crate) fn replica_of(field: &[u8]) -> String {
    String::from_utf8_lossy(field).split(' ').next().unwrap_or_default().to_owned()
}

/// Within what a script can count exactly.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().clamp(1, 1 << 40) as u64
}

/// Of a fixed length, and with no space in it.
pub(crate) fn digest(text: &str) -> String {
    Sha256::digest(text)[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Replica {
    /// A busy session is touched only now and then, so it gets a quarter more, to have its whole life left at the end.
    pub(crate) fn life(&self) -> u64 {
        millis(self.limits().session_life) * 5 / 4
    }

    pub(crate) async fn session(
        &self,
        op: &str,
        session: SessionId,
        arguments: impl ToRedisArgs,
    ) -> RedisResult<Said> {
        let (id, mut call) = (session.to_hex(), SESSION.prepare_invoke());
        call.key(self.key(&format!("session:{{{id}}}"))).key(self.key(&format!("log:{{{id}}}")));
        call.arg(op).arg(&self.settings.prefix).arg(id).arg(self.life()).arg(arguments);
        let mut said = call.invoke_async::<Vec<Vec<u8>>>(&mut self.link()?).await?.into_iter();
        Ok(Said {
            word: String::from_utf8_lossy(&said.next().unwrap_or_default()).into_owned(),
            rest: said.collect(),
        })
    }

    pub(crate) async fn index(
        &self,
        op: &str,
        session: SessionId,
        arguments: impl ToRedisArgs,
    ) -> RedisResult<Vec<SessionId>> {
        let mut call = INDEX.prepare_invoke();
        call.key(&["places", "queue", "counts", "due"].map(|part| self.key(&format!("{{index}}:1:{part}"))));
        let named: Vec<String> =
            call.arg(op).arg(session.to_hex()).arg(arguments).invoke_async(&mut self.link()?).await?;
        Ok(named.iter().filter_map(|id| format::read_session_id(id)).collect())
    }

    pub(crate) async fn count(&self, key: &str, rate: Rate, amount: u32) -> RedisResult<StoreReply> {
        let micros = |duration: Duration| duration.as_micros().min(1 << 50) as u64;
        let mut call = RATE.key(self.key(&format!("rate:1:{}", digest(key))));
        let wait: u64 = call
            .arg(micros(rate.cost(amount)))
            .arg(micros(rate.period))
            .invoke_async(&mut self.link()?)
            .await?;
        Ok(if wait == 0 { StoreReply::Done } else { StoreReply::RetryAfter(Duration::from_micros(wait)) })
    }

    /// `number` counts this replica's own changes.
    pub(crate) async fn broadcast(&self, number: u64, change: &Change) -> RedisResult<()> {
        const PER_KEY: u64 = 1 << 16;
        let count = self.key("changes:1");
        let sent = self.key(&format!("sent:{{{count}}}:{}:{}", self.name, number / PER_KEY));
        let mut call = BROADCAST.key(&[count, sent]);
        call.arg(self.key("all")).arg(format::change(change)).arg(number % PER_KEY);
        call.invoke_async(&mut self.link()?).await
    }
}
