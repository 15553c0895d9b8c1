//! Text analysis, shared by memories and queries: terms, dates and passages. Nothing here does I/O.

pub(crate) mod analyser;
pub(crate) mod dates;
mod irregular_forms;
pub(crate) mod passage;
mod stop_words;
