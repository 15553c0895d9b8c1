//! The search index: one per tenant, derived from the journal, and the same on SQLite and Postgres.
//!
//! An index is a list of immutable segments. The saved ones are its snapshot, and the rest are the tail of
//! changes since. The scorer takes its statistics from the live documents of all segments, so a ranking by
//! words does not depend on how the index is split into segments.

mod index;
pub mod ranking;
pub mod replacement;
mod text;
pub mod weights;

pub use index::backlog::Backlogs;
pub use index::indexable::Indexable;
pub use index::indexes::Indexes;
pub use index::view::View;
pub use ranking::completion::completions;
pub use ranking::filter::{Filter, Lifetime};
pub use ranking::hit::{Explanation, Hit, LoadedHit, put_successors_first};
pub use ranking::query::{Query, QueryEmbedding, gist_of_question};
pub use ranking::rank::{Ranking, rank};
pub use ranking::relevance::Relevance;
pub use ranking::similarity::prepare_scan;
pub use text::analyser::content_terms;
pub use text::language::Language;
pub use text::languages::PROBE_MEANINGS;
pub use text::passage::{best_passage, sentences, texts_to_embed};
pub use text::statements;
