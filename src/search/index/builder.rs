//! Builds a segment from memories, or by merging the live documents of other segments.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ai_memory_core::model::{Page, Relation, Space, Time, Turn, truncate_bytes};

use super::lists::Lists;
use super::segment::{Doc, DocRole, DocValues, Edge, KeywordTerm, Posting, Segment, VisibilityGroup};
use super::vector_column::VectorColumn;
use crate::Indexable;
use crate::text::answer_types::AnswerTypes;
use crate::text::language::{self, Language};
use crate::text::{analyser, dates, names, voice};

impl Segment {
    pub fn build(memories: &[Indexable]) -> Self {
        let mut builder = Builder::default();
        for memory in memories.iter() {
            builder.add(memory);
        }
        builder.finish()
    }

    /// Merges `parts` into one segment. Only documents for which `is_live` holds are copied, and nothing of
    /// the others remains.
    pub fn merged<'a>(parts: impl IntoIterator<Item = (&'a Self, impl Fn(usize) -> bool)>) -> Self {
        let mut builder = Builder::default();
        for (part, is_live) in parts {
            builder.copy(part, is_live);
        }
        builder.finish()
    }
}

/// The terms and postings of a segment under construction. Terms are numbered in the order in which they are
/// first seen.
#[derive(Default)]
struct TermDictionary {
    numbers: HashMap<String, usize>,
    postings: Vec<Vec<Posting>>,
}

impl TermDictionary {
    fn intern(&mut self, term: &str) -> usize {
        self.numbers.get(term).copied().unwrap_or_else(|| {
            self.numbers.insert(term.to_owned(), self.postings.len());
            self.postings.push(Vec::new());
            self.postings.len() - 1
        })
    }

    /// Counts one occurrence of a term in a document. The title is indexed first, so the first occurrence
    /// decides the posting's title flag.
    fn add_occurrence(&mut self, term: usize, doc: usize, is_in_title: bool) {
        match self.postings[term].last_mut() {
            Some(last) if last.doc() == doc => last.increment(),
            _ => self.postings[term].push(Posting::new(doc, is_in_title)),
        }
    }
}

/// The analysed form of one whitespace-separated piece of text: its term numbers, and its contribution to the
/// document's length.
struct Token {
    terms: Vec<usize>,
    length: u16,
}

impl Token {
    fn analyse(text: &str, language: Option<Language>, terms: &mut TermDictionary) -> Self {
        let words = analyser::tokenize(text);
        let mut numbers: Vec<usize> =
            words.iter().flat_map(|word| word.terms()).map(|term| terms.intern(&term.text)).collect();
        // A word keeps its plain term beside its stem, so a wrong guess at the language loses no match.
        let stems = language::words(text).filter_map(|word| language?.stem_term(&language::lowercase(word)));
        numbers.extend(stems.map(|stem| terms.intern(&stem)));
        let length = words.iter().flat_map(|word| &word.parts).filter(|part| !part.is_stop_word).count();
        Self { terms: numbers, length: length.try_into().unwrap_or(u16::MAX) }
    }

    /// Adds the token's terms to a document's postings, and returns how much the token adds to the document's
    /// length.
    fn add_to_doc(&self, terms: &mut TermDictionary, doc: usize, is_in_title: bool) -> u16 {
        for term in self.terms.iter() {
            terms.add_occurrence(*term, doc, is_in_title);
        }
        self.length
    }
}

#[derive(Default)]
struct Builder<'a> {
    segment: Segment,
    group_numbers: HashMap<VisibilityGroup, u32>,
    metadata_numbers: HashMap<String, u32>,
    terms: TermDictionary,
    /// A cache of analysed tokens, since most words repeat and stemming is slow.
    tokens: HashMap<(&'a str, Option<Language>), Token>,
    vectors: BTreeMap<Space, Lists<u8>>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, Indexable { memory, vectors, links }: &'a Indexable) {
        let fields = memory.fields();
        let doc = self.segment.docs.len();
        let page = Page::from_fields(fields);
        let language =
            Language::detect(&format!("{}\n{}", truncate_bytes(&fields.content, 300), fields.title));
        let title_length = self.add_words(&fields.title, language, doc, true);
        let mut length = self.add_words(&fields.content, language, doc, false);
        for tag in &fields.tags {
            length = length.saturating_add(self.add_words(tag, language, doc, false));
        }
        for entity in &page.entities {
            let token = Token::analyse(entity, None, &mut self.terms);
            length = length.saturating_add(token.add_to_doc(&mut self.terms, doc, false));
        }
        let namespace = fields.namespace.as_str();
        let turn = Turn::from_fields(fields);
        let session =
            turn.as_ref().map(|turn| KeywordTerm::Session { namespace, id: &turn.conversation }.term());
        let entity = fields.entity_id.as_deref().map(|id| KeywordTerm::Entity(id).term());
        // A turn's title is only a label, and its first word is rarely what it is about.
        let subjects =
            if turn.is_some() { Vec::new() } else { names::subjects(&fields.title, &fields.content) };
        let labels = fields
            .tags
            .iter()
            .map(|tag| KeywordTerm::Tag(tag))
            .chain(subjects.iter().map(|key| KeywordTerm::Subject(*key)))
            .chain([KeywordTerm::Agent(fields.agent_id())]);
        for term in labels.map(|label| label.term()).chain(session.clone()).chain(entity.clone()) {
            let term = self.terms.intern(&term);
            self.terms.add_occurrence(term, doc, false);
        }
        let group = self.group_number(&VisibilityGroup::of(memory));
        // A session's records are many, and their metadata is not a caller's.
        let metadata = if DocRole::of(fields) == DocRole::Regular {
            serde_json::to_string(&fields.shown_metadata()).ok()
        } else {
            None
        };
        let doc_values = DocValues {
            metadata: self.metadata_number(metadata.as_deref().unwrap_or("{}")),
            created_at: fields.created_at.instant,
            stated_at: fields.stated_at(),
            updated_at: memory.updated_at,
            expires_at: fields.expires_at.unwrap_or(Time::from_micros(i64::MAX)),
            confidence: fields.confidence,
            accesses: memory.usage.access_count.try_into().unwrap_or(u8::MAX),
            priority: fields.priority,
            tier: fields.tier,
            kind: fields.memory_kind,
            page_kind: page.kind(fields),
            role: DocRole::of(fields),
            authority: (100.0 * page.authority(fields)).round() as u8,
            has_citations: !fields.citations.is_empty(),
            named_day: dates::find_leading_date(&fields.title)
                .or_else(|| dates::find_leading_date(&fields.content)),
            title_hash: crate::ranking::same_title::title_hash(fields),
            speaker: turn.as_ref().map_or(0, |_| voice::speaker_of(fields)),
            self_reference: turn
                .as_ref()
                .map_or(0, |_| (100.0 * voice::self_reference(&fields.content)) as u8),
            text_hash: crate::ranking::repeats::text_hash(fields),
            label_hash: crate::ranking::repeats::label_hash(fields),
            language,
            gives: AnswerTypes::given_by(&fields.content),
            is_stale_or_wrong: page.is_stale_or_wrong(),
            position: turn.as_ref().and_then(|turn| turn.position).unwrap_or(0),
            ends_with_question: fields.content.trim_end().ends_with(['?', '？']),
        };
        let mut mentioned = names::mentioned_names(&fields.content);
        // `Priya maintains Inkwell` refers to Priya too, although any first word has a capital.
        mentioned.extend(
            names::leading_name(&fields.content).filter(|name| turn.is_none() && !mentioned.contains(name)),
        );
        self.segment.names.put(doc, &mentioned);
        let names = [Some(&memory.id), fields.source_uri.as_ref(), session.as_ref(), entity.as_ref()];
        self.push(
            Doc { group, length, title_length },
            doc_values,
            names.map(|name| name.map_or("", String::as_str)),
        );

        let edges = links.iter().map(|link| {
            let is_target = link.target_id == memory.id;
            Edge {
                other_id: if is_target { link.source_id.clone() } else { link.target_id.clone() },
                other_supersedes: is_target && link.relation == Relation::Supersedes,
                created_at: link.created_at,
                valid_from: link.explicit_start(),
                valid_until: link.valid_until,
            }
        });
        self.segment.edges.put(doc, &edges.collect::<Vec<_>>());
        for (space, vectors) in vectors.iter() {
            self.put_vectors(*space, doc, vectors);
        }
    }

    /// Indexes the words of one field, and returns the field's length.
    fn add_words(&mut self, field: &'a str, language: Option<Language>, doc: usize, is_title: bool) -> u16 {
        field.split_ascii_whitespace().fold(0, |length, text| {
            let analyse = || Token::analyse(text, language, &mut self.terms);
            let token = self.tokens.entry((text, language)).or_insert_with(analyse);
            length.saturating_add(token.add_to_doc(&mut self.terms, doc, is_title))
        })
    }

    fn put_vectors(&mut self, space: Space, doc: usize, vectors: &[u8]) {
        if !vectors.is_empty() {
            self.vectors.entry(space).or_default().put(doc, vectors);
        }
    }

    fn copy(&mut self, from: &Segment, is_live: impl Fn(usize) -> bool) {
        let mut new_groups = vec![None; from.groups.len()];
        let mut new_metadata = vec![None; from.metadata.count()];
        let mut new_docs = vec![None; from.docs.len()];
        for doc in (0..from.docs.len()).filter(|doc| is_live(*doc)) {
            let Doc { group, .. } = from.docs[doc];
            let group = *new_groups[group as usize]
                .get_or_insert_with(|| self.group_number(&from.groups[group as usize]));
            let new_doc = self.segment.docs.len();
            new_docs[doc] = Some(new_doc);
            let names =
                [&from.ids, &from.source_uris, &from.sessions, &from.entities].map(|names| names.get(doc));
            let doc_values = from.doc_values[doc];
            let metadata = *new_metadata[doc_values.metadata as usize]
                .get_or_insert_with(|| self.metadata_number(from.metadata.get(doc_values.metadata as usize)));
            self.push(Doc { group, ..from.docs[doc] }, DocValues { metadata, ..doc_values }, names);
            self.segment.names.put(new_doc, from.names.get(doc));
            self.segment.edges.put(new_doc, from.edges.get(doc));
            for (space, column) in &from.columns {
                self.put_vectors(*space, new_doc, column.vectors(doc));
            }
        }
        for index in 0..from.terms.count() {
            let old = from.postings.get(index).iter();
            let mut kept =
                old.filter_map(|posting| Some(posting.with_doc(new_docs[posting.doc()]?))).peekable();
            if kept.peek().is_some() {
                let term = self.terms.intern(from.terms.get(index));
                self.terms.postings[term].extend(kept);
            }
        }
    }

    fn group_number(&mut self, group: &VisibilityGroup) -> u32 {
        self.group_numbers.get(group).copied().unwrap_or_else(|| {
            let number = self.segment.groups.len() as u32;
            self.segment.groups.push(group.clone());
            self.group_numbers.insert(group.clone(), number);
            number
        })
    }

    fn metadata_number(&mut self, json: &str) -> u32 {
        self.metadata_numbers.get(json).copied().unwrap_or_else(|| {
            let number = self.segment.metadata.count() as u32;
            self.segment.metadata.push(json);
            self.metadata_numbers.insert(json.to_owned(), number);
            number
        })
    }

    fn push(&mut self, doc: Doc, doc_values: DocValues, [id, source_uri, session, entity]: [&str; 4]) {
        self.segment.ids.push(id);
        self.segment.docs.push(doc);
        self.segment.doc_values.push(doc_values);
        self.segment.source_uris.push(source_uri);
        self.segment.sessions.push(session);
        self.segment.entities.push(entity);
    }

    fn finish(self) -> Segment {
        let Self { mut segment, terms: TermDictionary { numbers, mut postings }, vectors, .. } = self;
        let mut terms = Vec::from_iter(numbers);
        terms.sort_unstable();
        segment.postings.reserve(postings.iter().map(Vec::len).sum());
        for (index, (term, number)) in terms.into_iter().enumerate() {
            let mut postings = std::mem::take(&mut postings[number]);
            if KeywordTerm::is_sorted_by_time(&term) {
                postings.sort_by_key(|posting| segment.doc_values[posting.doc()].time_order_key());
            }
            segment.terms.push(&term);
            segment.postings.put(index, &postings);
        }
        let mut docs_by_id: Vec<u32> = (0..segment.docs.len() as u32).collect();
        docs_by_id.sort_unstable_by_key(|doc| segment.id(*doc as usize));
        let doc_values = &segment.doc_values;
        Segment {
            docs_by_id,
            columns: vectors
                .into_iter()
                .map(|(space, lists)| (space, VectorColumn::new(lists, doc_values)))
                .collect(),
            max_authority: doc_values.iter().map(|doc_values| doc_values.authority).max().unwrap_or(0),
            days: Vec::from_iter(doc_values.iter().flat_map(dates::days_of).collect::<BTreeSet<_>>()),
            languages: Vec::from_iter(
                doc_values.iter().filter_map(|it| it.language).collect::<BTreeSet<_>>(),
            ),
            has_turns: (0..segment.docs.len()).any(|doc| !segment.sessions.get(doc).is_empty()),
            ..segment
        }
    }
}
