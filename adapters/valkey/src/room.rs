//! Keeps the number of sessions within its limit, across all replicas.

use mcp_sansio::server::store::{Session, SessionId, StoreReply};
use redis::RedisResult;

use crate::format;
use crate::replica::Replica;
use crate::scripts::digest;

/// How many sessions are looked at before the search for an idle one gives up. They go to the back of the queue,
/// so the next search goes on from there.
const MAX_LOOKS: usize = 64;

pub(crate) const NOTHING: &[&str] = &[];

impl Replica {
    pub(crate) async fn create(
        &self,
        session: SessionId,
        record: &Session,
        holder: &str,
    ) -> RedisResult<StoreReply> {
        let terms = (digest(holder), self.limits().max_sessions, self.life());
        for _ in 0..MAX_LOOKS {
            let Some(&oldest) = self.index("admit", session, &terms).await?.first() else {
                return self.session("create", session, &format::record(record)).await?.into_reply();
            };
            if self.look_at(oldest).await? {
                tracing::debug!("a session is dropped to make room");
                self.end(oldest).await?;
            }
        }
        Ok(StoreReply::Full)
    }

    pub(crate) async fn end(&self, session: SessionId) -> RedisResult<StoreReply> {
        let said = self.session("end", session, NOTHING).await?;
        self.index("remove", session, NOTHING).await?;
        said.into_reply()
    }

    pub(crate) async fn touch(&self, session: SessionId) -> RedisResult<()> {
        self.session("touch", session, NOTHING).await.map(drop)
    }

    /// Sessions expire by themselves, and this tells the index.
    pub(crate) async fn forget_expired(&self) -> RedisResult<()> {
        let due = self.index("due", SessionId(0), NOTHING).await?;
        futures_util::future::try_join_all(due.into_iter().map(|session| self.look_at(session)))
            .await
            .map(drop)
    }

    /// Brings the index up to date on a session, and says whether it has lain idle since it was last looked at.
    async fn look_at(&self, session: SessionId) -> RedisResult<bool> {
        let said = self.session("idle", session, NOTHING).await?;
        let left = said.rest.first().and_then(|left| str::from_utf8(left).ok()?.parse::<u64>().ok());
        let named = match left {
            None => self.index("remove", session, NOTHING).await?,
            Some(left) if said.word == "busy" => self.index("update", session, (0, left)).await?,
            Some(left) => {
                self.index("update", session, (self.life().saturating_sub(left).max(1), left)).await?
            }
        };
        Ok(!named.is_empty())
    }
}
