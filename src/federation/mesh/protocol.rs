//! What one site may ask of another about a tenant. docs/peer-protocol.md specifies it.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{TenantId, Time, rules};
use ai_memory_store::db::Conn;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::peers::Terms;
use crate::replication::digest::{self, Digest, Listing};
use crate::replication::feed::{self, Bookmark, Page};
use crate::replication::{self, Bounds, Key, Receipt, Record, Sender, Store, Summary, read};

pub const ROUTES: &str = "/peer/v1";
/// In requests and answers, the id of the site that sends them.
pub const SITE_HEADER: &str = "ai-memory-site";
/// Of a request or an answer.
pub const MAX_BYTES: usize = 32 << 20;
/// Of keys, summaries or records in one request.
pub const MAX_ITEMS: usize = 1000;

/// A site's own end: it answers for one tenant, on its terms with one peer.
#[derive(Clone)]
pub struct Host {
    pub store: Store,
    pub tenant: TenantId,
    pub peer: String,
    pub terms: Terms,
    /// Whether refusals are kept, for a peer that can be asked again.
    pub quarantines: bool,
}

impl Host {
    async fn read(&self) -> Result<Conn> {
        self.store.db.read_consistently(self.tenant).await
    }

    /// Answers a message that came as JSON.
    pub async fn answer(&self, name: &str, body: &[u8]) -> Result<Vec<u8>> {
        match name {
            Changes::NAME => self.answer_as::<Changes>(body).await,
            Describe::NAME => self.answer_as::<Describe>(body).await,
            Lacking::NAME => self.answer_as::<Lacking>(body).await,
            Fetch::NAME => self.answer_as::<Fetch>(body).await,
            Push::NAME => self.answer_as::<Push>(body).await,
            Summarise::NAME => self.answer_as::<Summarise>(body).await,
            List::NAME => self.answer_as::<List>(body).await,
            _ => Err(Error::new(Code::NotFound, "this site knows no such message")),
        }
    }

    async fn answer_as<M: Message>(&self, body: &[u8]) -> Result<Vec<u8>> {
        Ok(serde_json::to_vec(&decode::<M>(body)?.answer(self).await?)?)
    }
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    ai_memory_core::model::json_size::check(body, ai_memory_core::model::json_size::MAX_IN_A_REQUEST)?;
    // The parser's own report may quote a memory.
    let decoded = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
    decoded.map_err(|error| {
        Error::invalid("body", format_args!("is not as the protocol says, at `{}`", error.path()))
    })
}

pub trait Message: Serialize + DeserializeOwned + Send + Sync {
    const NAME: &str;
    type Reply: Serialize + DeserializeOwned + Send;

    fn answer(self, host: &Host) -> impl Future<Output = Result<Self::Reply>> + Send;
}

fn few<T>(field: &str, items: &[T]) -> Result<()> {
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

    async fn answer(self, host: &Host) -> Result<Page> {
        feed::page(&mut host.read().await?, self.after, self.bounds.within(&host.terms.send), self.limit)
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

    async fn answer(self, host: &Host) -> Result<Vec<Summary>> {
        few("keys", &self.keys)?;
        read::describe(&mut host.read().await?, &self.keys, &self.bounds.within(&host.terms.send)).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Lacking {
    pub summaries: Vec<Summary>,
}

impl Message for Lacking {
    const NAME: &str = "lacking";
    type Reply = Vec<usize>;

    async fn answer(self, host: &Host) -> Result<Vec<usize>> {
        few("summaries", &self.summaries)?;
        read::lacking(&mut host.read().await?, &self.summaries, &host.terms.receive).await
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

    async fn answer(self, host: &Host) -> Result<Vec<Record>> {
        few("keys", &self.keys)?;
        read::fetch(&mut host.read().await?, &self.keys, &self.bounds.within(&host.terms.send)).await
    }
}

#[derive(Serialize, Deserialize)]
pub struct Push {
    pub records: Vec<Record>,
}

impl Message for Push {
    const NAME: &str = "push";
    type Reply = Receipt;

    async fn answer(self, host: &Host) -> Result<Receipt> {
        // A fetch may add a tombstone for each key.
        few("records", &self.records[self.records.len() / 2..])?;
        let sender = Sender {
            actor: format!("peer:{}", host.peer),
            bounds: host.terms.receive.clone(),
            quarantine_for: host.quarantines.then(|| host.peer.clone()),
        };
        let receipt = replication::apply(&host.store, host.tenant, &sender, self.records).await?;
        Ok(Receipt { entries: Vec::new(), ..receipt })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Summarise {
    pub bounds: Bounds,
    pub now: Time,
}

impl Message for Summarise {
    const NAME: &str = "digest";
    type Reply = Digest;

    async fn answer(self, host: &Host) -> Result<Digest> {
        let Terms { send, receive } = &host.terms;
        let bounds = self.bounds.within(if receive.includes(&self.bounds) { receive } else { send });
        Digest::of(&host.store, host.tenant, &bounds, self.now).await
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

    async fn answer(self, host: &Host) -> Result<Listing> {
        few("buckets", &self.buckets)?;
        digest::list(
            &mut host.read().await?,
            &self.buckets,
            self.after,
            &self.bounds.within(&host.terms.send),
        )
        .await
    }
}
