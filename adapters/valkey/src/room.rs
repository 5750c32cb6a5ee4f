//! Keeps the number of sessions within its limit, across all replicas.

use futures_util::future::{join_all, try_join_all};
use mcp_sansio::server::store::{Session, SessionId, StoreReply};
use redis::RedisResult;

use crate::format;
use crate::ops::Debt;
use crate::replica::{Replica, lock};
use crate::scripts::{digest, replica_of};

/// How many sessions are looked at together, of which the one idle for longest goes.
const SAMPLE: usize = 8;

/// How many samples are taken before the search gives up, and how many sessions of one holder may be busy before it
/// goes on to the next. Those go to the back of the queue, so the next search goes on from there.
const MAX_SAMPLES: usize = 16;
const MAX_BUSY: usize = 4 * SAMPLE;

pub(crate) const NOTHING: &[&str] = &[];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Gone,
    /// By the store's clock.
    IdleSince(u64),
    Busy,
}

impl Replica {
    pub(crate) async fn create(
        &self,
        session: SessionId,
        record: &Session,
        holder: &str,
    ) -> RedisResult<StoreReply> {
        // The record comes first, since the index forgets a session that it finds none for.
        self.session("create", session, &format::record(record)).await?;
        let (terms, mut idlest) = ((digest(holder), self.limits().max_sessions, self.life(), SAMPLE), None);
        let (mut rank, mut busy) = (0, 0);
        for _ in 0..MAX_SAMPLES {
            let sample = self.index("admit", session, (&terms, rank, idlest.map(SessionId::to_hex))).await?;
            if let Some(idlest) = idlest {
                tracing::debug!("a session is dropped to make room");
                self.settle(Debt::End(idlest)).await;
            }
            if sample.is_empty() {
                return Ok(StoreReply::Done);
            }
            let used = try_join_all(sample.iter().map(|&session| self.look_at(session))).await?;
            if used.iter().all(|used| *used == Use::Busy) {
                busy += SAMPLE;
                if used.len() < SAMPLE || busy == MAX_BUSY {
                    (rank, busy) = (rank + 1, 0);
                }
            }
            // One that has expired has made room already.
            let has_room = used.contains(&Use::Gone);
            let idle = used.into_iter().zip(sample).filter(|(used, _)| !has_room && *used != Use::Busy);
            idlest = idle.min().map(|(_, session)| session);
        }
        self.session("end", session, NOTHING).await.map(|_| StoreReply::Full)
    }

    pub(crate) async fn end(&self, session: SessionId) -> RedisResult<StoreReply> {
        let said = self.session("end", session, NOTHING).await?;
        self.index("remove", session, NOTHING).await?;
        said.into_reply()
    }

    /// Sessions expire by themselves, and this tells the index. One that cannot be looked at falls due again.
    pub(crate) async fn forget_expired(&self) {
        let due = self.index("due", SessionId(0), NOTHING).await.unwrap_or_default();
        join_all(due.into_iter().map(|session| self.look_at(session))).await;
    }

    /// Brings the index up to date on a session.
    async fn look_at(&self, session: SessionId) -> RedisResult<Use> {
        let said = self.session("idle", session, NOTHING).await?;
        let [used, left, users @ ..] = &said.rest[..] else {
            return self.index("remove", session, NOTHING).await.map(|_| Use::Gone);
        };
        // A replica that has died has left its readers and writers behind.
        let is_busy = {
            let local = lock(&self.local);
            local.has(session) || users.iter().any(|user| !local.is_dead(&replica_of(user)))
        };
        let used = String::from_utf8_lossy(used).parse().ok().filter(|_| !is_busy);
        self.index("update", session, (left, used)).await?;
        Ok(used.map_or(Use::Busy, Use::IdleSince))
    }
}
