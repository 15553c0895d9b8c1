//! Receipts: the stored outcomes of writes that came with an `Idempotency-Key`.

use std::collections::HashSet;

use ai_memory_core::error::Result;
use ai_memory_core::model::Time;

use super::revisions::TOMBSTONES;
use crate::args;
use crate::db::{Arg, Conn, IDS_PER_QUERY, Sql, Table};
use crate::journal::{Change, WriteTxn};

pub const TABLE: Table = Table {
    name: "receipts",
    key: &["id"],
    columns: &["request", "attempt", "answer_by", "expires_at", "sealed"],
};
pub const QUOTES: Table =
    Table { name: "receipt_quotes", key: &["memory_id", "receipt_id"], columns: &["expires_at"] };

pub const FINISHED: Time = Time::from_micros(0);

#[derive(Clone)]
pub struct Receipt {
    pub id: String,
    /// A digest of the operation and its input.
    pub request: String,
    /// Distinguishes the attempt that made the write from its retries.
    pub attempt: i64,
    /// The time until which a response may still be recorded, or [`FINISHED`] once the write has completed.
    pub answer_by: Time,
    pub expires_at: Time,
    pub sealed: Option<Vec<u8>>,
}

impl Receipt {
    pub async fn find(conn: &mut Conn, id: &str) -> Result<Option<Self>> {
        let query = TABLE.select().push(" AND id = ? AND expires_at > ?").bind(id).bind(Time::now());
        let Some(row) = conn.optional(query).await? else { return Ok(None) };
        Ok(Some(Self {
            id: row.get("id")?,
            request: row.get("request")?,
            attempt: row.get("attempt")?,
            answer_by: row.time("answer_by")?,
            expires_at: row.time("expires_at")?,
            sealed: row.get("sealed")?,
        }))
    }

    pub fn row(self) -> Vec<Arg> {
        args![self.id, self.request, self.attempt, self.answer_by, self.expires_at, self.sealed]
    }
}

/// Returns a statement that erases the stored responses which quote these memories. The receipts stay, so
/// that a retry does not store anything again.
pub fn erase_responses(memory_ids: &[String]) -> Sql {
    let blank = Sql::new(
        "UPDATE receipts SET sealed = NULL WHERE tenant_id = @tenant AND id IN \
         (SELECT receipt_id FROM receipt_quotes WHERE tenant_id = @tenant AND memory_id",
    );
    blank.in_list(memory_ids).push(")")
}

/// A change that completes a receipt, and deletes expired receipts.
pub struct CompleteReceipt {
    pub receipt: Receipt,
    /// The memories whose text the response contains, without duplicates.
    pub quoted: Vec<String>,
}

impl Change for CompleteReceipt {
    type Outcome = ();

    async fn apply_all(changes: &[Self], txn: &mut WriteTxn) -> Result<Vec<Result<()>>> {
        let quoted = Vec::from_iter(changes.iter().flat_map(|it| &it.quoted));
        let mut erased = HashSet::<String>::new();
        for ids in quoted.chunks(IDS_PER_QUERY) {
            let query = TOMBSTONES.select().push(" AND kind = 'memory' AND id").in_list(ids.iter().copied());
            erased.extend(txn.conn().map(query, |row| row.get::<String>("id")).await?);
        }
        let mut seen = HashSet::new();
        let mut receipts = Vec::new();
        let mut quotes = Vec::new();
        for Self { receipt, quoted } in changes.iter().filter(|it| seen.insert(&it.receipt.id)) {
            quotes.extend(quoted.iter().map(|id| args![id, &receipt.id, receipt.expires_at]));
            let sealed = receipt.sealed.clone().filter(|_| !quoted.iter().any(|id| erased.contains(id)));
            receipts.push(Receipt { sealed, ..receipt.clone() }.row());
        }
        txn.stage(
            [&TABLE, &QUOTES].map(|table| table.clear().push(" AND expires_at <= ?").bind(Time::now())),
        );
        txn.stage(TABLE.upsert(receipts).into_iter().chain(QUOTES.upsert(quotes)));
        let accept = |_| {
            txn.end_change();
            Ok(())
        };
        Ok(changes.iter().map(accept).collect())
    }
}
