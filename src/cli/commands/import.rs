//! The `import` command, which sends an export of any size to the store in batches.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ai_memory_admin::accounts::agents::{AGENT_LIST, AGENT_REGISTER, WHOAMI, WhoamiResponse};
use ai_memory_admin::accounts::signing_keys::{BIND_KEY, BindKeyRequest};
use ai_memory_admin::accounts::tenants::{
    TENANT_CREATE, TENANT_LIST, TenantCreateRequest, TenantNameRequest,
};
use ai_memory_admin::transfer::document::Section;
use ai_memory_admin::transfer::import::{IMPORT, ImportRequest};
use ai_memory_admin::transfer::spool::SpooledExport;
use ai_memory_client::Client;
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::{MAX_LISTED, OnConflict, TenantId, into_object, rules};
use ai_memory_engine::app::{NoInput, With};
use ai_memory_engine::import::ImportReport;
use anyhow::Result;
use clap::Args;
use indicatif::ProgressBar;
use serde_json::{Value, json};

use super::notes::exchange::NoteImportArgs;
use crate::output::render;
use crate::shared_flags::Invocation;

const SECTIONS_WITHOUT_HISTORY: [Section; 3] = [Section::Memories, Section::Archived, Section::Links];

#[derive(Args)]
pub struct Import {
    /// The source: an export from this version or ai-memory 0.10, a 0.10 database, the JSON of mem0's `get_all`, a notes bundle, or a
    /// Markdown folder [default: stdin]
    file: Option<PathBuf>,
    /// What to do when another memory has the same title: keep (the default), version, merge or error
    #[arg(long, value_name = "HOW", value_parser = parse_on_conflict)]
    on_conflict: Option<OnConflict>,
    /// Keep the memories' original owners, and import the keys and rights too. Otherwise you own the imported
    /// memories
    #[arg(long)]
    trust_source: bool,
    /// Import only the current memories and their links, without history
    #[arg(long)]
    no_history: bool,
    #[command(flatten)]
    notes: NoteImportArgs,
}

fn parse_on_conflict(word: &str) -> Result<OnConflict, &'static str> {
    word.parse().map_err(|_| "expected keep, version, merge or error")
}

pub async fn run(flags: Import, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let file = flags.file.filter(|file| file.as_os_str() != "-").map(files::expand_home);
    let require_no_export_flags = || {
        let problem = "--on-conflict, --trust-source and --no-history are for an export, and this is none";
        rules::require(
            flags.on_conflict.is_none() && !flags.trust_source && !flags.no_history,
            "file",
            problem,
        )
    };
    if let Some(folder) = file.as_ref().filter(|it| it.is_dir()) {
        require_no_export_flags()?;
        return crate::with_client(config, false, async |client| {
            flags.notes.import_folder(client, folder, invocation).await
        })
        .await;
    }
    let mut spool = SpooledExport::read(file.as_deref()).await?;
    if ["exportedAt", "memoryCount"].iter().any(|member| spool.header.contains_key(*member)) {
        require_no_export_flags()?;
        let mut entries = Vec::new();
        for mut batches in spool.batches(Section::Memories)? {
            while let Some(batch) = batches.next_batch()? {
                entries.extend(batch);
            }
        }
        let taking = async |client: &Client| {
            flags.notes.import_bundle(client, &spool.header, entries, invocation).await
        };
        return crate::with_client(config, false, taking).await;
    }
    let only_notes =
        "--project, --author, --overwrite and --dry-run are for a bundle or a folder, and this is an export";
    rules::require(!flags.notes.is_used(), "file", only_notes)?;
    if !spool.unimported.is_empty() {
        let rows = spool.unimported.join(", ");
        render::print_warning(&format!(
            "only memories and links are imported, so keep the file; it also has {rows}"
        ));
    }
    if spool.header.get("next").is_some_and(Value::is_string) {
        render::print_warning("this is only one page of mem0's memories; import the next ones too");
    }
    if spool.header.get("relations").and_then(Value::as_array).is_some_and(|it| !it.is_empty()) {
        render::print_warning("the relations of mem0's graph are not imported");
    }
    let keeps_authors = flags.trust_source || spool.is_legacy_database;
    crate::with_client(config, true, async |client| {
        let client = client_for_target_tenant(client, &spool).await?;
        let identity = client.call(WHOAMI, NoInput {}).await?;
        let sections = if flags.no_history {
            SECTIONS_WITHOUT_HISTORY.to_vec()
        } else {
            choose_sections(&spool, &identity)
        };
        let is_by_id =
            sections == [Section::Records] && flags.on_conflict.is_some_and(|it| it != OnConflict::Keep);
        rules::require(
            !is_by_id,
            "on_conflict",
            "history is merged by id and keeps every title; add --no-history",
        )?;
        let mut run = ImportRun {
            client,
            on_conflict: flags.on_conflict,
            trust_source: keeps_authors,
            tenant_id: identity.tenant.to_string(),
            progress: ProgressBar::new(sections.iter().map(|section| spool.count(*section)).sum()),
            total: ImportReport::default(),
            refused: 0,
            agents: BTreeMap::new(),
            missed_quorum: false,
        };
        for section in &sections {
            for mut batches in spool.batches(*section)? {
                while let Some(batch) = batches.next_batch()? {
                    run.send(*section, batch).await?;
                }
            }
        }
        if keeps_authors {
            run.enrol_agents().await?;
        } else if sections != [Section::Records]
            && !spool.is_from_mem0
            && run.total.imported > 0
            && !invocation.wants_json()
        {
            render::print_warning("the memories are now yours; --trust-source would have kept their owners");
        }
        run.report(&identity, sections == [Section::Records], invocation)
    })
    .await
}

/// Returns a client for the tenant to import into. If the operator names no tenant, the export's tenant is
/// created with the same id and name. A file is never allowed to select an existing tenant.
async fn client_for_target_tenant(client: &Client, spool: &SpooledExport) -> Result<Client> {
    let [id, name] =
        ["tenant_id", "tenant_name"].map(|member| spool.header.get(member).and_then(Value::as_str));
    let id = id.filter(|id| *id != TenantId::DEFAULT.to_string() && client.config().tenant.is_none());
    let Some(id) = id else { return Ok(client.clone()) };
    let known = match client.call(TENANT_LIST, NoInput {}).await {
        Err(refusal) if refusal.code == Code::Forbidden => return Ok(client.clone()),
        listed => listed?,
    };
    if let Some(tenant) = known.tenants.iter().find(|tenant| tenant.id.to_string() == id) {
        let name = &tenant.name;
        let problem =
            format_args!("the export says that it is of `{name}`; to import it there, give --tenant {name}");
        return Err(Error::invalid("tenant", problem).into());
    }
    let name = TenantNameRequest { name: name.unwrap_or_default().to_owned() };
    let creating =
        client.call(TENANT_CREATE, With(name, TenantCreateRequest { id: Some(id.to_owned()) })).await;
    creating.map_err(|error| {
        error.with_context_note("to import into a tenant that is there, name it with --tenant")
    })?;
    Ok(client.reconfigured(|config| config.tenant = Some(id.to_owned())))
}

/// Chooses the sections to import. History is imported only by the operator, from an unedited export of the
/// same tenant.
fn choose_sections(spool: &SpooledExport, identity: &WhoamiResponse) -> Vec<Section> {
    match spool.count(Section::Records) {
        0 => {}
        _ if spool.header.get("tenant_id").and_then(Value::as_str) != Some(&identity.tenant.to_string()) => {
            render::print_warning("this is another tenant's export, so history and signatures stay behind")
        }
        _ if !spool.is_unedited() => {
            render::print_warning("this export was edited, so history and signatures stay behind")
        }
        _ if !identity.is_operator => {
            render::print_warning("only the operator imports history and signatures, so they stay behind")
        }
        _ => return vec![Section::Records],
    }
    SECTIONS_WITHOUT_HISTORY.to_vec()
}

/// The state of one import across its batches.
struct ImportRun {
    client: Client,
    on_conflict: Option<OnConflict>,
    trust_source: bool,
    tenant_id: String,
    progress: ProgressBar,
    /// The totals over all batches, with only the first `MAX_LISTED` errors.
    total: ImportReport,
    refused: usize,
    /// The metadata of the memories in which ai-memory 0.10 stores its agents, by agent id.
    agents: BTreeMap<String, Value>,
    missed_quorum: bool,
}

impl ImportRun {
    async fn send(&mut self, section: Section, mut batch: Vec<Value>) -> Result<()> {
        let count = batch.len();
        // Reject items with a NUL character here, since one such item would fail the whole request.
        batch.retain(|item| {
            let checked = item.as_object().map_or(Ok(()), rules::no_nul);
            checked.map_err(|error| self.record_refusal(format!("{}: {error}", item["id"]))).is_ok()
        });
        for item in batch.iter_mut().filter_map(Value::as_object_mut) {
            for (_, end) in
                item.iter_mut().filter(|(name, _)| matches!(name.as_str(), "source_id" | "target_id"))
            {
                if let Some(id) = end.as_str().and_then(|old| self.total.merged_into.get(old)) {
                    *end = id.as_str().into();
                }
            }
        }
        // Only ownerless rows are ai-memory 0.10's agent records. This version's rows have owners, and any
        // writer could have stored one in `_agents`.
        let is_an_agent = |row: &&Value| row["namespace"] == "_agents" && row["owner"].is_null();
        for row in batch.iter().filter(|_| section == Section::Memories).filter(is_an_agent) {
            let agent = row["title"].as_str().and_then(|title| title.strip_prefix("agent:"));
            self.agents.extend(agent.map(|agent| (agent.to_owned(), row["metadata"].clone())));
        }
        let mut request = ImportRequest {
            on_conflict: self.on_conflict,
            trust_source: self.trust_source,
            tenant_id: Some(self.tenant_id.clone()),
            ..ImportRequest::default()
        };
        match section {
            Section::Memories => request.memories = batch,
            Section::Archived => request.archived = batch,
            Section::Links => request.links = batch,
            Section::Records => {
                request.records =
                    serde_json::from_value(batch.into()).map_err(|why| Error::invalid("records", why))?
            }
        }
        let reply = self.client.call_for_reply(IMPORT, request).await.map_err(|error| {
            match error.code.http_status() {
                429 | 500.. => error.with_context_note("what came before is imported; run it again to go on"),
                _ => error,
            }
        })?;
        self.missed_quorum |= reply.quorum_missed.is_some();
        let ImportReport { imported, links, deleted, merged_into, errors } = reply.body;
        self.total.imported += imported;
        self.total.links += links;
        self.total.deleted += deleted;
        self.total.merged_into.extend(merged_into);
        for error in errors {
            self.record_refusal(error);
        }
        self.progress.inc(count as u64);
        Ok(())
    }

    fn record_refusal(&mut self, error: String) {
        self.refused += 1;
        self.total.errors.extend((self.refused <= MAX_LISTED).then_some(error));
    }

    /// Registers the agents found in an ai-memory 0.10 export and binds their keys, so that they can keep
    /// signing. An agent that already has keys here is left unchanged.
    async fn enrol_agents(&mut self) -> Result<()> {
        if self.agents.is_empty() {
            return Ok(());
        }
        let known = self.client.call(AGENT_LIST, NoInput {}).await?.agents;
        for agent in known.iter().filter(|agent| !agent.keys.is_empty()) {
            self.agents.remove(&agent.registration.agent_id);
        }
        let is_known = |id: &str| known.iter().any(|agent| agent.registration.agent_id == id);
        for (id, facts) in std::mem::take(&mut self.agents) {
            let enrolling = async {
                if !is_known(&id) {
                    let registration = json!({ "agent_id": id, "agent_type": facts["agent_type"], "capabilities": facts["capabilities"] });
                    self.client.call_with_input(AGENT_REGISTER, into_object(registration)).await?;
                }
                if let Some(pubkey) = facts["agent_pubkey"].as_str() {
                    let request = BindKeyRequest {
                        agent_id: id.clone(),
                        pubkey: pubkey.to_owned(),
                        proof: None,
                        replace: false,
                    };
                    self.client.call(BIND_KEY, request).await?;
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = enrolling.await {
                self.record_refusal(format!("the agent {id}: {error}"));
            }
        }
        Ok(())
    }

    fn report(
        self,
        identity: &WhoamiResponse,
        with_history: bool,
        invocation: &Invocation<'_>,
    ) -> Result<()> {
        self.progress.finish_and_clear();
        let ImportReport { imported, links, deleted, errors, .. } = self.total;
        let tenant = &identity.tenant_name;
        if invocation.wants_json() {
            render::print_json(&json!({
                "tenant": tenant, "imported": imported, "links": links, "with_history": with_history,
                "deleted": deleted, "refused": self.refused, "errors": errors,
            }))?;
        } else {
            let how = if with_history { ", with their history" } else { "" };
            let deletes = if deleted > 0 { format!(", and {deleted} deletes") } else { String::new() };
            render::print(&format!(
                "imported {imported} memories and {links} links into the tenant {tenant}{how}{deletes}\n"
            ))?;
        }
        if self.missed_quorum {
            render::print_warning("too few other sites have all of this yet; they will catch up");
        }
        let refusal = format!("{} refused, and the rest imported:\n  {}", self.refused, errors.join("\n  "));
        if self.refused == 0 { Ok(()) } else { Err(Error::new(Code::ValidationFailed, refusal).into()) }
    }
}
