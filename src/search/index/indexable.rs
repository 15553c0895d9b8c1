//! A memory with everything that the index keeps of it.

use std::collections::HashMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Memory, Space};
use ai_memory_store::db::{Conn, IDS_PER_QUERY};
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::vectors;

pub struct Indexable {
    pub memory: Memory,
    pub vectors: Vec<(Space, Vec<u8>)>,
    /// In both directions, oldest first.
    pub links: Vec<Link>,
}

impl Indexable {
    pub fn bare(memory: Memory) -> Self {
        Self { memory, vectors: Vec::new(), links: Vec::new() }
    }

    pub async fn complete(conn: &mut Conn, memories: Vec<Memory>) -> Result<Vec<Self>> {
        let ids: Vec<String> = memories.iter().map(|memory| memory.id.clone()).collect();
        let places: HashMap<&String, usize> = ids.iter().zip(0..).collect();
        let mut rows: Vec<Self> = memories.into_iter().map(Self::bare).collect();
        for ids in ids.chunks(IDS_PER_QUERY) {
            for (id, space, passages) in vectors::load(conn, ids).await? {
                rows[places[&id]].vectors.push((space, passages));
            }
            for (id, link) in links::touching(conn, ids).await? {
                rows[places[&id]].links.push(link);
            }
        }
        Ok(rows)
    }
}
