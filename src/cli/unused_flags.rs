//! Rejects a shared flag where it would have no effect. For example, `restore --tenant red` must not silently
//! restore every tenant.

use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_core::error::Error;
use anyhow::Result;

use crate::arguments::is_set;
use crate::shared_flags::Invocation;

const ON_A_DAEMON: &str = "on a daemon, which has its own";

/// Returns the shared flags that the invoked command does not read, separated by spaces. The first matching
/// arm applies.
fn flags_ignored_by(invocation: &Invocation<'_>) -> &'static str {
    let has = |switch: &str| is_set(invocation.leaf(), switch);
    let words = Vec::from_iter(invocation.command_path.split(' '));
    match words[..] {
        ["completions" | "man" | "reference" | "try"] => {
            "db store-url url ca-cert config key-dir agent-id tenant tier json"
        }
        ["openapi"] => "db store-url url ca-cert config key-dir agent-id tenant tier",
        ["config", _] => "db store-url url ca-cert key-dir agent-id tenant tier",
        ["fetch-models"] | ["bench", "embed"] => "db store-url url ca-cert key-dir agent-id tenant",
        ["capability", "attenuate" | "inspect"] => "db store-url url ca-cert key-dir agent-id tenant tier",
        ["capability", _] | ["identity", "list"] | ["rules", "keygen"] | ["verify-forensic-bundle"] => {
            "db store-url url ca-cert agent-id tenant tier"
        }
        ["identity", "generate"] if has("bind") => "tier",
        ["identity", "generate" | "import"] => "db store-url url ca-cert tenant tier",
        ["identity", "export-pub"] => "db store-url ca-cert tenant tier",
        ["backup" | "migrate"] => "ca-cert key-dir agent-id tenant tier",
        ["sync"] => "url ca-cert agent-id tenant tier",
        ["restore" | "schema-init"] => "ca-cert agent-id tenant tier",
        ["serve"] => "url ca-cert agent-id tenant",
        ["sync-daemon"] => "url agent-id tenant",
        ["curator"] if has("stays") => "ca-cert agent-id tenant",
        ["federation", "init"] if has("new_site_id") => "url ca-cert agent-id tenant tier",
        ["federation", "init"] => "db store-url url ca-cert agent-id tenant tier",
        ["bench"] if has("in_store") => "ca-cert agent-id tenant",
        ["bench", ..] => "db store-url url ca-cert agent-id tenant",
        ["setup"] => "json",
        ["resident"] => "url ca-cert agent-id tenant json",
        ["dashboard"] => "ca-cert json",
        ["login"] => "db store-url agent-id tenant tier",
        ["logout"] => "db store-url url agent-id tenant tier",
        ["projects", "use"] => "db store-url tier",
        ["federation", "take-over"] => "",
        ["tenants" | "federation" | "health", ..]
            if invocation.op().is_some_and(|op| !op.has_field("tenant")) =>
        {
            "tenant"
        }
        _ => "",
    }
}

/// Fails if the command was given a shared flag that it does not read.
pub fn reject(invocation: &Invocation<'_>) -> Result<()> {
    let words = &invocation.command_path;
    match flags_ignored_by(invocation).split_whitespace().find(|flag| invocation.has_shared_flag(flag)) {
        Some("tenant") if matches!(&**words, "backup" | "restore" | "migrate") => Err(no_effect_error(
            "tenant",
            format_args!("on `{words}`, which takes every tenant; `export` and `import` take one"),
        )),
        Some(flag) => Err(no_effect_error(flag, format_args!("on `{words}`"))),
        None => reject_conflicting(invocation),
    }
}

/// Rejects `--db` or `--store-url` with `--url`, since a daemon has its own database, and `--ca-cert` without
/// a daemon.
fn reject_conflicting(invocation: &Invocation<'_>) -> Result<()> {
    // `hook` must never fail, and `sync-daemon` uses `--ca-cert` to verify its peers.
    if matches!(&*invocation.command_path, "hook" | "sync-daemon") {
        return Ok(());
    }
    let has = |flag: &&str| invocation.has_shared_flag(flag);
    if let Some(flag) = ["db", "store-url"].into_iter().find(has).filter(|_| has(&"url")) {
        return Err(no_effect_error(flag, ON_A_DAEMON));
    }
    if has(&"ca-cert") && invocation.config()?.url.is_none() {
        return Err(no_effect_error("ca-cert", "without a daemon"));
    }
    Ok(())
}

/// Rejects `--db`, `--store-url` and `--tier` when an operation runs on a daemon, including one selected by a
/// login or a setting.
pub fn reject_for_remote_store(invocation: &Invocation<'_>, config: &Config) -> Result<()> {
    let is_unused = |flag: &&str| {
        invocation.has_shared_flag(flag) && (*flag != "tier" || !wants_keyword_match(invocation, config))
    };
    let unused = ["db", "store-url", "tier"].into_iter().find(is_unused).filter(|_| config.url.is_some());
    unused.map_or(Ok(()), |flag| Err(no_effect_error(flag, ON_A_DAEMON)))
}

/// Whether `--tier keyword` was given to an operation that can match by words alone. A daemon chooses its own
/// models, but `recall --tier keyword` can still ask it to use none.
pub fn wants_keyword_match(invocation: &Invocation<'_>, config: &Config) -> bool {
    invocation.has_shared_flag("tier")
        && config.tier == FeatureTier::Keyword
        && invocation.op().is_some_and(|op| op.has_field("match_by"))
}

fn no_effect_error(flag: &str, context: impl std::fmt::Display) -> anyhow::Error {
    Error::invalid(flag, format_args!("--{flag} has no effect {context}")).into()
}
