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
    columns: &["request", "attempt", "answer_by", "expires_at", "sealed", "user_id", "principal"],
};
pub const QUOTES: Table =
    Table { name: "receipt_quotes", key: &["memory_id", "receipt_id"], columns: &["expires_at"] };

pub const FINISHED: Time = Time::from_micros(0);

#[derive(Clone)]
pub struct Receipt {
    pub id: String,
    /// A digest of the operation and its input. It is emptied when a memory that the response quotes is erased,
    /// since it would confirm a guess of that text.
    pub request: String,
    /// Distinguishes the attempt that made the write from its retries.
    pub attempt: i64,
    /// The time until which a response may still be recorded, or [`FINISHED`] once the write has completed.
    pub answer_by: Time,
    pub expires_at: Time,
    pub sealed: Option<Vec<u8>>,
    /// The end user for whom the write was made, and with whom the receipt is erased.
    pub user_id: Option<String>,
    /// Who made the write, if it was for an end user.
    pub principal: Option<String>,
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
            user_id: row.get("user_id")?,
            principal: row.get("principal")?,
        }))
    }

    pub fn row(self) -> Vec<Arg> {
        let Self { id, request, attempt, answer_by, expires_at, sealed, user_id, principal } = self;
        args![id, request, attempt, answer_by, expires_at, sealed, user_id, principal]
    }
}

/// Returns a statement that erases the stored responses which quote these memories. The receipts stay, so
/// that a retry does not store anything again.
pub fn erase_responses(memory_ids: &[String]) -> Sql {
    let blank = Sql::new(
        "UPDATE receipts SET sealed = NULL, request = '' WHERE tenant_id = @tenant AND id IN \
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
            let mut receipt = receipt.clone();
            if quoted.iter().any(|id| erased.contains(id)) {
                (receipt.sealed, receipt.request) = (None, String::new());
            }
            if receipt.user_id.is_some() {
                // An upsert would bring the receipt back if its user has been erased meanwhile.
                let update = Sql::new(
                    "UPDATE receipts SET sealed = ?, answer_by = ? WHERE tenant_id = @tenant AND id = ?",
                );
                txn.stage([update.bind(receipt.sealed).bind(receipt.answer_by).bind(receipt.id)]);
            } else {
                receipts.push(receipt.row());
            }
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
