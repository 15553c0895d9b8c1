//! Refuses a flag that all commands share where it would have no effect. `restore --tenant red` must not
//! restore every tenant.

use anyhow::Result;

use super::arguments::is_set;
use super::settings::Invocation;
use crate::config::{Config, FeatureTier};
use crate::error::Error;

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
        ["identity", "export-pub"] => "ca-cert tenant tier",
        ["backup" | "migrate"] => "ca-cert key-dir agent-id tenant tier",
        ["restore" | "schema-init" | "sync"] => "ca-cert agent-id tenant tier",
        ["serve"] => "url ca-cert agent-id tenant",
        ["sync-daemon"] => "url agent-id tenant",
        ["curator"] if has("stays") => "ca-cert agent-id tenant",
        ["federation", "init"] => "url ca-cert agent-id tenant tier",
        ["bench", ..] => "ca-cert agent-id tenant",
        ["dashboard"] => "ca-cert json",
        ["login"] => "db store-url tier",
        ["logout"] => "db store-url url tier",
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
        None => Ok(()),
    }
}

/// For an operation, which runs either on a daemon or on a local store.
pub fn refuse_for_the_store(invocation: &Invocation<'_>, config: &Config) -> Result<()> {
    let (unused, place): (&[&str], _) = match config.url {
        Some(_) if asks_for_words(invocation, config) => {
            (&["db", "store-url"], "on a daemon, which has its own")
        }
        Some(_) => (&["db", "store-url", "tier"], "on a daemon, which has its own"),
        None => (&["ca-cert"], "without a daemon"),
    };
    unused
        .iter()
        .find(|flag| invocation.has_shared_flag(flag))
        .map_or(Ok(()), |flag| Err(no_effect(flag, place)))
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
