//! A segment: an immutable inverted index over some memories. The same struct is used in memory and
//! serialized to disk.

use std::collections::BTreeMap;

use ai_memory_core::model::{
    Audience, Fields, Kind, LOG_FAMILY_PREFIX, Memory, PageKind, Space, Tier, Time, is_session_namespace,
    metadata,
};
use borsh::{BorshDeserialize, BorshSerialize};

use super::lists::{Lists, Strings, read_long};
use super::vector_column::VectorColumn;
use crate::text::answer_types::AnswerTypes;
use crate::text::dates;
use crate::text::language::Language;
use crate::text::names::NameKey;

/// The limits on a segment's size. They keep the rewrite of a segment, which every delete requires, to about
/// a second.
pub const MAX_DOCS: usize = 1 << 17;
pub const MAX_BYTES: usize = 128 << 20;
const SESSION_MARK: char = '\u{3}';
const ENTITY_MARK: char = '\u{4}';

/// An exact value, such as a tag, that is indexed as a term. Its term starts with a control character, so it
/// cannot collide with a word.
pub enum KeywordTerm<'a> {
    Tag(&'a str),
    Agent(&'a str),
    Session {
        namespace: &'a str,
        id: &'a str,
    },
    Entity(&'a str),
    /// A name of what the memory is about.
    Subject(NameKey),
}

impl KeywordTerm<'_> {
    pub fn term(&self) -> String {
        match self {
            Self::Tag(tag) => format!("\u{1}{tag}"),
            Self::Agent(agent) => format!("\u{2}{agent}"),
            Self::Session { namespace, id } => format!("{SESSION_MARK}{namespace}{SESSION_MARK}{id}"),
            Self::Entity(id) => format!("{ENTITY_MARK}{id}"),
            Self::Subject(key) => format!("\u{5}{key:x}"),
        }
    }

    /// Whether a term's postings are sorted by time, as those of sessions and entities are. All other
    /// postings are sorted by document number.
    pub fn is_sorted_by_time(term: &str) -> bool {
        term.starts_with([SESSION_MARK, ENTITY_MARK])
    }
}

/// One document's entry for a term, packed into 32 bits: the document number (24), whether the term is in the
/// title (1), and the term frequency (7).
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Posting(u32);

impl Posting {
    const IN_TITLE: u32 = 1 << 7;
    const MAX_COUNT: u32 = Self::IN_TITLE - 1;

    pub fn new(doc: usize, is_in_title: bool) -> Self {
        Self(if is_in_title { Self::IN_TITLE | 1 } else { 1 }).with_doc(doc)
    }

    pub fn increment(&mut self) {
        self.0 += u32::from(u32::from(self.count()) < Self::MAX_COUNT);
    }

    /// Combines two postings of one document, for terms that count as the same word.
    pub fn or(self, other: Self) -> Self {
        let count = u32::from(self.count().max(other.count()));
        Self(((self.0 | other.0) & !Self::MAX_COUNT) | count)
    }

    pub fn with_doc(self, doc: usize) -> Self {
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

/// A group of memories with the same audience and archival state, so that a reader sees all or none of them.
/// A query checks access once per group and not per document.
#[derive(Clone, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub struct VisibilityGroup {
    pub audience: Audience,
    pub is_archived: bool,
}

impl VisibilityGroup {
    pub fn of(memory: &Memory) -> Self {
        Self { audience: Audience::from_memory(memory), is_archived: memory.state.archived.is_some() }
    }
}

/// The per-document data that the scorer reads for every posting. It is kept apart from [`DocValues`] so that
/// it stays in the CPU cache.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct Doc {
    pub group: u32,
    /// The number of words outside the title, not counting stop words.
    pub length: u16,
    pub title_length: u16,
}

/// The per-document fields that filters and the final score use.
#[derive(Clone, Copy, BorshSerialize, BorshDeserialize)]
pub struct DocValues {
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
    pub role: DocRole,
    /// The factor by which a recall multiplies the memory's relevance, in hundredths.
    pub authority: u8,
    pub has_citations: bool,
    /// The date mentioned at the start of the memory's title or content.
    pub named_day: Option<dates::Day>,
    pub ends_with_question: bool,
    pub gives: AnswerTypes,
    pub title_hash: Option<std::num::NonZeroU32>,
    /// A turn's position in its conversation, or 0 for any other memory.
    pub position: u32,
    /// The key of a turn's speaker, or 0.
    pub speaker: u32,
    /// How much a turn speaks of its speaker, in hundredths.
    pub self_reference: u8,
    /// A hash that is the same for memories that say the same thing in the same words.
    pub text_hash: u64,
    pub label_hash: u32,
    pub language: Option<Language>,
    pub is_stale_or_wrong: bool,
    /// The place of the document's metadata in [`Segment::metadata`].
    pub metadata: u32,
}

/// Whether a document is an ordinary memory or one of the records in a session namespace.
#[derive(Clone, Copy, PartialEq, BorshSerialize, BorshDeserialize)]
pub enum DocRole {
    Regular,
    /// A log entry of what was said or done in a session.
    SessionLog,
    /// Any other record in a session namespace.
    SessionRecord,
}

impl DocRole {
    pub fn of(fields: &Fields) -> Self {
        match metadata::FAMILY.text(&fields.metadata) {
            _ if !is_session_namespace(&fields.namespace) => Self::Regular,
            Some(family) if family.starts_with(LOG_FAMILY_PREFIX) => Self::SessionLog,
            _ => Self::SessionRecord,
        }
    }
}

impl DocValues {
    /// Returns a key that sorts documents by time. Signed writes and imported turns may share a creation
    /// time, so the position and then the stamp of the last change, which is unique, break ties.
    pub fn time_order_key(&self) -> (Time, u32, Time) {
        (self.created_at, self.position, self.updated_at)
    }
}

/// A link as seen from one of its two memories.
#[derive(Clone, BorshSerialize, BorshDeserialize)]
pub struct Edge {
    pub other_id: String,
    pub other_supersedes: bool,
    /// When the link was created.
    pub created_at: Time,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Segment {
    pub groups: Vec<VisibilityGroup>,
    #[borsh(deserialize_with = "read_long")]
    pub docs: Vec<Doc>,
    #[borsh(deserialize_with = "read_long")]
    pub doc_values: Vec<DocValues>,
    pub ids: Strings,
    pub docs_by_id: Vec<u32>,
    pub source_uris: Strings,
    /// The distinct metadata of the documents, as JSON.
    pub metadata: Strings,
    pub terms: Strings,
    pub postings: Lists<Posting>,
    /// Each document's session, as a keyword term, or an empty string if it has none. `entities` is the same
    /// for entities.
    pub sessions: Strings,
    pub entities: Strings,
    pub edges: Lists<Edge>,
    /// The names that each document mentions.
    pub names: Lists<NameKey>,
    pub columns: BTreeMap<Space, VectorColumn>,
    /// The highest authority of any document. With `days`, it lets a query bound a document's score without
    /// reading its doc values.
    pub max_authority: u8,
    /// The days on which the segment's memories were created, or that their texts mention.
    pub days: Vec<dates::Day>,
    pub languages: Vec<Language>,
    pub has_turns: bool,
}

impl Segment {
    pub fn id(&self, doc: usize) -> &str {
        self.ids.get(doc)
    }

    pub fn doc_with_id(&self, id: &str) -> Option<usize> {
        let found = self.docs_by_id.binary_search_by(|doc| self.id(*doc as usize).cmp(id)).ok()?;
        Some(self.docs_by_id[found] as usize)
    }

    /// Returns a document's source URI, or an empty string if it has none.
    pub fn source_uri(&self, doc: usize) -> &str {
        self.source_uris.get(doc)
    }

    pub fn postings(&self, term: &str) -> &[Posting] {
        self.terms.position(term).map_or(&[], |index| self.postings.get(index))
    }

    pub fn terms_with_prefix<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.terms.with_prefix(start)
    }

    /// Returns a function that gives a document's vectors in `space`. They are empty until the document has
    /// been embedded.
    pub fn vectors<'a>(&'a self, space: Space) -> impl Fn(usize) -> &'a [u8] {
        let column = self.columns.get(&space);
        move |doc| column.map_or(&[], |column| column.vectors(doc))
    }

    /// Returns the documents that still need vectors in `space`.
    pub fn unembedded(&self, space: Space) -> Vec<usize> {
        match self.columns.get(&space) {
            Some(column) => column.unembedded.iter().map(|doc| *doc as usize).collect(),
            None => {
                (0..self.docs.len()).filter(|doc| self.doc_values[*doc].role == DocRole::Regular).collect()
            }
        }
    }

    pub fn bytes(&self) -> usize {
        let per_doc = size_of::<Doc>() + size_of::<DocValues>() + size_of::<u32>();
        let strings =
            [&self.ids, &self.source_uris, &self.metadata, &self.terms, &self.sessions, &self.entities]
                .map(Strings::bytes);
        let lists = self.columns.values().map(VectorColumn::bytes).chain([
            self.postings.bytes(),
            self.edges.bytes(),
            self.names.bytes(),
        ]);
        self.docs.len() * per_doc + lists.chain(strings).sum::<usize>()
    }
}

pub fn find_posting(postings: &[Posting], doc: usize) -> Option<Posting> {
    postings.binary_search_by_key(&doc, |posting| posting.doc()).ok().map(|index| postings[index])
}

pub fn has_doc(postings: &[Posting], doc: usize) -> bool {
    find_posting(postings, doc).is_some()
}
