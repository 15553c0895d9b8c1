//! One index per tenant, derived from the journal and the same on both databases.
//!
//! An index is a list of immutable segments: the saved ones are its snapshot, and the rest are the
//! tail of changes since. The scorer takes its statistics from the live rows of all segments, so a
//! ranking cannot depend on where one segment ends and the next begins.

mod index;
pub mod ranking;
mod text;

pub use index::backlog::Backlogs;
pub use index::indexable::Indexable;
pub use index::indexes::Indexes;
pub use index::view::View;
pub use ranking::completion::completions;
pub use ranking::filter::{Filter, Lifetime};
pub use ranking::hit::{Explanation, Hit, put_successors_first};
pub use ranking::query::{Meaning, Query, gist_of_question};
pub use ranking::rank::rank;
pub use ranking::similarity::prepare_scan;
pub use text::analyser::substance;
pub use text::passage::{best_passage, sentences, texts_to_embed};
