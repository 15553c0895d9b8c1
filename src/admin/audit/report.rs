//! Runs the audit's checks on one or more tenants, and collects the results.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Time, rules};
use ai_memory_engine::app::RequestContext;
use ai_memory_store::acl::tenants;
use ai_memory_store::auth::signing::keys;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::db::Conn;
use ai_memory_store::journal::{self, Cursor, StoredEntry};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Findings;
use super::chain::ChainCheck;
use super::head::SignedHead;
use super::memories::MemoryCheck;
use super::tables::TableCheck;

#[derive(Deserialize, ToSchema)]
pub struct AuditVerifyParams {
    /// A signed head from an earlier `audit head`. The journal must still contain that entry.
    #[schema(value_type = Option<Object>)]
    head: Option<SignedHead>,
    /// Additional public keys to trust as signers of the journal.
    #[serde(default)]
    trusted_keys: Vec<String>,
    /// Check only this tenant. If no tenant, head or position is given, the operator checks every tenant.
    tenant: Option<String>,
}

impl AuditVerifyParams {
    /// Returns a request context for each tenant that is to be checked.
    pub async fn tenant_contexts(
        &self,
        ctx: RequestContext,
        is_single_tenant: bool,
    ) -> Result<Vec<RequestContext>> {
        if !ctx.caller.is_operator() || self.tenant.is_some() {
            return Ok(vec![ctx]);
        }
        let names = match &self.head {
            Some(head) => vec![head.tenant.clone()],
            None if is_single_tenant => return Ok(vec![ctx]),
            None => {
                tenants::all(&ctx.app.db).await?.into_iter().map(|tenant| tenant.id.to_string()).collect()
            }
        };
        let mut contexts = Vec::new();
        for name in names {
            contexts.push(ctx.in_tenant("head", &name).await?);
        }
        Ok(contexts)
    }
}

#[derive(Default, Serialize, Deserialize, ToSchema)]
pub struct AuditVerifyResponse {
    /// Whether no problems were found.
    pub ok: bool,
    /// The tenants that were checked.
    pub tenants: Vec<String>,
    pub entries_checked: usize,
    /// The number of commits that a trusted key has signed.
    pub signatures_checked: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memories_checked: Option<usize>,
    /// The number of key, permission and link rows that were checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows_checked: Option<usize>,
    #[serde(flatten)]
    pub findings: Findings,
}

impl AuditVerifyResponse {
    pub async fn check_chain(
        &mut self,
        ctx: &RequestContext,
        params: &AuditVerifyParams,
        after: i64,
    ) -> Result<()> {
        let mut conn = ctx.app.db.read_consistently(ctx.caller.tenant).await?;
        let end = journal::read_head(&mut conn).await?.position;
        rules::require(after <= end, "since", format_args!("the journal ends at {end}"))?;
        self.walk_journal(ctx, &mut conn, params, after, after, |_| ()).await?;
        self.ok = self.findings.is_clean();
        Ok(())
    }

    pub async fn check_trail(
        &mut self,
        ctx: &RequestContext,
        params: &AuditVerifyParams,
        since: Option<Time>,
    ) -> Result<()> {
        let mut conn = ctx.app.db.read_consistently(ctx.caller.tenant).await?;
        let after = match since {
            Some(since) => journal::last_before(&mut conn, since).await?,
            None => 0,
        };
        let mut memories = MemoryCheck::default();
        let mut tables = TableCheck::default();
        let expect = |entry: &StoredEntry| {
            memories.add(entry);
            tables.add(entry);
        };
        self.walk_journal(ctx, &mut conn, params, 0, after, expect).await?;
        *self.rows_checked.get_or_insert(0) += tables.check(&mut conn, &memories, &mut self.findings).await?;
        *self.memories_checked.get_or_insert(0) +=
            memories.check(&mut conn, ctx.caller.tenant, &mut self.findings).await?;
        self.ok = self.findings.is_clean();
        Ok(())
    }

    /// Passes the entries after the position `read_after` to `visit`, and verifies those after `check_after`.
    async fn walk_journal(
        &mut self,
        ctx: &RequestContext,
        conn: &mut Conn,
        params: &AuditVerifyParams,
        read_after: i64,
        check_after: i64,
        mut visit: impl FnMut(&StoredEntry),
    ) -> Result<()> {
        let tenant = ctx.caller.tenant;
        let findings = &mut self.findings;
        self.tenants.push(ctx.caller.acl.tenant.name.clone());
        findings.tenant = self.tenants.last().cloned();
        let mut trust = TrustedKeys::load_for_request(&ctx.app.config)?;
        for key in &params.trusted_keys {
            trust.sites.insert(keys::from_field("trusted_keys", key)?);
        }
        let commit_start = journal::start_of_commit(conn, check_after + 1).await?;
        let mut chain =
            ChainCheck::new((0, hex::encode(Cursor::default().hash)), commit_start, tenant, &trust);
        let mut scan = journal::TABLE.scan();
        // The scan starts one entry early, because verifying the first entry needs the hash of the one before
        // it.
        scan.after.extend((read_after > 0).then(|| (read_after - 1).into()));
        while let Some(rows) = scan.next_rows(conn).await? {
            for entry in rows.iter().map(StoredEntry::decode) {
                let entry = entry?;
                visit(&entry);
                if check_after > 0 && entry.position <= check_after {
                    chain.end = (entry.position, entry.hash)
                } else {
                    chain.add(&entry, findings)
                }
                tokio::task::coop::consume_budget().await;
            }
        }
        chain.close_commit(findings);
        let recorded = journal::read_head(conn).await?;
        if chain.end != (recorded.position, hex::encode(recorded.hash)) {
            let found = chain.end.0;
            let due = recorded.position;
            let detail = format!("the journal ends at {found}, which is not the head on record, at {due}");
            findings.add_entry_problem((found + 1).min(due), "tail_cut", detail);
        }
        if let Some(head) = &params.head {
            head.check(conn, tenant, &trust, findings).await?;
        }
        self.entries_checked += chain.entries;
        self.signatures_checked += chain.signatures;
        Ok(())
    }
}
