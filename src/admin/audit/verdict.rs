//! One run of the checks, over one tenant or several.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::Call;
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::Trust;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{self, Chained, Cursor};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Findings;
use super::chain::ChainCheck;
use super::head::SignedHead;
use super::memories::MemoryCheck;
use super::registers::RegisterCheck;

#[derive(Deserialize, ToSchema)]
pub struct Anchors {
    /// What `audit head` gave earlier. The journal must still hold that entry.
    #[schema(value_type = Option<Object>)]
    head: Option<SignedHead>,
    /// More public keys that may have signed the journal.
    #[serde(default)]
    trusted_keys: Vec<String>,
    /// Only this tenant. Without it, a head or a position, the operator checks every tenant.
    tenant: Option<String>,
}

impl Anchors {
    /// The call, once in each tenant that is to be checked.
    pub async fn calls(&self, call: Call, is_for_one: bool) -> Result<Vec<Call>> {
        if !call.caller.is_operator() || self.tenant.is_some() {
            return Ok(vec![call]);
        }
        let names = match &self.head {
            Some(head) => vec![head.tenant.clone()],
            None if is_for_one => return Ok(vec![call]),
            None => {
                tenants::all(&call.app.db).await?.into_iter().map(|tenant| tenant.id.to_string()).collect()
            }
        };
        let mut calls = Vec::new();
        for name in names {
            calls.push(call.entering("head", &name).await?);
        }
        Ok(calls)
    }
}

#[derive(Default, Serialize, ToSchema)]
pub struct Verdict {
    /// Whether nothing was found.
    ok: bool,
    /// Those that were checked.
    tenants: Vec<String>,
    entries_checked: usize,
    /// The commits that a trusted key has signed.
    signatures_checked: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    memories_checked: Option<usize>,
    /// Keys, rights and links.
    #[serde(skip_serializing_if = "Option::is_none")]
    rows_checked: Option<usize>,
    #[serde(flatten)]
    findings: Findings,
}

impl Verdict {
    pub async fn check_chain(&mut self, call: &Call, anchors: &Anchors, after: i64) -> Result<()> {
        let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
        let end = journal::head_seen_by(&mut conn).await?.position;
        rules::require(after <= end, "since", format_args!("the journal ends at {end}"))?;
        self.walk(call, &mut conn, anchors, (after, after), |_| ()).await?;
        self.ok = self.findings.is_clean();
        Ok(())
    }

    pub async fn check_trail(&mut self, call: &Call, anchors: &Anchors, since: Option<Time>) -> Result<()> {
        let mut conn = call.app.db.read_consistently(call.caller.tenant).await?;
        let after = match since {
            Some(since) => journal::last_before(&mut conn, since).await?,
            None => 0,
        };
        let (mut memories, mut registers) = (MemoryCheck::default(), RegisterCheck::default());
        let expect = |entry: &Chained| {
            memories.add(entry);
            registers.add(entry);
        };
        self.walk(call, &mut conn, anchors, (0, after), expect).await?;
        *self.rows_checked.get_or_insert(0) +=
            registers.check(&mut conn, &memories, &mut self.findings).await?;
        *self.memories_checked.get_or_insert(0) +=
            memories.check(&mut conn, call.caller.tenant, &mut self.findings).await?;
        self.ok = self.findings.is_clean();
        Ok(())
    }

    /// Shows `visit` the entries after the position `read_after`, and checks those after `check_after`.
    async fn walk(
        &mut self,
        call: &Call,
        conn: &mut Conn,
        anchors: &Anchors,
        (read_after, check_after): (i64, i64),
        mut visit: impl FnMut(&Chained),
    ) -> Result<()> {
        let (tenant, findings) = (call.caller.tenant, &mut self.findings);
        self.tenants.push(call.caller.roster.tenant.name.clone());
        findings.tenant = self.tenants.last().cloned();
        let mut trust = Trust::of(&call.app.config)?;
        for key in &anchors.trusted_keys {
            trust.sites.insert(keys::from_field("trusted_keys", key)?);
        }
        let commit_start = journal::start_of_commit(conn, check_after + 1).await?;
        let mut chain =
            ChainCheck::after((0, hex::encode(Cursor::default().hash)), commit_start, tenant, &trust);
        let mut scan = journal::TABLE.scan();
        // The first entry to check needs the hash of the one before it.
        scan.after.extend((read_after > 0).then(|| (read_after - 1).into()));
        while let Some(rows) = scan.next_rows(conn).await? {
            for entry in rows.iter().map(Chained::decode) {
                let entry = entry?;
                visit(&entry);
                match check_after > 0 && entry.position <= check_after {
                    true => chain.end = (entry.position, entry.hash),
                    false => chain.add(&entry, findings),
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        chain.close_commit(findings);
        let recorded = journal::head_seen_by(conn).await?;
        if chain.end != (recorded.position, hex::encode(recorded.hash)) {
            let (found, due) = (chain.end.0, recorded.position);
            let detail = format!("the journal ends at {found}, which is not the head on record, at {due}");
            findings.in_entry((found + 1).min(due), "tail_cut", detail);
        }
        if let Some(head) = &anchors.head {
            head.check(conn, (tenant, &trust), findings).await?;
        }
        self.entries_checked += chain.entries;
        self.signatures_checked += chain.signatures;
        Ok(())
    }
}
