//! Refuses a flag that all commands share where it would have no effect. `restore --tenant red` must not
//! restore every tenant.

use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_core::error::Error;
use anyhow::Result;

use crate::arguments::is_set;
use crate::settings::Invocation;

const ON_A_DAEMON: &str = "on a daemon, which has its own";

/// The flags that a command does not read. The first row that fits its words decides.
fn unused_by(invocation: &Invocation<'_>) -> &'static str {
    let has = |switch: &str| is_set(invocation.leaf(), switch);
    let words = Vec::from_iter(invocation.words.split(' '));
    match words[..] {
        ["completions" | "man" | "try"] => {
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

pub fn refuse(invocation: &Invocation<'_>) -> Result<()> {
    let words = &invocation.words;
    match unused_by(invocation).split_whitespace().find(|flag| invocation.has_shared_flag(flag)) {
        Some("tenant") if matches!(&**words, "backup" | "restore" | "migrate") => Err(no_effect(
            "tenant",
            format_args!("on `{words}`, which takes every tenant; `export` and `import` take one"),
        )),
        Some(flag) => Err(no_effect(flag, format_args!("on `{words}`"))),
        None => refuse_in_combination(invocation),
    }
}

/// A daemon has its own database, and only a daemon has a certificate.
fn refuse_in_combination(invocation: &Invocation<'_>) -> Result<()> {
    // A hook must not fail, and `sync-daemon` trusts the CA for its peers.
    if matches!(&*invocation.words, "hook" | "sync-daemon") {
        return Ok(());
    }
    let has = |flag: &&str| invocation.has_shared_flag(flag);
    if let Some(flag) = ["db", "store-url"].into_iter().find(has).filter(|_| has(&"url")) {
        return Err(no_effect(flag, ON_A_DAEMON));
    }
    if has(&"ca-cert") && invocation.config()?.url.is_none() {
        return Err(no_effect("ca-cert", "without a daemon"));
    }
    Ok(())
}

/// For an operation, whose daemon may also be that of a login or a setting.
pub fn refuse_for_the_store(invocation: &Invocation<'_>, config: &Config) -> Result<()> {
    let is_unused = |flag: &&str| {
        invocation.has_shared_flag(flag) && (*flag != "tier" || !asks_for_words(invocation, config))
    };
    let unused = ["db", "store-url", "tier"].into_iter().find(is_unused).filter(|_| config.url.is_some());
    unused.map_or(Ok(()), |flag| Err(no_effect(flag, ON_A_DAEMON)))
}

/// A daemon has chosen its models, but `recall --tier keyword` can still ask it to use none.
pub fn asks_for_words(invocation: &Invocation<'_>, config: &Config) -> bool {
    invocation.has_shared_flag("tier")
        && config.tier == FeatureTier::Keyword
        && invocation.op().is_some_and(|op| op.has_field("match_by"))
}

fn no_effect(flag: &str, place: impl std::fmt::Display) -> anyhow::Error {
    Error::invalid(flag, format_args!("--{flag} has no effect {place}")).into()
}
