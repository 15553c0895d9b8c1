//! The SQL migrations, embedded in the binary. This folder is a crate because a Cargo package can hold only
//! the files beneath its own manifest.

use include_dir::{Dir, include_dir};

pub static SQLITE: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/sqlite");
pub static POSTGRES: Dir<'static> = include_dir!("$CARGO_MANIFEST_DIR/postgres");
