//! The flags that every command takes, and how they override the configuration.

use std::path::PathBuf;

use ai_memory_catalog::TENANT;
use ai_memory_core::config::{Config, FeatureTier};
use ai_memory_core::files;
use ai_memory_engine::app::Op;
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use strum::VariantArray;

pub const TIER: &str = "tier";
const AGENT: &str = "caller";
const DAEMON: &str = "daemon";
pub const REMOTE: &str = "remote";
pub(crate) const HEADING: &str = "Store and identity";

pub fn feature_tiers() -> impl Iterator<Item = &'static str> {
    FeatureTier::VARIANTS.iter().map(Into::into)
}

pub fn add_shared_flags(root: Command) -> Command {
    let global = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help).global(true).help_heading(HEADING)
    };
    let path = |name, value, help| global(name, value, help).value_parser(value_parser!(PathBuf));
    let url = Arg::new(DAEMON)
        .long("url")
        .value_name("URL")
        .help("Use this daemon, and no local store [env: AI_MEMORY_URL, with AI_MEMORY_API_KEY]");
    add_shell_flags(add_at_every_level(root, &[url]).args([
        path("db", "FILE", "Use this SQLite file [env: AI_MEMORY_DB]"),
        global(
            "store-url",
            "URL",
            "Use this Postgres database [env: AI_MEMORY_STORE_URL_FILE, AI_MEMORY_STORE_URL]",
        ),
        path("ca-cert", "FILE", "Trust this private CA for the daemon [env: AI_MEMORY_CA_CERT]"),
        path("config", "FILE", "Read this, and not ~/.config/ai-memory/config.toml [env: AI_MEMORY_CONFIG]"),
        path("key-dir", "FOLDER", "Where signing keys are kept [env: AI_MEMORY_KEY_DIR]"),
    ]))
}

/// Adds the shared flags that do not select a store. The interactive shell takes only these, since its store
/// is already open.
pub fn add_shell_flags(root: Command) -> Command {
    let json = Arg::new("json").long("json").help("Print JSON").action(ArgAction::SetTrue).global(true);
    let agent =
        Arg::new(AGENT).long("agent-id").value_name("ID").help("Act as this agent [env: AI_MEMORY_AGENT_ID]");
    let tier = Arg::new(TIER)
        .long("tier")
        .help("Which models to use [env: AI_MEMORY_TIER]")
        .action(ArgAction::Append)
        .value_parser(PossibleValuesParser::new(feature_tiers()));
    let tenant = Arg::new(TENANT)
        .long(TENANT)
        .value_name("NAME")
        .help("As the operator, act in this tenant [env: AI_MEMORY_TENANT]");
    add_at_every_level(root.arg(json), &[agent, tenant, tier])
}

/// Adds flags to a command and all its subcommands, except where a command has its own flag of that name.
/// Such clashes with operations' fields are why these flags cannot be clap globals.
fn add_at_every_level(mut command: Command, flags: &[Arg]) -> Command {
    for flag in flags {
        if !command.get_arguments().any(|own| own.get_long() == flag.get_long()) {
            command = command.arg(flag.clone().help_heading(HEADING));
        }
    }
    command.mut_subcommands(|inner| add_at_every_level(inner, flags))
}

/// A shared flag and its value, to be passed to another process as a flag or an environment variable.
pub struct ForwardedFlag {
    pub flag: &'static str,
    /// The equivalent environment variable, without its `AI_MEMORY_` prefix.
    pub variable: &'static str,
    pub value: String,
}

/// A parsed command line.
pub struct Invocation<'a> {
    /// The subcommand names joined by spaces, such as `archive restore`.
    pub command_path: String,
    /// The root's matches, then each subcommand's.
    levels: Vec<&'a ArgMatches>,
}

impl<'a> Invocation<'a> {
    pub fn new(root: &'a ArgMatches) -> Self {
        let mut words = Vec::new();
        let mut levels = vec![root];
        let mut level = root;
        while let Some((word, next)) = level.subcommand() {
            words.push(word);
            levels.push(next);
            level = next;
        }
        Self { command_path: words.join(" "), levels }
    }

    pub fn root(&self) -> &ArgMatches {
        self.levels[0]
    }

    pub fn leaf(&self) -> &ArgMatches {
        self.levels[self.levels.len() - 1]
    }

    /// Returns the operation that the command names, if any. A group without a subcommand means its `list`
    /// operation.
    pub fn op(&self) -> Option<&'static Op> {
        let spelled = |words: &str| ai_memory_catalog::ops().iter().find(|op| op.cli.words == words);
        spelled(&self.command_path).or_else(|| spelled(&format!("{} list", self.command_path)))
    }

    pub fn wants_json(&self) -> bool {
        self.leaf().get_flag("json")
    }

    /// Returns the values given for an argument at any level of the command, outermost first.
    pub fn values(&self, id: &str) -> impl Iterator<Item = &String> {
        self.levels.iter().filter_map(move |level| level.try_get_many::<String>(id).ok().flatten()).flatten()
    }

    /// Whether a shared flag was given. `flag` is its name without the leading `--`.
    pub fn has_shared_flag(&self, flag: &str) -> bool {
        match flag {
            "json" => self.wants_json(),
            "db" | "ca-cert" | "config" | "key-dir" => {
                self.leaf().try_get_one::<PathBuf>(flag).is_ok_and(|path| path.is_some())
            }
            "url" => self.values(DAEMON).next().is_some(),
            "agent-id" => self.values(AGENT).next().is_some(),
            TIER => self.feature_tier().is_some(),
            _ => self.values(flag).next().is_some(),
        }
    }

    /// Returns the feature tier given with `--tier`. That flag also takes a memory's or a page's tier, and a
    /// value that could be either, such as `semantic`, goes to the operation.
    fn feature_tier(&self) -> Option<FeatureTier> {
        let is_its_own = |word: &str| self.op().is_some_and(|op| crate::arguments::is_own_tier(op, word));
        self.values(TIER).filter(|word| !is_its_own(word)).filter_map(|word| word.parse().ok()).last()
    }

    /// Overrides the configured agent and tenant with `--agent-id` and `--tenant`.
    pub fn apply_caller_flags(&self, config: &mut Config) {
        config.identity.agent_id = self.values(AGENT).last().cloned().or(config.identity.agent_id.take());
        config.tenant = self.values(TENANT).last().cloned().or(config.tenant.take());
    }

    /// Returns the given flags that select a store or a caller, so that they can be passed on to another
    /// process.
    pub fn forwarded_flags(&self) -> Result<Vec<ForwardedFlag>> {
        let mut choices = Vec::new();
        for (flag, variable) in
            [("db", "DB"), ("config", "CONFIG"), ("ca-cert", "CA_CERT"), ("key-dir", "KEY_DIR")]
        {
            let path = self
                .leaf()
                .get_one::<PathBuf>(flag)
                .map(|path| std::path::absolute(files::expand_home(path)));
            choices.extend(path.transpose()?.map(|path| ForwardedFlag {
                flag,
                variable,
                value: path.to_string_lossy().into_owned(),
            }));
        }
        let texts = [
            ("store-url", "store-url", "STORE_URL"),
            (DAEMON, "url", "URL"),
            (AGENT, "agent-id", "AGENT_ID"),
            (TENANT, TENANT, "TENANT"),
            (TIER, TIER, "TIER"),
        ];
        let given = |(id, flag, variable)| {
            Some(ForwardedFlag { flag, variable, value: self.values(id).last()?.clone() })
        };
        Ok(choices.into_iter().chain(texts.into_iter().filter_map(given)).collect())
    }

    /// Returns the settings file named by `--config` or `AI_MEMORY_CONFIG`, if any.
    pub fn config_file(&self) -> Option<PathBuf> {
        self.leaf()
            .get_one("config")
            .cloned()
            .or_else(|| ai_memory_core::config::variable("CONFIG").map(Into::into))
    }

    /// Loads the configuration, and overrides it with the shared flags.
    pub fn config(&self) -> Result<Config> {
        let path = |id: &str| self.leaf().get_one::<PathBuf>(id).cloned();
        let mut config = Config::load(self.config_file().as_deref())?;
        if let Some(file) = path("db") {
            config.insist_on_file(file);
        }
        if let Some(url) = self.values("store-url").last() {
            config.store_url = Some(url.clone());
            config.url = None;
        }
        if let Some(folder) = path("key-dir") {
            config.identity.set_key_dir(folder);
        }
        config.url = self.values(DAEMON).chain(self.values(REMOTE)).last().cloned().or(config.url);
        config.remote.ca_cert = path("ca-cert").or(config.remote.ca_cert);
        self.apply_caller_flags(&mut config);
        config.tier = self.feature_tier().unwrap_or(config.tier);
        Ok(config)
    }
}
