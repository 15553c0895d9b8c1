//! The `sync-daemon` command, for a site that can only dial out, and the `sync` command, which merges this
//! store with a database file.

use std::path::PathBuf;

use ai_memory_core::error::Error;
use ai_memory_core::files;
use ai_memory_core::model::{MAX_LISTED, TenantId, rules};
use ai_memory_engine::app::App;
use ai_memory_federation::mesh::protocol::LocalEndpoint;
use ai_memory_federation::mesh::{CompareMode, Endpoint, PeerLink, SharingTerms};
use ai_memory_federation::replication::Bounds;
use ai_memory_server::daemon;
use ai_memory_store::acl::tenants;
use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::json;

use super::federation;
use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Args)]
pub struct SyncDaemon {
    /// The URLs of peers that share the default tenant, in addition to those in the config file
    #[arg(long, value_name = "URL,URL", value_delimiter = ',')]
    peers: Vec<String>,
    /// The pause between sync rounds, in seconds
    #[arg(long, default_value_t = 2, value_name = "SECONDS")]
    interval: u64,
    /// The most journal entries in one request
    #[arg(long, default_value_t = 500, value_name = "COUNT")]
    batch_size: usize,
    /// This site's client certificate, which the peers have pinned
    #[arg(long, value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// The client certificate's private key
    #[arg(long, value_name = "FILE")]
    client_key: Option<PathBuf>,
    /// Never sent, since peers do not accept API keys. Accepted for compatibility with ai-memory 0.10
    #[arg(long, hide = true)]
    api_key: Option<String>,
}

pub async fn run_daemon(flags: SyncDaemon, invocation: &Invocation<'_>) -> Result<()> {
    let mut config = invocation.config()?;
    let settings = &mut config.federation;
    settings.urls = federation::without_blank_urls(flags.peers);
    settings.catchup_interval_secs = flags.interval;
    settings.writes_flag = Some(1);
    settings.cert = flags.client_cert.or(settings.cert.take());
    settings.key = flags.client_key.or(settings.key.take());
    settings.ca_cert = invocation.leaf().get_one("ca-cert").cloned().or(settings.ca_cert.take());
    daemon::run_sync_daemon(config, flags.batch_size).await
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum SyncDirection {
    /// Copy changes in both directions
    Merge,
    /// Copy changes from the file to this store
    Pull,
    /// Copy changes from this store to the file
    Push,
}

#[derive(Args)]
pub struct SyncFile {
    /// The SQLite store to sync with
    file: PathBuf,
    #[arg(long, short, default_value = "merge")]
    direction: SyncDirection,
    /// Also exchange principals, keys and rights. Signed memories need their signers' keys
    #[arg(long)]
    trust_source: bool,
    /// Say what differs, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn sync_file(flags: SyncFile, invocation: &Invocation<'_>) -> Result<()> {
    let mut own = invocation.config()?;
    let file = files::expand_home(&flags.file);
    let file =
        file.canonicalize().map_err(|_| Error::not_found(format_args!("the store {}", file.display())))?;
    rules::require(file.metadata()?.len() > 0, "file", "is empty, and so no store")?;
    rules::require(
        own.url.is_none(),
        "url",
        "`sync` works on the database itself; give --db or --store-url",
    )?;
    rules::require(!own.store_location()?.is_the_file(&file), "file", "is this store itself")?;
    own.federation.writes_flag = Some(0);
    let mut other = own.clone();
    other.insist_on_file(file);
    // Do not give the other store the configured index folder: a copy has the same site id, so the two would
    // share one index.
    other.index.dir = None;
    let other = App::open(other).await?;
    let own = App::open(own).await?;
    let outcome = merge(&own, &other, &flags, invocation).await;
    for app in [own, other] {
        daemon::flush_and_close(&app, true).await;
    }
    outcome
}

async fn merge(own: &App, other: &App, flags: &SyncFile, invocation: &Invocation<'_>) -> Result<()> {
    let all = Bounds::every_namespace(flags.trust_source);
    let unless = |direction| if flags.direction == direction { Bounds::default() } else { all.clone() };
    let theirs = SharingTerms::both_ways(all.clone());
    let ours = SharingTerms { send: unless(SyncDirection::Pull), receive: unless(SyncDirection::Push) };
    let host = |app: &App, tenant: TenantId, terms: &SharingTerms| LocalEndpoint {
        store: app.mesh.store().clone(),
        tenant,
        peer: "file".to_owned(),
        terms: terms.clone(),
        quarantines: false,
    };
    let known = tenants::all(&own.db).await?;
    let mut merged = Vec::new();
    let mut refused = Vec::new();
    let mut skipped = Vec::new();
    for tenant in tenants::all(&other.db).await? {
        if known.iter().all(|known| known.id != tenant.id) {
            skipped.push(format!("{} ({})", tenant.name, tenant.id));
            continue;
        }
        let link = PeerLink::new(
            host(own, tenant.id, &ours),
            Endpoint::Local(host(other, tenant.id, &theirs)),
            &theirs,
        );
        let found =
            link.compare(if flags.dry_run { CompareMode::ReportOnly } else { CompareMode::Repair }).await?;
        merged.push(json!({ "name": tenant.name, "lacking_here": found.lacking_here, "lacking_there": found.lacking_there, "copied": found.repaired, "refused": found.refused }));
        refused.extend(
            found.refusals.into_iter().map(|it| json!({ "record": it.key.to_string(), "detail": it.reason })),
        );
    }
    let listed = &refused[..refused.len().min(MAX_LISTED)];
    render::show(
        &json!({ "dry_run": flags.dry_run, "tenants": merged, "refused": listed, "skipped": skipped }),
        invocation,
    )?;
    if !skipped.is_empty() && !invocation.wants_json() {
        render::print_warning(
            "only the file has the skipped tenants; `tenants create NAME --id ID` makes one here",
        );
    }
    let hint = if flags.trust_source { "" } else { "; if they are signed, --trust-source brings their keys" };
    anyhow::ensure!(
        refused.is_empty(),
        "some records were refused ({}), and the rest were merged{hint}",
        refused.len()
    );
    Ok(())
}
