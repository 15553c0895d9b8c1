//! An immutable inverted index over some memories. It has one shape in memory and on disk.

use std::collections::BTreeMap;

use ai_memory_core::model::{
    Audience, Fields, Kind, LOG_FAMILIES, Memory, PageKind, Space, Tier, Time, is_backstage,
};
use borsh::{BorshDeserialize, BorshSerialize};

use super::column::Column;
use super::lists::{Lists, Strings, read_long};
use crate::text::dates;

/// These keep the cost of rewriting one segment, as every delete must, within about a second.
pub const MAX_DOCS: usize = 1 << 17;
pub const MAX_BYTES: usize = 128 << 20;
const SESSION_MARK: char = '\u{3}';
const ENTITY_MARK: char = '\u{4}';

/// Names an exact value among the terms. No word can start with a control character.
pub enum Label<'a> {
    Tag(&'a str),
    Agent(&'a str),
    Session { namespace: &'a str, id: &'a str },
    Entity(&'a str),
}

impl Label<'_> {
    pub fn term(&self) -> String {
        match self {
            Self::Tag(tag) => format!("\u{1}{tag}"),
            Self::Agent(agent) => format!("\u{2}{agent}"),
            Self::Session { namespace, id } => format!("{SESSION_MARK}{namespace}{SESSION_MARK}{id}"),
            Self::Entity(id) => format!("{ENTITY_MARK}{id}"),
        }
    }

    /// The postings of any other term are in the order of their documents.
    pub fn is_in_order_of_time(term: &str) -> bool {
        term.starts_with([SESSION_MARK, ENTITY_MARK])
    }
}

/// A document's number, whether a term is in its title, and the term's count: 24, 1 and 7 bits.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Posting(u32);

impl Posting {
    const IN_TITLE: u32 = 1 << 7;
    const MAX_COUNT: u32 = Self::IN_TITLE - 1;

    pub fn new(doc: usize, is_in_title: bool) -> Self {
        Self(if is_in_title { Self::IN_TITLE | 1 } else { 1 }).moved_to(doc)
    }

    pub fn count_again(&mut self) {
        self.0 += u32::from(u32::from(self.count()) < Self::MAX_COUNT);
    }

    pub fn moved_to(self, doc: usize) -> Self {
        Self((doc as u32) << 8 | (self.0 & 0xFF))
    }

    pub fn doc(self) -> usize {
        (self.0 >> 8) as usize
    }

    pub fn count(self) -> u8 {
        (self.0 & Self::MAX_COUNT) as u8
    }

    pub fn is_in_title(self) -> bool {
        self.0 & Self::IN_TITLE != 0
    }
}

/// Memories that every reader either sees or does not. A query judges each shelf once, not each row.
#[derive(Clone, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct Shelf {
    pub audience: Audience,
    pub is_archived: bool,
}

impl Shelf {
    pub fn of(memory: &Memory) -> Self {
        Self { audience: Audience::of(memory), is_archived: memory.state.archived.is_some() }
    }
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
    pub stated_at: Time,
    pub updated_at: Time,
    pub expires_at: Time,
    pub confidence: f64,
    pub accesses: u8,
    pub priority: u8,
    pub tier: Tier,
    pub kind: Kind,
    pub page_kind: PageKind,
    pub stage: Stage,
    /// In hundredths.
    pub authority: u8,
    pub has_citations: bool,
    /// The day that its title or opening names.
    pub named_day: Option<dates::Day>,
    pub ends_with_question: bool,
    /// How many distinct terms its title has, stop words aside.
    pub title_terms: u8,
    pub title_hash: Option<std::num::NonZeroU32>,
    /// For a turn, its place in its conversation, or else 0.
    pub position: u32,
}

#[derive(Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum Stage {
    Front,
    /// What was said or done in a session.
    Log,
    /// Any other record of one.
    Back,
}

impl Stage {
    pub fn of(fields: &Fields) -> Self {
        match fields.metadata_text("family") {
            _ if !is_backstage(&fields.namespace) => Self::Front,
            Some(family) if family.starts_with(LOG_FAMILIES) => Self::Log,
            _ => Self::Back,
        }
    }
}

impl Traits {
    /// Signed writes and imported turns may share a second. No two changes share a stamp.
    pub fn moment(&self) -> (Time, u32, Time) {
        (self.created_at, self.position, self.updated_at)
    }
}

/// One end of a link.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct Tie {
    pub other_id: String,
    pub other_supersedes: bool,
    /// When it was made.
    pub since: Time,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Segment {
    pub shelves: Vec<Shelf>,
    #[borsh(deserialize_with = "read_long")]
    pub docs: Vec<Doc>,
    #[borsh(deserialize_with = "read_long")]
    pub traits: Vec<Traits>,
    pub ids: Strings,
    pub docs_by_id: Vec<u32>,
    pub source_uris: Strings,
    pub terms: Strings,
    pub postings: Lists<Posting>,
    /// Each document's session and entity as terms, or else empty.
    pub sessions: Strings,
    pub entities: Strings,
    pub ties: Lists<Tie>,
    pub columns: BTreeMap<Space, Column>,
    /// With these two, a query knows the most that a document can score without reading its traits.
    pub most_authority: u8,
    /// Those on which its memories were made, or that they name.
    pub days: Vec<dates::Day>,
}

impl Segment {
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

    pub fn postings(&self, term: &str) -> &[Posting] {
        self.terms.position(term).map_or(&[], |index| self.postings.get(index))
    }

    pub fn terms_starting<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.terms.starting(start)
    }

    /// Each document's vectors, which are empty until it has been embedded.
    pub fn vectors<'a>(&'a self, space: Space) -> impl Fn(usize) -> &'a [u8] {
        let column = self.columns.get(&space);
        move |doc| column.map_or(&[], |column| column.vectors(doc))
    }

    /// The documents that wait to be embedded.
    pub fn unembedded(&self, space: Space) -> Vec<usize> {
        match self.columns.get(&space) {
            Some(column) => column.due.iter().map(|doc| *doc as usize).collect(),
            None => (0..self.docs.len()).filter(|doc| self.traits[*doc].stage == Stage::Front).collect(),
        }
    }

    pub fn bytes(&self) -> usize {
        let per_doc = size_of::<Doc>() + size_of::<Traits>() + size_of::<u32>();
        let strings =
            [&self.ids, &self.source_uris, &self.terms, &self.sessions, &self.entities].map(Strings::bytes);
        let lists =
            self.columns.values().map(Column::bytes).chain([self.postings.bytes(), self.ties.bytes()]);
        self.docs.len() * per_doc + lists.chain(strings).sum::<usize>()
    }
}

pub fn posting_of(postings: &[Posting], doc: usize) -> Option<Posting> {
    postings.binary_search_by_key(&doc, |posting| posting.doc()).ok().map(|index| postings[index])
}

pub fn has_doc(postings: &[Posting], doc: usize) -> bool {
    posting_of(postings, doc).is_some()
}
