//! Makes a segment from memories, or from the live rows of other segments.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ai_memory_core::model::{Page, Relation, Space, Time, Turn};

use super::column::Column;
use super::lists::Lists;
use super::segment::{Doc, Label, Posting, Segment, Shelf, Stage, Tie, Traits};
use crate::Indexable;
use crate::text::{analyser, dates};

impl Segment {
    pub fn of(memories: &[Indexable]) -> Self {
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
}

/// Each term's postings, by the number that it got when it was first seen.
#[derive(Default)]
struct Terms {
    numbers: HashMap<String, usize>,
    postings: Vec<Vec<Posting>>,
}

impl Terms {
    fn number(&mut self, term: &str) -> usize {
        self.numbers.get(term).copied().unwrap_or_else(|| {
            self.numbers.insert(term.to_owned(), self.postings.len());
            self.postings.push(Vec::new());
            self.postings.len() - 1
        })
    }

    /// A title comes first, so a term's first count says whether it is there.
    fn count(&mut self, term: usize, doc: usize, is_in_title: bool) {
        match self.postings[term].last_mut() {
            Some(last) if last.doc() == doc => last.count_again(),
            _ => self.postings[term].push(Posting::new(doc, is_in_title)),
        }
    }
}

/// What the text between two spaces comes to.
struct Token {
    terms: Vec<usize>,
    length: u32,
}

impl Token {
    fn of(text: &str, terms: &mut Terms) -> Self {
        let words = analyser::words(text);
        Self {
            terms: words.iter().flat_map(|word| word.terms()).map(|term| terms.number(&term.text)).collect(),
            length: words.iter().flat_map(|word| &word.parts).filter(|part| !part.is_stop_word).count()
                as u32,
        }
    }

    /// Gives what it adds to the document's length.
    fn count(&self, terms: &mut Terms, doc: usize, is_in_title: bool) -> u32 {
        self.terms.iter().for_each(|term| terms.count(*term, doc, is_in_title));
        self.length
    }
}

#[derive(Default)]
struct Builder<'a> {
    segment: Segment,
    shelf_numbers: HashMap<Shelf, u32>,
    terms: Terms,
    /// Most words have been seen before, and stemming is slow.
    tokens: HashMap<&'a str, Token>,
    vectors: BTreeMap<Space, Lists<u8>>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, Indexable { memory, vectors, links }: &'a Indexable) {
        let (fields, doc) = (memory.fields(), self.segment.docs.len());
        let (page, mut length) = (Page::of(fields), 0);
        for (place, text) in [&fields.title, &fields.content].into_iter().chain(&fields.tags).enumerate() {
            for text in text.split_ascii_whitespace() {
                let token = self.tokens.entry(text).or_insert_with(|| Token::of(text, &mut self.terms));
                length += token.count(&mut self.terms, doc, place == 0);
            }
        }
        for entity in &page.entities {
            length += Token::of(entity, &mut self.terms).count(&mut self.terms, doc, false);
        }
        let namespace = fields.namespace.as_str();
        let turn = Turn::of(fields);
        let session = turn.as_ref().map(|turn| Label::Session { namespace, id: &turn.conversation }.term());
        let entity = fields.entity_id.as_deref().map(|id| Label::Entity(id).term());
        let labels = fields.tags.iter().map(|tag| Label::Tag(tag)).chain([Label::Agent(fields.agent_id())]);
        for term in labels.map(|label| label.term()).chain(session.clone()).chain(entity.clone()) {
            let term = self.terms.number(&term);
            self.terms.count(term, doc, false);
        }
        let shelf = self.shelf_number(&Shelf::of(memory));
        let traits = Traits {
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
            stage: Stage::of(fields),
            authority: (100.0 * page.authority(fields)).round() as u8,
            has_citations: !fields.citations.is_empty(),
            named_day: dates::day_named_in(&fields.title).or_else(|| dates::day_named_in(&fields.content)),
            title_hash: crate::ranking::namesakes::title_hash(fields),
            position: turn.and_then(|turn| turn.position).unwrap_or(0),
            ends_with_question: fields.content.trim_end().ends_with(['?', '？']),
            title_terms: analyser::substance(&fields.title).len().try_into().unwrap_or(u8::MAX),
        };
        let names = [Some(&memory.id), fields.source_uri.as_ref(), session.as_ref(), entity.as_ref()];
        self.push(Doc { shelf, length }, traits, names.map(|name| name.map_or("", String::as_str)));

        let ties = links.iter().map(|link| {
            let is_target = link.target_id == memory.id;
            Tie {
                other_id: if is_target { link.source_id.clone() } else { link.target_id.clone() },
                other_supersedes: is_target && link.relation == Relation::Supersedes,
                since: link.created_at,
                valid_from: link.own_start(),
                valid_until: link.valid_until,
            }
        });
        self.segment.ties.put(doc, &ties.collect::<Vec<_>>());
        vectors.iter().for_each(|(space, vectors)| self.put_vectors(*space, doc, vectors));
    }

    fn put_vectors(&mut self, space: Space, doc: usize, vectors: &[u8]) {
        if !vectors.is_empty() {
            self.vectors.entry(space).or_default().put(doc, vectors);
        }
    }

    fn copy(&mut self, from: &Segment, is_live: impl Fn(usize) -> bool) {
        let mut new_shelves = vec![None; from.shelves.len()];
        let mut new_docs = vec![None; from.docs.len()];
        for doc in (0..from.docs.len()).filter(|doc| is_live(*doc)) {
            let Doc { shelf, length } = from.docs[doc];
            let shelf = *new_shelves[shelf as usize]
                .get_or_insert_with(|| self.shelf_number(&from.shelves[shelf as usize]));
            let new_doc = self.segment.docs.len();
            new_docs[doc] = Some(new_doc);
            let names =
                [&from.ids, &from.source_uris, &from.sessions, &from.entities].map(|names| names.get(doc));
            self.push(Doc { shelf, length }, from.traits[doc], names);
            self.segment.ties.put(new_doc, from.ties.get(doc));
            for (space, column) in &from.columns {
                self.put_vectors(*space, new_doc, column.vectors(doc));
            }
        }
        for index in 0..from.terms.count() {
            let old = from.postings.get(index).iter();
            let mut kept =
                old.filter_map(|posting| Some(posting.moved_to(new_docs[posting.doc()]?))).peekable();
            if kept.peek().is_some() {
                let term = self.terms.number(from.terms.get(index));
                self.terms.postings[term].extend(kept);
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

    fn push(&mut self, doc: Doc, traits: Traits, [id, source_uri, session, entity]: [&str; 4]) {
        self.segment.ids.push(id);
        self.segment.docs.push(doc);
        self.segment.traits.push(traits);
        self.segment.source_uris.push(source_uri);
        self.segment.sessions.push(session);
        self.segment.entities.push(entity);
    }

    fn finish(self) -> Segment {
        let Self { mut segment, terms: Terms { numbers, mut postings }, vectors, .. } = self;
        let mut terms = Vec::from_iter(numbers);
        terms.sort_unstable();
        segment.postings.reserve(postings.iter().map(Vec::len).sum());
        for (index, (term, number)) in terms.into_iter().enumerate() {
            let mut postings = std::mem::take(&mut postings[number]);
            if Label::is_in_order_of_time(&term) {
                postings.sort_by_key(|posting| segment.traits[posting.doc()].moment());
            }
            segment.terms.push(&term);
            segment.postings.put(index, &postings);
        }
        let mut docs_by_id: Vec<u32> = (0..segment.docs.len() as u32).collect();
        docs_by_id.sort_unstable_by_key(|doc| segment.id(*doc as usize));
        let traits = &segment.traits;
        Segment {
            docs_by_id,
            columns: vectors.into_iter().map(|(space, lists)| (space, Column::new(lists, traits))).collect(),
            most_authority: traits.iter().map(|traits| traits.authority).max().unwrap_or(0),
            days: Vec::from_iter(traits.iter().flat_map(dates::days_of).collect::<BTreeSet<_>>()),
            ..segment
        }
    }
}
