//! The input to indexing: a memory with its vectors and links.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Space};
use ai_memory_store::db::{Conn, IDS_PER_QUERY};
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::vectors;

pub struct Indexable {
    pub memory: Memory,
    pub vectors: Vec<(Space, Vec<u8>)>,
    /// The memory's incoming and outgoing links, oldest first.
    pub links: Vec<Link>,
}

impl Indexable {
    pub fn from_memory(memory: Memory) -> Self {
        Self { memory, vectors: Vec::new(), links: Vec::new() }
    }

    /// Loads the vectors and links of the given memories.
    pub async fn load_all(conn: &mut Conn, memories: Vec<Memory>) -> Result<Vec<Self>> {
        let ids: Vec<String> = memories.iter().map(|memory| memory.id.clone()).collect();
        let positions: HashMap<&String, usize> = ids.iter().zip(0..).collect();
        let mut rows: Vec<Self> = memories.into_iter().map(Self::from_memory).collect();
        for ids in ids.chunks(IDS_PER_QUERY) {
            for (id, space, passages) in vectors::load(conn, ids).await? {
                rows[positions[&id]].vectors.push((space, passages));
            }
            for (id, link) in links::incident_to(conn, ids).await? {
                rows[positions[&id]].links.push(link);
            }
        }
        Ok(rows)
    }
}
