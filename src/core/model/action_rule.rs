//! Rules about what an agent does outside its memory, such as commands that it runs.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Glob, Object, TenantId, Tier, UnixTime, into_object, rules};
use crate::error::{Error, Result};
use crate::string_enum;

/// The `custom` action kind under which every write of a memory is checked against the rules.
pub const MEMORY_WRITE: &str = "memory_write";

string_enum! {
    ActionKind { Bash, FilesystemWrite, NetworkRequest, ProcessSpawn, Custom }
}

string_enum! {
    /// The effect of a matching rule: `refuse` and `escalate` stop the action, `warn` asks for confirmation,
    /// and `log` only records it.
    Severity { Refuse, Escalate, Warn, Log }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ActionRule {
    pub id: String,
    pub kind: ActionKind,
    #[schema(value_type = Object)]
    pub matcher: Object,
    pub severity: Severity,
    pub reason: String,
    pub enabled: bool,
    pub removed: bool,
    /// The rule's version. It increases with each change, so that an old signature cannot undo a change.
    pub version: u32,
    pub created_by: String,
    pub created_at: UnixTime,
}

/// What an agent is about to do.
#[derive(Clone, Default, Deserialize, ToSchema)]
pub struct ActionDetails {
    /// For `bash`, the command line.
    pub command: Option<String>,
    /// For `filesystem_write`, the file's path.
    pub path: Option<String>,
    /// The folder that a relative path starts from.
    pub cwd: Option<String>,
    /// For `network_request`, the host's name.
    pub host: Option<String>,
    /// For `process_spawn`, the program.
    pub binary: Option<String>,
    /// For `process_spawn`, the program's arguments.
    #[serde(default)]
    pub args: Vec<String>,
    /// The free space on the agent's disk, in GiB. The CLI measures it.
    pub disk_free_gib: Option<f64>,
    /// For `custom`, the name of the kind of action.
    pub custom_kind: Option<String>,
    /// For `custom`, the namespace concerned.
    pub namespace: Option<String>,
    /// For `custom`, the title concerned.
    pub title: Option<String>,
    /// For `custom`, the tier concerned.
    pub tier: Option<Tier>,
}

impl ActionDetails {
    /// Fails unless the main field for this kind of action is given. Without it no rule would match, so any
    /// action would be allowed.
    pub fn require_subject(&self, kind: ActionKind) -> Result<()> {
        let (field, subject) = match kind {
            ActionKind::Bash => ("command", &self.command),
            ActionKind::FilesystemWrite => ("path", &self.path),
            ActionKind::NetworkRequest => ("host", &self.host),
            ActionKind::ProcessSpawn => ("binary", &self.binary),
            ActionKind::Custom => ("custom_kind", &self.custom_kind),
        };
        rules::require(subject.is_some(), field, format_args!("is required for the kind {kind}"))
    }

    /// Returns `path` resolved against `cwd`, with `/` as the separator and without `.` or `..` segments.
    fn normalized_path(&self) -> Option<String> {
        let path = self.path.as_deref()?;
        let is_absolute = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
        let whole =
            self.cwd.as_ref().filter(|_| !is_absolute).map_or(path.to_owned(), |cwd| format!("{cwd}/{path}"));
        let mut parts = Vec::new();
        for part in whole.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        Some(format!("{}{}", if whole.starts_with(['/', '\\']) { "/" } else { "" }, parts.join("/")))
    }
}

/// The parsed form of a rule's `matcher`, which decides whether the rule applies to an action.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Matcher {
    Bash {
        #[serde(alias = "command_regex")]
        command_substring: String,
    },
    FilesystemWrite {
        glob: Glob,
    },
    NetworkRequest {
        host: Glob,
    },
    ProcessSpawn {
        binary: String,
        args_contain: Option<String>,
        disk_free_min_gib: Option<f64>,
    },
    Custom {
        kind: String,
        namespace_glob: Option<Glob>,
        tier: Option<Tier>,
        title_contains: Option<String>,
    },
}

impl Matcher {
    pub fn matches(&self, action: &ActionDetails) -> bool {
        let holds = |text: &Option<String>, part: &str| text.as_ref().is_some_and(|text| text.contains(part));
        match self {
            Self::Bash { command_substring } => holds(&action.command, command_substring),
            Self::FilesystemWrite { glob } => {
                action.normalized_path().is_some_and(|path| glob.matches(&path))
            }
            Self::NetworkRequest { host } => action
                .host
                .as_ref()
                .is_some_and(|name| host.matches(&name.trim_end_matches('.').to_lowercase())),
            Self::ProcessSpawn { binary, args_contain, disk_free_min_gib } => {
                let is_it = |program: &String| {
                    program == binary || program.rsplit(['/', '\\']).next() == Some(binary)
                };
                action.binary.as_ref().is_some_and(is_it)
                    && args_contain.as_ref().is_none_or(|part| action.args.join(" ").contains(part))
                    && disk_free_min_gib
                        .is_none_or(|least| action.disk_free_gib.is_some_and(|free| free < least))
            }
            Self::Custom { kind, namespace_glob, tier, title_contains } => {
                action.custom_kind.as_ref() == Some(kind)
                    && namespace_glob
                        .iter()
                        .all(|glob| action.namespace.iter().any(|name| glob.matches_name(name)))
                    && tier.is_none_or(|tier| action.tier == Some(tier))
                    && title_contains.as_ref().is_none_or(|part| holds(&action.title, part))
            }
        }
    }
}

impl ActionRule {
    pub fn compile(&self) -> Result<Matcher> {
        let mut matcher = self.matcher.clone();
        if let Some(Value::String(host)) = matcher.get_mut("host") {
            *host = host.to_lowercase();
        }
        serde_json::from_value(json!({ self.kind.to_string(): matcher }))
            .map_err(|why| Error::invalid("matcher", why))
    }

    pub fn validate(&self) -> Result<()> {
        const MAX_BYTES: usize = 4096;
        rules::memory_id("id", &self.id)?;
        rules::text("reason", &self.reason, MAX_BYTES)?;
        rules::short_text("created_by", &self.created_by)?;
        rules::text("matcher", &serde_json::to_string(&self.matcher)?, MAX_BYTES)?;
        let Matcher::FilesystemWrite { glob } = self.compile()? else { return Ok(()) };
        let glob = glob.as_str();
        let can_match = glob.starts_with(['/', '{']) || glob.starts_with("**") || glob.get(1..2) == Some(":");
        rules::require(can_match, "matcher", "a glob meets whole paths, so start it with `/` or `**/`")
    }

    /// Returns the bytes that the operator's key signs for this rule.
    pub fn signing_payload(&self, tenant: TenantId) -> Result<Vec<u8>> {
        Ok(serde_json_canonicalizer::to_vec(
            &json!({ "_dst": "ai-memory/rule/v1", "rule": self, "tenant": tenant }),
        )?)
    }

    /// The rules that every tenant starts with, all disabled.
    pub fn default_rules() -> [Self; 4] {
        let seed = |id: &str, kind, matcher: Value, reason: &str| Self {
            id: id.to_owned(),
            kind,
            matcher: into_object(matcher),
            severity: Severity::Refuse,
            reason: reason.to_owned(),
            enabled: false,
            removed: false,
            version: 0,
            created_by: super::SYSTEM.to_owned(),
            created_at: UnixTime::default(),
        };
        let scratch = |id, folder: &str| {
            let reason = format!("agents may not write under {folder}; use a folder of the project");
            seed(id, ActionKind::FilesystemWrite, json!({ "glob": format!("{folder}/**") }), &reason)
        };
        let build = json!({ "binary": "cargo", "disk_free_min_gib": 20 });
        [
            scratch("R001", "/tmp"),
            scratch("R002", "/var/tmp"),
            scratch("R003", "/private/tmp"),
            seed("R004", ActionKind::ProcessSpawn, build, "cargo needs 20 GiB of free disk"),
        ]
    }
}
