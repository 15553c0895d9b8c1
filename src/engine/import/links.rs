//! Imports another store's links, with their times and any signature that this site trusts.

use std::collections::HashSet;
use std::sync::Arc;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Act, Memory, rules};
use ai_memory_store::acl::quotas::UsageCounts;
use ai_memory_store::auth::signing::trust::TrustedKeys;
use ai_memory_store::auth::{Caller, QuotaMeter, SiteSignature};
use ai_memory_store::journal::WriteTxn;
use ai_memory_store::tables::links::{self, Link};
use ai_memory_store::tables::memories;
use ed25519_dalek::VerifyingKey;

use super::ImportReport;
use super::rows::{ExportedLink, if_past};
use crate::app::{App, Command, RequestContext};
use crate::governance::{self, PolicyRequest};
use crate::ops::links::{run_post_hooks, run_pre_hooks};
use crate::write::write_set::{IMPORT, WriteSet};

/// Imports the links that the operator's hooks allow, and adds the outcome to `report`.
pub(super) async fn import(
    ctx: &RequestContext,
    links: Vec<ExportedLink>,
    report: &mut ImportReport,
) -> Result<()> {
    let links = allowed_by_hooks(ctx, links, report).await?;
    if links.is_empty() {
        return Ok(());
    }
    let trusted_keys = TrustedKeys::load_for_request(&ctx.app.config)?.sites;
    let (linked, errors) = ctx.execute(ImportLinks { app: ctx.app.clone(), links, trusted_keys }).await?;
    for (link, namespace) in &linked {
        run_post_hooks(ctx, links::LINK, link, namespace).await;
    }
    report.links += linked.len();
    report.errors.extend(errors);
    Ok(())
}

async fn allowed_by_hooks(
    ctx: &RequestContext,
    links: Vec<ExportedLink>,
    report: &mut ImportReport,
) -> Result<Vec<ExportedLink>> {
    if ctx.app.hooks.is_empty() {
        return Ok(links);
    }
    let source_ids: Vec<String> = links.iter().map(|link| link.source_id.clone()).collect();
    let sources = memories::load(&mut ctx.read().await?, &source_ids).await?;
    let namespaces: std::collections::HashMap<&String, &str> =
        sources.iter().map(|source| (&source.id, &*source.fields().namespace)).collect();
    let mut allowed = Vec::new();
    for link in links {
        let namespace = namespaces.get(&link.source_id).copied().unwrap_or_default();
        let outcome =
            run_pre_hooks(ctx, links::LINK, (&link.source_id, link.relation, &link.target_id), namespace)
                .await;
        if let Some(relation) = report.record_refusal(&link.label(), outcome)? {
            allowed.push(ExportedLink { relation, ..link });
        }
    }
    Ok(allowed)
}

struct ImportLinks {
    app: Arc<App>,
    links: Vec<ExportedLink>,
    /// An imported link keeps its signature only if one of these keys verifies it.
    trusted_keys: HashSet<VerifyingKey>,
}

impl Command for ImportLinks {
    /// The links that were added or ended, each with its source's namespace, and the reasons for any refusals.
    type Outcome = (Vec<(Link, String)>, Vec<String>);

    async fn execute(&self, caller: &Caller, txn: &mut WriteTxn) -> Result<Self::Outcome> {
        let ends: Vec<String> =
            self.links.iter().flat_map(|link| [&link.source_id, &link.target_id]).cloned().collect();
        let mut write_set = WriteSet::default();
        write_set.load_taken_ids(txn.conn(), &ends).await?;
        write_set.load_ids(txn.conn(), ends).await?;
        let mut importer = LinkImporter {
            request: self,
            caller,
            txn,
            write_set,
            report: ImportReport::default(),
            linked: Vec::new(),
        };
        importer.import_links().await?;
        Ok((importer.linked, importer.report.errors))
    }
}

struct LinkImporter<'a> {
    request: &'a ImportLinks,
    caller: &'a Caller,
    txn: &'a mut WriteTxn,
    /// The memories at the links' ends, which are only read.
    write_set: WriteSet,
    report: ImportReport,
    linked: Vec<(Link, String)>,
}

impl LinkImporter<'_> {
    async fn import_links(&mut self) -> Result<()> {
        let mut links = Vec::new();
        for foreign in &self.request.links {
            let name = foreign.label();
            let checked = self.validate_link(foreign);
            links.extend(self.report.record_refusal(&name, checked)?.flatten().map(|link| (name, link)));
        }
        let sources: Vec<&String> = links.iter().map(|(_, (link, _))| &link.source_id).collect();
        let mut known = links::outgoing_including_removed(self.txn.conn(), &sources).await?;
        let mut meter = QuotaMeter::default();
        for (name, (link, source)) in links {
            let key = (link.source_id.clone(), link.target_id.clone(), link.relation);
            // The only change that a later export can make to an existing link is to end it.
            let link = match known.insert(key, None) {
                None => link,
                Some(Some(own)) if own.valid_until.is_none() && link.valid_until >= Some(own.created_at) => {
                    Link {
                        valid_until: link.valid_until,
                        invalidated_at: Some(own.next_stamp(self.txn.stamp())),
                        seal: None,
                        ..own
                    }
                }
                Some(_) => continue,
            };
            let admitted = self.authorize_link(&link, &source, &mut meter).await;
            if self.report.record_refusal(&name, admitted)?.is_some() {
                self.linked.push((link, source.state.fields.namespace));
            }
        }
        for (action, has_ended) in [(IMPORT, false), (links::INVALIDATE, true)] {
            let alike = self.linked.iter().filter(|(link, _)| link.invalidated_at.is_some() == has_ended);
            links::AUDITED.put_all(
                self.txn,
                &self.caller.principal,
                action,
                alike.map(|(link, _)| link.encode(None)).collect(),
            );
        }
        meter.stage(self.txn);
        Ok(())
    }

    async fn authorize_link(&mut self, link: &Link, source: &Memory, meter: &mut QuotaMeter) -> Result<()> {
        let request = PolicyRequest { act: Act::Link, fields: source.fields(), memory: Some(source) };
        governance::evaluate(&self.request.app.config, self.txn.conn(), self.caller, request).await?;
        let more = UsageCounts { links: link.invalidated_at.is_none().into(), ..UsageCounts::default() };
        meter.check(self.txn.conn(), self.caller, &self.caller.principal, more).await?;
        meter.add(&self.caller.principal, &source.fields().namespace, more);
        Ok(())
    }

    /// Validates an exported link, and returns it with its source memory. Returns `None` if either end was
    /// deleted in this store.
    fn validate_link(&mut self, foreign: &ExportedLink) -> Result<Option<(Link, Memory)>> {
        let end = |id: &String| match self.write_set.get(id) {
            None if !self.write_set.is_taken(id) => Err(Error::not_found(format_args!("memory `{id}`"))),
            found => Ok(found),
        };
        let Some((source, target)) = end(&foreign.source_id)?.zip(end(&foreign.target_id)?) else {
            return Ok(None);
        };
        rules::require(source.id != target.id, "target_id", "a memory cannot be linked to itself")?;
        let observed_by = foreign.observed_by.clone().unwrap_or_else(|| self.caller.agent.clone());
        rules::identity("observed_by", &observed_by)?;
        rules::timestamp("valid_from", foreign.valid_from)?;
        rules::timestamp("valid_until", foreign.valid_until)?;
        let created_at = if_past(foreign.created_at).unwrap_or_else(|| self.txn.stamp());
        let mut link = Link::new(&source.id, foreign.relation, &target.id, &observed_by, created_at);
        link.valid_from = foreign.valid_from.unwrap_or(created_at);
        link.valid_until = foreign.valid_until;
        let signature = foreign.signature.as_deref().and_then(|bytes| bytes.try_into().ok());
        let mut seals = self
            .request
            .trusted_keys
            .iter()
            .filter_map(|key| Some(SiteSignature { signer: key.to_bytes(), signature: signature? }));
        link.seal = seals.find(|seal| link.is_signed_with(seal));
        Ok(Some((link, source.clone())))
    }
}
