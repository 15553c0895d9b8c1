//! One index per tenant, derived from the journal and the same on both databases.
//!
//! An index is a list of immutable segments: the saved ones are its snapshot, and the rest are the
//! tail of changes since. The scorer takes its statistics from the live rows of all segments, so a
//! ranking cannot depend on where one segment ends and the next begins.

mod analyser;
mod backlog;
mod bm25;
mod builder;
mod column;
mod completion;
mod dates;
mod evidence;
mod filter;
mod following;
mod hit;
mod indexable;
mod indexes;
mod irregular;
mod lists;
mod namesakes;
mod neighbours;
mod passage;
mod query;
mod rank;
mod reach;
mod segment;
pub mod similar;
mod similarity;
mod sketches;
mod snapshot;
mod stop_words;
mod view;

pub use analyser::substance;
pub use backlog::Backlogs;
pub use completion::completions;
pub use filter::{Filter, Lifetime};
pub use hit::{Explanation, Hit, put_successors_first};
pub use indexable::Indexable;
pub use indexes::Indexes;
pub use passage::{best_passage, sentences, texts_to_embed};
pub use query::{Meaning, Query, gist_of_question};
pub use rank::rank;
pub use similarity::prepare_scan;
pub use view::View;
