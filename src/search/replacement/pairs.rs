//! Picks the few newer memories that are worth comparing with an older one.

use std::collections::BTreeSet;
use std::sync::Arc;

use ai_memory_core::model::{Fields, Kind, Memory, is_internal, title_for};

use super::signs::{ChangeSigns, Older};
use super::statement::{Statement, names_in};
use crate::index::segment::DocRole;
use crate::ranking::searcher::{DocAddress, Searcher};
use crate::ranking::similarity::{similarity_to, vector_of};
use crate::ranking::{bm25, neighbours};
use crate::text::passage::best_passage;
use crate::{Query, QueryEmbedding};

/// A longer memory states many things, and one newer memory does not replace them all.
const MAX_OLDER_BYTES: usize = 800;
/// How many candidates are taken by meaning, and how many by words.
const CANDIDATES_OF_EACH_SORT: usize = 3;
const MIN_SIMILARITY: f32 = 0.28;
/// The least share of an older memory's words, by rarity, that a candidate by words has.
const MIN_SHARED_WORDS: f32 = 0.1;
/// The same share for a memory that only a near repeat of it can replace.
const MIN_RESTATED_WORDS: f32 = 0.4;
/// The memories that share a word with an older one are candidates if there are no more than this.
const MAX_RARE_DOC_FREQ: usize = 8;
/// A term with more postings than this counts as common, which bounds the work for each hit.
const MAX_COUNTED_POSTINGS: usize = 4096;
const COMMON: f32 = 0.2;
const TOPIC_PLACE: usize = 4;

/// An older memory and a newer one whose text has yet to be read.
pub struct Pair {
    pub older_id: String,
    pub newer_id: String,
    pub(super) newer: DocAddress,
    pub has_meaning: bool,
    older: Arc<Older>,
    from_vectors: ChangeSigns,
}

impl Pair {
    pub fn signs(&self, newer: &Fields) -> ChangeSigns {
        let about_older = Query::default().or_any_term(self.older.statement.terms.iter().cloned().collect());
        let passage = best_passage(&newer.content, &about_older, &[]);
        let statement = read(newer, passage.as_ref().unwrap_or(&newer.content));
        self.older.compare(&statement, self.from_vectors)
    }
}

/// Reads a memory's statement. A title says nothing about the topic if it is only the start of the text, or
/// the label of a turn.
fn read(fields: &Fields, text: &str) -> Statement {
    Statement::read(
        if fields.is_a_turn() || fields.title == title_for(&fields.content) { "" } else { &fields.title },
        text,
    )
}

pub(super) struct PairFinder<'a> {
    pub searcher: &'a Searcher<'a>,
    pub question: Option<&'a Query>,
    pub embedding: Option<&'a QueryEmbedding>,
    /// The memories on the same topic, among which candidates are sought.
    pub pool: &'a [DocAddress],
}

impl PairFinder<'_> {
    /// Whether a memory states something of its own.
    fn is_comparable(&self, address: DocAddress) -> bool {
        let doc_values = self.searcher.doc_values(address);
        doc_values.role == DocRole::Regular
            && !matches!(doc_values.kind, Kind::Reflection | Kind::Persona)
            && !is_internal(self.searcher.namespace(address))
    }

    /// Whether a memory is like those that the classifier was fitted to: an English note outside any session.
    fn is_like_the_labelled(&self, address: DocAddress) -> bool {
        let doc_values = self.searcher.doc_values(address);
        doc_values.language.is_none()
            && doc_values.kind != Kind::Conversation
            && self.searcher.session(address).is_none()
    }

    fn is_newer(&self, one: DocAddress, other: DocAddress) -> bool {
        let [one, other] = [one, other].map(|address| self.searcher.doc_values(address));
        (one.stated_at, one.updated_at) > (other.stated_at, other.updated_at)
    }

    /// Whether `newer` could replace `older` at all. Two projects may well make different choices.
    fn could_replace(&self, newer: DocAddress, older: DocAddress) -> bool {
        let searcher = self.searcher;
        let [new, old] = [newer, older].map(|address| searcher.doc_values(address));
        self.is_newer(newer, older)
            && self.is_comparable(newer)
            && new.text_hash != old.text_hash
            && !new.is_stale_or_wrong
            // In a conversation, one speaker's `I live in Oslo` does not outdate the other's.
            && (new.speaker == old.speaker || old.self_reference == 0)
            && searcher.namespace(newer) == searcher.namespace(older)
            && searcher.may_replace(newer, older)
            && !neighbours::successors(searcher, newer).contains(&older)
    }

    /// Returns the visible memories that have a term, or `None` if the term is too common to count them.
    fn docs_with(&self, term: &str) -> Option<Vec<DocAddress>> {
        let parts = self.searcher.parts.iter().map(|part| part.segment.postings(term));
        let postings = Vec::from_iter(parts);
        (postings.iter().map(|it| it.len()).sum::<usize>() <= MAX_COUNTED_POSTINGS).then(|| {
            let parts = postings.into_iter().enumerate();
            parts
                .flat_map(|(part, it)| neighbours::allowed_addresses(self.searcher, part, it.iter()))
                .collect()
        })
    }

    pub fn pairs_for(&self, memory: &Memory) -> Vec<Pair> {
        let fields = memory.fields();
        let is_eligible = |address: &DocAddress| {
            fields.content.len() <= MAX_OLDER_BYTES && self.is_comparable(*address)
            // A link says more than a guess can.
 && neighbours::successors(self.searcher, *address).is_empty()
        };
        let Some(older) = self.searcher.find(&memory.id).filter(is_eligible) else { return Vec::new() };
        let statement = read(fields, &fields.content);
        // A word of the conversation is asked about too, if the memory has it.
        let context = self.question.and_then(|it| it.context.as_ref()).into_iter().flat_map(|it| &it.terms);
        let asked = self.question.into_iter().flat_map(Query::asked_terms);
        let question =
            BTreeSet::from_iter(asked.chain(context.filter(|it| statement.terms.contains(*it))).cloned());

        // Each candidate's share of the older memory's words is summed while their rarity is looked up.
        let docs = self.searcher.totals().docs;
        let mut shares =
            std::collections::BTreeMap::from_iter(self.pool.iter().map(|address| (*address, 0.0)));
        let terms = Vec::from_iter(statement.terms.union(&question).map(|term| (term, self.docs_with(term))));
        let rarity_of = |having: &Option<Vec<DocAddress>>| {
            having.as_ref().map_or(COMMON, |having| bm25::idf(docs, having.len().max(1)) / bm25::idf(docs, 1))
        };
        let own_terms = || terms.iter().filter(|(term, _)| statement.terms.contains(*term));
        for having in own_terms().flat_map(|(_, having)| having).filter(|it| it.len() <= MAX_RARE_DOC_FREQ) {
            shares.extend(having.iter().map(|address| (*address, 0.0)));
        }
        let whole: f32 = own_terms().map(|(_, having)| rarity_of(having)).sum();
        for (_, having) in own_terms() {
            for address in having.iter().flatten() {
                shares.entry(*address).and_modify(|share| *share += rarity_of(having) / whole);
            }
        }
        shares.remove(&older);

        let similarities = self.similarities(older, shares.keys().copied());
        let by_words = shares.iter().map(|(address, share)| (*address, *share));
        let is_usual = self.is_like_the_labelled(older);
        let mut candidates = self.best(
            older,
            by_words.collect(),
            if is_usual { MIN_SHARED_WORDS } else { MIN_RESTATED_WORDS },
        );
        if is_usual {
            candidates.extend(self.best(older, similarities.clone(), MIN_SIMILARITY));
        }
        let rarity = terms.iter().map(|(term, having)| ((*term).clone(), rarity_of(having))).collect();
        let question_names = self.question.map(|it| names_in(&it.gist)).unwrap_or_default();
        let asks_quantity = self.question.is_some_and(|it| it.asks_for.time || it.asks_for.amount);
        let analysed = Arc::new(Older { rarity, statement, question, question_names, asks_quantity });
        let pair = |newer: DocAddress| {
            let from_vectors = self.signs_from_vectors(older, newer, &similarities);
            Pair {
                older_id: memory.id.clone(),
                newer_id: self.searcher.id(newer).to_owned(),
                newer,
                has_meaning: from_vectors.is_some(),
                older: analysed.clone(),
                from_vectors: ChangeSigns {
                    is_unlike_the_labelled: (!is_usual || !self.is_like_the_labelled(newer)).into(),
                    ..from_vectors.unwrap_or_default()
                },
            }
        };
        candidates.into_iter().map(pair).collect()
    }

    /// Returns the few highest-scoring memories that could replace `older`.
    fn best(
        &self,
        older: DocAddress,
        mut scored: Vec<(DocAddress, f32)>,
        least: f32,
    ) -> BTreeSet<DocAddress> {
        scored.retain(|(_, score)| *score >= least);
        scored.sort_by(|a, b| {
            b.1.total_cmp(&a.1).then_with(|| self.searcher.id(a.0).cmp(self.searcher.id(b.0)))
        });
        let addresses = scored.into_iter().map(|(address, _)| address);
        addresses.filter(|newer| self.could_replace(*newer, older)).take(CANDIDATES_OF_EACH_SORT).collect()
    }

    /// Returns a memory's similarity to each of `others`, closest first, or nothing if it has no vector.
    fn similarities(
        &self,
        of: DocAddress,
        others: impl Iterator<Item = DocAddress>,
    ) -> Vec<(DocAddress, f32)> {
        let Some(embedding) = self.embedding else { return Vec::new() };
        let Some(vector) = vector_of(self.searcher, embedding, of) else { return Vec::new() };
        let similarity = |other| (other, similarity_to(self.searcher, embedding.space, &vector, other));
        let mut similarities = Vec::from_iter(others.map(similarity));
        similarities.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        similarities
    }

    fn signs_from_vectors(
        &self,
        older: DocAddress,
        newer: DocAddress,
        to_older: &[(DocAddress, f32)],
    ) -> Option<ChangeSigns> {
        let embedding = self.embedding?;
        let &(_, similarity) =
            to_older.iter().find(|(address, similarity)| *address == newer && *similarity != 0.0)?;
        let hash = |address: DocAddress| self.searcher.doc_values(address).text_hash;
        let rivals = Vec::from_iter(
            to_older.iter().filter(|(it, _)| ![hash(newer), hash(older)].contains(&hash(*it))),
        );
        let earlier =
            rivals.iter().map(|(address, _)| *address).filter(|address| self.is_newer(newer, *address));
        // A small store has few rivals, so their similarity is taken to be that of unrelated notes at least.
        let lead_over = |rival: Option<f32>| similarity - rival.unwrap_or(0.0).max(MIN_SIMILARITY);
        let answers = |address| {
            self.question
                .map_or(0.0, |_| similarity_to(self.searcher, embedding.space, &embedding.vector, address))
        };
        Some(ChangeSigns {
            similarity,
            lead_for_older: lead_over(rivals.first().map(|it| it.1)),
            lead_for_newer: lead_over(self.similarities(newer, earlier).first().map(|it| it.1)),
            lead_over_topic: lead_over(rivals.get(TOPIC_PLACE).map(|it| it.1)),
            newer_answers: answers(newer),
            older_answers: answers(older),
            differs_in_asked: (answers(older) - answers(newer)) / (2.0 - 2.0 * similarity).max(0.01).sqrt(),
            ..ChangeSigns::default()
        })
    }
}
