//! The commands that work on a whole database: `backup`, `restore`, `migrate` and `schema-init`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use ai_memory_admin::transfer::restore::{self, RestoreOptions};
use ai_memory_admin::transfer::{backup, migration};
use ai_memory_core::config::{Config, StoreLocation};
use ai_memory_core::error::{Code, Error};
use ai_memory_core::files;
use ai_memory_core::model::rules;
use ai_memory_engine::app::App;
use ai_memory_federation::replication;
use ai_memory_server::daemon;
use ai_memory_store::db::Db;
use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::output::render;
use crate::shared_flags::Invocation;

#[derive(Subcommand)]
pub enum StoreAction {
    /// Back up the whole store to a file. The store can stay in use
    Backup {
        /// The folder to write the backup to
        #[arg(long, default_value = "backups", value_name = "FOLDER")]
        to: PathBuf,
        /// The number of backups to keep in the folder
        #[arg(long, default_value = "48", value_name = "COUNT")]
        keep: NonZeroUsize,
    },
    /// Replace the store with a backup. The store can stay in use
    Restore(Restore),
    /// Move the whole store to another database, SQLite or Postgres
    Migrate(Migrate),
    /// Create or upgrade the database schema
    SchemaInit {
        /// Ignored, since the schema suits any model. Accepted for compatibility with ai-memory 0.10
        #[arg(long, hide = true)]
        embedding_dim: Option<u32>,
    },
}

#[derive(Args)]
pub struct Restore {
    /// A backup file, or a folder whose newest backup to restore
    #[arg(long, value_name = "PATH")]
    from: PathBuf,
    /// Also undo the deletes, purges and changes of rights made since the backup
    #[arg(long)]
    exact: bool,
    /// Do not verify the backup's checksum
    #[arg(long)]
    skip_verify: bool,
    /// Do not save a copy of the replaced store beside the backup
    #[arg(long)]
    discard_replaced: bool,
}

#[derive(Args)]
pub struct Migrate {
    /// The source database: postgres://…, sqlite://… or a file [default: the configured store]
    #[arg(long, value_name = "URL", required_unless_present = "to")]
    from: Option<String>,
    /// The destination database, in the same form as --from. It must be empty, or an earlier state of the
    /// source [default: the configured store]
    #[arg(long, value_name = "URL")]
    to: Option<String>,
    /// Check both databases and say what would be copied, but copy nothing
    #[arg(long)]
    dry_run: bool,
    /// Ignored. Accepted for compatibility with ai-memory 0.10
    #[arg(long, hide = true)]
    batch: Option<usize>,
    #[arg(long, hide = true)]
    namespace: Option<String>,
}

pub async fn run(action: StoreAction, invocation: &Invocation<'_>) -> Result<()> {
    let config = invocation.config()?;
    let words = &invocation.command_path;
    let problem = format_args!("`{words}` works on the database itself; give --db or --store-url");
    rules::require(config.url.is_none(), "url", problem)?;
    match action {
        StoreAction::Backup { to, keep } => {
            let db = Db::open_unmigrated(&config.store_location()?, &config.limits).await?;
            let taken = backup::create(&db, &files::expand_home(to), keep).await;
            db.close().await;
            render::show(&json!(taken?), invocation)
        }
        StoreAction::Restore(flags) => restore(flags, config, invocation).await,
        StoreAction::Migrate(flags) => migrate(flags, &config, invocation).await,
        StoreAction::SchemaInit { .. } => {
            let db = Db::open(&config.store_location()?, &config.limits).await?;
            // Open the full app only if an upgrade is unfinished, because that needs the site's key and
            // initializing an empty database must not.
            if replication::has_stale_heads(&db).await? {
                App::open(config).await?.db.close().await;
            }
            let mut report = json!(db.schema().await?);
            report["database"] = db.engine().into();
            db.close().await;
            render::show(&report, invocation)
        }
    }
}

async fn restore(flags: Restore, mut config: Config, invocation: &Invocation<'_>) -> Result<()> {
    let advice = "a tenant is chosen in the settings, and `restore` takes every tenant; unset it to go on";
    rules::require(config.tenant.is_none(), "tenant", advice)?;
    let file = backup::find(&files::expand_home(flags.from)).await?;
    rules::require(!config.store_location()?.is_the_file(&file), "from", "is the store itself")?;
    if !flags.skip_verify {
        backup::verify(&file)?;
    }
    config.federation.writes_flag = Some(0);
    let mut set_aside = None;
    if let StoreLocation::Sqlite(store) = config.store_location()?
        && let Some(damage) = restore::find_damage(&store).await?
    {
        restore::require_usable(&file, &config.limits).await?;
        let folder = set_aside.insert(restore::move_damaged_store(&store)?).display();
        render::print_warning(&format!(
            "the store is damaged ({damage}), and is now in {folder}. Deletes, purges and revocations since the backup \
         cannot be read from it, so make them again"
        ));
    }
    let advise = |cause: anyhow::Error| match cause.downcast_ref::<Error>() {
        Some(error) if error.code == Code::Internal => {
            cause.context("if the database is damaged, restore into an empty one")
        }
        _ => cause,
    };
    let app = App::open(config).await.map_err(advise)?;
    let options = RestoreOptions { is_exact: flags.exact, discards_replaced: flags.discard_replaced };
    let restored = restore::restore(&app, &file, options).await;
    daemon::flush_and_close(&app, true).await;
    let restored = restored.map_err(advise)?;
    let mut report = json!(restored);
    if let Some(folder) = set_aside {
        report["set_aside"] = json!(folder);
    }
    render::show(&report, invocation)?;
    anyhow::ensure!(
        restored.not_kept.is_empty(),
        "the store is restored, but for what is listed as not kept"
    );
    Ok(())
}

async fn migrate(flags: Migrate, config: &Config, invocation: &Invocation<'_>) -> Result<()> {
    let advice = "a migration is of the whole store; `export --namespace` and `import` move a part";
    rules::require(flags.namespace.is_none(), "namespace", advice)?;
    let locate = |given: Option<String>| match given {
        Some(url) if url.contains("://") || url.starts_with("sqlite:") => StoreLocation::from_url(url),
        Some(file) => Ok(StoreLocation::Sqlite(files::expand_home(file))),
        None => config.store_location(),
    };
    let from = locate(flags.from)?;
    let to = locate(flags.to)?;
    let is_the_same = match (&from, &to) {
        (StoreLocation::Postgres(from), StoreLocation::Postgres(to)) => from == to,
        (StoreLocation::Sqlite(file), _) => to.is_the_file(file),
        _ => false,
    };
    rules::require(!is_the_same, "to", "is the source itself")?;
    let source = Db::open_unmigrated(&from, &config.limits).await.context("--from")?;
    let target = match &to {
        StoreLocation::Sqlite(file) if flags.dry_run && !file.exists() => None,
        _ => Some(Db::open(&to, &config.limits).await.context("--to")?),
    };
    if let Some(target) = &target {
        target.schema().await?.require_current().context("--to")?;
    }
    let migrated = migration::migrate(&source, target.as_ref(), flags.dry_run).await;
    for db in target.iter().chain([&source]) {
        db.close().await;
    }
    let migrated = migrated?;
    render::show(&json!(migrated), invocation)?;
    anyhow::ensure!(
        migrated.still_changing.is_empty(),
        "the source was written to meanwhile; stop what uses it, and run this again"
    );
    Ok(())
}
