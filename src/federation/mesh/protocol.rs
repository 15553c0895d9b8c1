//! The messages that one site can send another about a tenant. docs/reference/peer-protocol.md specifies them.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Time, rules};
use ai_memory_store::db::Conn;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::peers::SharingTerms;
use crate::replication::digest::{self, Digest, Listing};
use crate::replication::feed::{self, Bookmark, Page};
use crate::replication::{self, ApplyOutcome, Bounds, Key, Record, Sender, Store, Summary, read};

pub const ROUTES: &str = "/peer/v1";
/// The header that carries the sending site's id, in both requests and responses.
pub const SITE_HEADER: &str = "ai-memory-site";
/// The size limit of a request or response body.
pub const MAX_BYTES: usize = 32 << 20;
/// The most keys, summaries or records in one request.
pub const MAX_ITEMS: usize = 1000;

/// This site's end of a sync. It handles one peer's messages about one tenant, within the terms for that
/// peer.
#[derive(Clone)]
pub struct LocalEndpoint {
    pub store: Store,
    pub tenant: TenantId,
    pub peer: String,
    pub terms: SharingTerms,
    /// Whether refused records are quarantined, which is useful only if the peer can be asked for them again.
    pub quarantines: bool,
}

impl LocalEndpoint {
    async fn read(&self) -> Result<Conn> {
        self.store.db.read_consistently(self.tenant).await
    }

    /// Decodes the JSON message called `name`, handles it, and returns the reply as JSON.
    pub async fn handle_json(&self, name: &str, body: &[u8]) -> Result<Vec<u8>> {
        match name {
            Changes::NAME => self.handle_as::<Changes>(body).await,
            Describe::NAME => self.handle_as::<Describe>(body).await,
            Lacking::NAME => self.handle_as::<Lacking>(body).await,
            Fetch::NAME => self.handle_as::<Fetch>(body).await,
            Push::NAME => self.handle_as::<Push>(body).await,
            GetDigest::NAME => self.handle_as::<GetDigest>(body).await,
            List::NAME => self.handle_as::<List>(body).await,
            _ => Err(Error::new(Code::NotFound, "this site knows no such message")),
        }
    }

    async fn handle_as<M: Message>(&self, body: &[u8]) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&decode::<M>(body)?.handle(self).await?)?)
    }
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    ai_memory_core::model::json_size::check(
        body,
        ai_memory_core::model::json_size::MAX_REQUEST_PARSED_BYTES,
    )?;
    // Report only the path of the error, since the parser's message may quote a memory.
    let decoded = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
    decoded.map_err(|error| {
        Error::invalid("body", format_args!("is not as the protocol says, at `{}`", error.path()))
    })
}

/// A request of the peer protocol, with its route name, reply type and handler.
pub trait Message: Serialize + DeserializeOwned + Send + Sync {
    const NAME: &str;
    type Reply: Serialize + DeserializeOwned + Send;

    fn handle(self, local: &LocalEndpoint) -> impl Future<Output = Result<Self::Reply>> + Send;
}

fn check_item_count<T>(field: &str, items: &[T]) -> Result<()> {
    rules::at_most(field, items.len(), MAX_ITEMS)
}

#[derive(Serialize, Deserialize)]
pub struct Changes {
    pub bounds: Bounds,
    pub after: Option<Bookmark>,
    pub limit: usize,
}

impl Message for Changes {
    const NAME: &str = "changes";
    type Reply = Page;

    async fn handle(self, local: &LocalEndpoint) -> Result<Page> {
        feed::page(&mut local.read().await?, self.after, self.bounds.intersect(&local.terms.send), self.limit)
            .await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Describe {
    pub bounds: Bounds,
    pub keys: Vec<Key>,
}

impl Message for Describe {
    const NAME: &str = "describe";
    type Reply = Vec<Summary>;

    async fn handle(self, local: &LocalEndpoint) -> Result<Vec<Summary>> {
        check_item_count("keys", &self.keys)?;
        read::describe(&mut local.read().await?, &self.keys, &self.bounds.intersect(&local.terms.send)).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Lacking {
    pub summaries: Vec<Summary>,
}

impl Message for Lacking {
    const NAME: &str = "lacking";
    type Reply = Vec<usize>;

    async fn handle(self, local: &LocalEndpoint) -> Result<Vec<usize>> {
        check_item_count("summaries", &self.summaries)?;
        read::find_lacking(&mut local.read().await?, &self.summaries, &local.terms.receive).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Fetch {
    pub bounds: Bounds,
    pub keys: Vec<Key>,
}

impl Message for Fetch {
    const NAME: &str = "fetch";
    type Reply = Vec<Record>;

    async fn handle(self, local: &LocalEndpoint) -> Result<Vec<Record>> {
        check_item_count("keys", &self.keys)?;
        let conn = &mut local.read().await?;
        let mut records = read::fetch(conn, &self.keys, &self.bounds.intersect(&local.terms.send)).await?;
        replication::erasures::add_texts(conn, &local.store.writer, &mut records).await?;
        Ok(records)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Push {
    pub records: Vec<Record>,
}

impl Message for Push {
    const NAME: &str = "push";
    type Reply = ApplyOutcome;

    async fn handle(self, local: &LocalEndpoint) -> Result<ApplyOutcome> {
        // A push may hold twice the usual number of items, since a fetch may add a tombstone for each key.
        check_item_count("records", &self.records[self.records.len() / 2..])?;
        let sender = Sender {
            actor: format!("peer:{}", local.peer),
            bounds: local.terms.receive.clone(),
            quarantine_for: local.quarantines.then(|| local.peer.clone()),
        };
        let outcome = replication::apply(&local.store, local.tenant, &sender, self.records).await?;
        Ok(ApplyOutcome { entries: Vec::new(), ..outcome })
    }
}

#[derive(Serialize, Deserialize)]
pub struct GetDigest {
    pub bounds: Bounds,
    pub now: Time,
}

impl Message for GetDigest {
    const NAME: &str = "digest";
    type Reply = Digest;

    async fn handle(self, local: &LocalEndpoint) -> Result<Digest> {
        let SharingTerms { send, receive } = &local.terms;
        let bounds = self.bounds.intersect(if receive.includes(&self.bounds) { receive } else { send });
        Digest::compute(&local.store, local.tenant, &bounds, self.now).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct List {
    pub bounds: Bounds,
    pub buckets: Vec<u8>,
    pub after: Option<Key>,
}

impl Message for List {
    const NAME: &str = "list";
    type Reply = Listing;

    async fn handle(self, local: &LocalEndpoint) -> Result<Listing> {
        check_item_count("buckets", &self.buckets)?;
        digest::list(
            &mut local.read().await?,
            &self.buckets,
            self.after,
            &self.bounds.intersect(&local.terms.send),
        )
        .await
    }
}
