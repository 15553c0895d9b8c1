//! Actions, signals, checkpoints and routines. Only its home changes one, so its versions are a line.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Object, rules};
use ai_memory_store::db::Table;
use ai_memory_store::tables::coordination::{FINAL_STATES, Happening, MAX_BODY_BYTES, REGISTER, Sort};
use ai_memory_store::tables::sworn::{self, Sworn};
use serde_json::Value;

use super::identity::AGENT_ID;
use super::{Belongs, Kind, REPLICATE, Write, by_rank, weighed};
use crate::replication::columns::Column::{Bytes, Count, Integer, Moment, Optional, Stamp, Text};
use crate::replication::columns::{MEMORY_ID, NAME, NAMESPACE, word};
use crate::replication::record::{number_in, text_in};

pub static RECORD: Kind = Kind {
    name: "coordination",
    table: &Table {
        name: "(SELECT *, CAST(octet_length(body) AS BIGINT) AS text_bytes FROM coordination) AS weighed",
        key: &["id"],
        columns: &weighed::<17>(REGISTER.table.columns),
    },
    columns: &[
        MEMORY_ID,
        Text(word::<Sort>),
        NAMESPACE,
        MEMORY_ID,
        AGENT_ID,
        Stamp,
        Count,
        Stamp,
        Text(word::<Happening>),
        Optional(&NAME),
        Optional(&NAME),
        Integer,
        Optional(&NAME),
        Optional(&NAME),
        Optional(&Moment),
        Bytes(16),
        Text(|field, body| {
            rules::require(
                body.len() <= MAX_BODY_BYTES && !body.contains('\0'),
                field,
                "is too long, or holds a NUL",
            )
        }),
    ],
    belongs: Belongs::ToNamespace,
    merge,
    vet: None,
    write: Write::Register(&REGISTER, |row| {
        text_in(row, "last_change").parse::<Happening>().map_or(REPLICATE, Into::into)
    }),
};

fn body_of(row: &Object) -> Value {
    serde_json::from_str(text_in(row, "body")).unwrap_or_default()
}

fn merge(own: &Object, other: &Object) -> Result<Object> {
    let [ours, theirs] = [own, other].map(|row| {
        // Two principals can add the same edge.
        let owner = Some(text_in(row, "owner")).filter(|_| text_in(row, "kind").parse() != Ok(Sort::Edge));
        (text_in(row, "kind"), text_in(row, "born_in"), owner, sworn::terms_of(&body_of(row)))
    });
    rules::require(ours == theirs, "row", "differs from this site's in what can never change")?;
    // What a lost site had ended stays as it ended, even if its adopter has ended it otherwise since.
    by_rank(own, other, |row| {
        let (is_final, version) = (FINAL_STATES.contains(&text_in(row, "state")), number_in(row, "version"));
        (is_final, version.map(|version| if is_final { -version } else { version }))
    })
}

/// `None` unless it is a record that an agent can sign.
pub fn sworn<'a>(kind: &str, row: &'a Object) -> Option<Sworn<'a>> {
    let sort = text_in(row, "kind").parse().ok().filter(|_| kind == RECORD.name)?;
    let [id, namespace, owner] = ["id", "born_in", "owner"].map(|column| text_in(row, column));
    matches!(sort, Sort::Signal | Sort::Checkpoint | Sort::Routine).then(|| Sworn {
        sort,
        id,
        namespace,
        owner,
        body: body_of(row),
    })
}
