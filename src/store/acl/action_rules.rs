//! The `action_rules` table.

use ai_memory_core::error::Result;
use ai_memory_core::model::{ActionRule, Matcher, TenantId};
use ed25519_dalek::{Signature, VerifyingKey};

use crate::args;
use crate::db::{Conn, Row, Table};
use crate::journal::{AuditedTable, RecordKind, WriteTxn};

pub const AUDITED: AuditedTable = AuditedTable::new(
    RecordKind::Rule,
    Table { name: "action_rules", key: &["id"], columns: &["version", "terms", "signature"] },
);

#[derive(Clone, Debug)]
pub struct SignedRule {
    pub rule: ActionRule,
    pub matcher: Matcher,
    pub signature: Signature,
}

impl SignedRule {
    pub fn is_signed_by(&self, key: &VerifyingKey, tenant: TenantId) -> bool {
        self.rule
            .signing_payload(tenant)
            .is_ok_and(|message| key.verify_strict(&message, &self.signature).is_ok())
    }

    pub fn put(&self, txn: &mut WriteTxn, actor: &str) -> Result<()> {
        let Self { rule, signature, .. } = self;
        let row = args![&rule.id, i64::from(rule.version), serde_json::to_string(rule)?, signature.to_vec()];
        AUDITED.put(txn, actor, if rule.removed { "clear" } else { "set" }, row);
        Ok(())
    }
}

/// Loads all rules in order of id, including removed ones. Rows that cannot be decoded are skipped, and left
/// for the audit to report.
pub(super) async fn all(conn: &mut Conn) -> Result<Vec<SignedRule>> {
    let decode = |row: &Row| -> Result<SignedRule> {
        let rule: ActionRule = row.json("terms")?;
        Ok(SignedRule {
            matcher: rule.compile()?,
            rule,
            signature: Signature::from_bytes(&row.bytes("signature")?),
        })
    };
    Ok(conn.all(AUDITED.table.select().push(" ORDER BY id")).await?.iter().flat_map(decode).collect())
}
