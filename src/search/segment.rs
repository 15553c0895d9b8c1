//! An immutable inverted index over some memories. It has one shape in memory and on disk.

use std::collections::HashMap;

use borsh::{BorshDeserialize, BorshSerialize};

use super::analyser;
use crate::access::Audience;
use crate::model::{Kind, Memory, Tier, Time};

/// Keeps the cost of rewriting one segment, as every delete must, within about a second.
pub const MAX_DOCS: usize = 1 << 17;

/// Names an exact value among the terms. No word can start with a control character.
pub enum Label<'a> {
    Tag(&'a str),
    Agent(&'a str),
}

impl Label<'_> {
    pub fn term(&self) -> String {
        match self {
            Self::Tag(tag) => format!("\u{1}{tag}"),
            Self::Agent(agent) => format!("\u{2}{agent}"),
        }
    }
}

/// A document's number and a term's count in it, in 24 and 8 bits.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Posting(u32);

impl Posting {
    fn new(doc: usize, count: u8) -> Self {
        Self((doc as u32) << 8 | u32::from(count))
    }

    pub fn doc(self) -> usize {
        (self.0 >> 8) as usize
    }

    pub fn count(self) -> u8 {
        self.0 as u8
    }
}

/// Memories that every reader either sees or does not. A query judges each shelf once, not each row.
#[derive(Clone, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Shelf {
    pub audience: Audience,
    pub is_archived: bool,
}

/// What the scorer reads for every posting. It is apart from [`Traits`] to stay in the CPU's cache.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Doc {
    pub shelf: u32,
    pub length: u32,
}

/// What filters and the final score need to know of a memory.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Traits {
    pub created_at: Time,
    pub updated_at: Time,
    pub expires_at: Time,
    pub confidence: f64,
    pub accesses: u8,
    pub priority: u8,
    pub tier: Tier,
    pub kind: Kind,
    pub has_citations: bool,
}

/// Many strings in one allocation.
#[derive(Default, BorshSerialize, BorshDeserialize)]
struct Strings {
    text: String,
    ends: Vec<u32>,
}

impl Strings {
    fn push(&mut self, string: &str) {
        self.text.push_str(string);
        self.ends.push(self.text.len() as u32);
    }

    fn get(&self, index: usize) -> &str {
        &self.text[span(&self.ends, index)]
    }

    /// The strings must be sorted.
    fn position(&self, wanted: &str) -> Option<usize> {
        let (mut low, mut high) = (0, self.ends.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.get(middle).cmp(wanted) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return Some(middle),
            }
        }
        None
    }

    fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.ends)
    }
}

fn span(ends: &[u32], index: usize) -> std::ops::Range<usize> {
    index.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[index] as usize
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Segment {
    pub shelves: Vec<Shelf>,
    pub docs: Vec<Doc>,
    pub traits: Vec<Traits>,
    ids: Strings,
    docs_by_id: Vec<u32>,
    source_uris: Strings,
    terms: Strings,
    posting_ends: Vec<u32>,
    postings: Vec<Posting>,
}

impl Segment {
    pub fn of(memories: &[Memory]) -> Self {
        let mut builder = Builder::default();
        memories.iter().for_each(|memory| builder.add(memory));
        builder.finish()
    }

    /// One segment with the documents of `parts` for which `is_live` holds, and no trace of the rest.
    pub fn merged<'a>(parts: impl IntoIterator<Item = (&'a Self, impl Fn(usize) -> bool)>) -> Self {
        let mut builder = Builder::default();
        for (part, is_live) in parts {
            builder.copy(part, is_live);
        }
        builder.finish()
    }

    pub fn id(&self, doc: usize) -> &str {
        self.ids.get(doc)
    }

    pub fn doc_with_id(&self, id: &str) -> Option<usize> {
        let found = self.docs_by_id.binary_search_by(|doc| self.id(*doc as usize).cmp(id)).ok()?;
        Some(self.docs_by_id[found] as usize)
    }

    /// Empty if the memory has none.
    pub fn source_uri(&self, doc: usize) -> &str {
        self.source_uris.get(doc)
    }

    /// In the order of their documents.
    pub fn postings(&self, term: &str) -> &[Posting] {
        self.terms.position(term).map_or(&[], |index| &self.postings[span(&self.posting_ends, index)])
    }

    pub fn bytes(&self) -> usize {
        let per_doc = size_of::<Doc>() + size_of::<Traits>() + size_of::<u32>();
        let strings = self.ids.bytes() + self.source_uris.bytes() + self.terms.bytes();
        self.docs.len() * per_doc + strings + size_of_val(&*self.postings) + size_of_val(&*self.posting_ends)
    }
}

pub fn has_doc(postings: &[Posting], doc: usize) -> bool {
    postings.binary_search_by_key(&doc, |posting| posting.doc()).is_ok()
}

#[derive(Default)]
struct Builder {
    segment: Segment,
    shelf_numbers: HashMap<Shelf, u32>,
    postings: HashMap<String, Vec<Posting>>,
}

impl Builder {
    fn add(&mut self, memory: &Memory) {
        let (fields, doc) = (memory.fields(), self.segment.docs.len());
        let mut length = 0;
        for text in [&fields.title, &fields.content].into_iter().chain(&fields.tags) {
            for word in analyser::words(text) {
                length += word.parts.iter().filter(|part| !part.is_stop_word).count() as u32;
                word.terms().for_each(|term| self.count(&term.text, doc));
            }
        }
        for label in fields.tags.iter().map(|tag| Label::Tag(tag)).chain([Label::Agent(fields.agent_id())]) {
            self.count(&label.term(), doc);
        }
        let shelf = self.shelf_number(&Shelf {
            audience: Audience::of(memory),
            is_archived: memory.state.archived.is_some(),
        });
        let traits = Traits {
            created_at: fields.created_at.instant,
            updated_at: memory.updated_at,
            expires_at: fields.expires_at.unwrap_or(Time::from_micros(i64::MAX)),
            confidence: fields.confidence,
            accesses: memory.usage.access_count.try_into().unwrap_or(u8::MAX),
            priority: fields.priority,
            tier: fields.tier,
            kind: fields.memory_kind,
            has_citations: !fields.citations.is_empty(),
        };
        self.push(
            &memory.id,
            Doc { shelf, length },
            traits,
            fields.source_uri.as_deref().unwrap_or_default(),
        );
    }

    fn count(&mut self, term: &str, doc: usize) {
        let Some(postings) = self.postings.get_mut(term) else {
            self.postings.insert(term.to_owned(), vec![Posting::new(doc, 1)]);
            return;
        };
        match postings.last_mut() {
            Some(last) if last.doc() == doc => *last = Posting::new(doc, last.count().saturating_add(1)),
            _ => postings.push(Posting::new(doc, 1)),
        }
    }

    fn copy(&mut self, from: &Segment, is_live: impl Fn(usize) -> bool) {
        let mut new_shelves = vec![None; from.shelves.len()];
        let mut new_docs = vec![None; from.docs.len()];
        for doc in (0..from.docs.len()).filter(|doc| is_live(*doc)) {
            let Doc { shelf, length } = from.docs[doc];
            let shelf = *new_shelves[shelf as usize]
                .get_or_insert_with(|| self.shelf_number(&from.shelves[shelf as usize]));
            new_docs[doc] = Some(self.segment.docs.len());
            self.push(from.id(doc), Doc { shelf, length }, from.traits[doc], from.source_uri(doc));
        }
        for index in 0..from.posting_ends.len() {
            let old = from.postings[span(&from.posting_ends, index)].iter();
            let mut kept = old
                .filter_map(|posting| Some(Posting::new(new_docs[posting.doc()]?, posting.count())))
                .peekable();
            if kept.peek().is_some() {
                self.postings.entry(from.terms.get(index).to_owned()).or_default().extend(kept);
            }
        }
    }

    fn shelf_number(&mut self, shelf: &Shelf) -> u32 {
        self.shelf_numbers.get(shelf).copied().unwrap_or_else(|| {
            let number = self.segment.shelves.len() as u32;
            self.segment.shelves.push(shelf.clone());
            self.shelf_numbers.insert(shelf.clone(), number);
            number
        })
    }

    fn push(&mut self, id: &str, doc: Doc, traits: Traits, source_uri: &str) {
        self.segment.ids.push(id);
        self.segment.docs.push(doc);
        self.segment.traits.push(traits);
        self.segment.source_uris.push(source_uri);
    }

    fn finish(self) -> Segment {
        let mut segment = self.segment;
        let mut terms: Vec<(String, Vec<Posting>)> = self.postings.into_iter().collect();
        terms.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        segment.postings.reserve_exact(terms.iter().map(|(_, postings)| postings.len()).sum());
        for (term, postings) in terms {
            segment.terms.push(&term);
            segment.postings.extend(postings);
            segment.posting_ends.push(segment.postings.len() as u32);
        }
        let mut docs_by_id: Vec<u32> = (0..segment.docs.len() as u32).collect();
        docs_by_id.sort_unstable_by_key(|doc| segment.id(*doc as usize));
        Segment { docs_by_id, ..segment }
    }
}
