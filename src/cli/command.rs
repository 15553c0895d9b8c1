//! Builds the clap command tree, and parses the command line with it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use ai_memory_core::config::{Profile, Tls};
use clap::{Arg, ArgMatches, Args, Command, Subcommand};

use crate::commands::agents::{self, AgentAction};
use crate::commands::bench::Bench;
use crate::commands::capability::CapabilityAction;
use crate::commands::config::ConfigAction;
use crate::commands::curator::Curator;
use crate::commands::dashboard::Dashboard;
use crate::commands::exports::Export;
use crate::commands::federation::{Init, QuorumFlags};
use crate::commands::governance::GovernanceAction;
use crate::commands::identity::IdentityAction;
use crate::commands::import::Import;
use crate::commands::login::Credentials;
use crate::commands::notes::{self, NoteAction};
use crate::commands::recovery::Recovery;
use crate::commands::reference::ReferencePage;
use crate::commands::reflections::ExportReflections;
use crate::commands::rules::RuleAction;
use crate::commands::stores::StoreAction;
use crate::commands::sync::{SyncDaemon, SyncFile};
use crate::{arguments, shared_flags};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad input, 3 not found, 4 refused, 5 conflict, 6 unavailable, 7 over a limit.";
const GROUPS: [(&str, &str); 29] = [
    ("archive", "Archived and expired memories"),
    ("agents", "Registered agents and their public keys"),
    ("tenants", "The teams that share a store and nothing else"),
    ("documents", "Long texts, stored in parts"),
    ("users", "An application's end users"),
    ("keys", "API keys"),
    ("principals", "Those who hold credentials: their standing, and their leaving"),
    ("grants", "Principals' rights to namespaces"),
    ("projects", "Namespaces with members"),
    ("quotas", "Limits on principals and tenants"),
    ("audit", "The journal"),
    ("actions", "Work for agents to claim"),
    ("leases", "Who holds an action, and until when"),
    ("signals", "Signed messages between agents"),
    ("checkpoints", "Gates that actions wait at"),
    ("routines", "Plans that create actions"),
    ("sessions", "What coding agents' hooks have captured"),
    ("handoffs", "What one session leaves for the next"),
    ("pages", "Memories that are keyed by a path, such as the slots under _slots/. `recall` finds them too"),
    (
        "notes",
        "Memories by type: decisions, architecture, conventions, todos and issues. `recall` finds them too",
    ),
    ("proposals", "Changes to pages that wait for your approval"),
    ("workstreams", "Work that outlives any one agent's session"),
    ("skill", "Instructions with files, in versions"),
    ("calibrate", "How the server's estimates compare with callers'"),
    ("namespace", "Standards, and the policies that come with them"),
    ("pending", "Requests that wait for approval"),
    ("rules", "Signed rules about what agents may do. With --target, the same as write-rules"),
    ("federation", "The other sites, and whether they agree with this one"),
    ("conflicts", "What sites did without knowing of each other"),
];
/// Commands of the ai-memory-cli tool whose names clash with commands of this CLI. When given that tool's
/// flags, each is an alias for the command listed with it.
const COMPAT_ALIASES: [(&str, &[&str]); 5] = [
    ("recall", &["notes", "list"]),
    ("search", &["notes", "list"]),
    ("list", &["notes", "list"]),
    ("resolve", &["notes", "resolve"]),
    (RULES, &[notes::WRITE_RULES]),
];
/// A CLI-only command inside the `projects` group, whose other commands are operations.
pub const USE_PROJECT: &str = "projects use";
/// The `rules` group, whose CLI-only commands use the operator's key.
pub const RULES: &str = "rules";

#[derive(Args)]
pub struct TlsFlags {
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// The private key for --tls-cert
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// Require client certificates issued by this certificate authority
    #[arg(long, value_name = "FILE")]
    tls_client_ca: Option<PathBuf>,
    /// Require client certificates whose SHA-256 fingerprint is listed in this file
    #[arg(long, value_name = "FILE")]
    mtls_allowlist: Option<PathBuf>,
}

impl TlsFlags {
    pub fn override_settings(self, configured: Tls) -> Tls {
        Tls {
            cert: self.tls_cert.or(configured.cert),
            key: self.tls_key.or(configured.key),
            client_ca: self.tls_client_ca.or(configured.client_ca),
            mtls_allowlist: self.mtls_allowlist.or(configured.mtls_allowlist),
        }
    }
}

/// The commands that are not operations in the catalog.
#[derive(Subcommand)]
pub enum LocalCommand {
    /// Run the daemon: REST, MCP at /mcp and /sse, and the console at /ui
    Serve {
        /// The address to listen on. Any address other than loopback requires a credential
        #[arg(long, default_value = "127.0.0.1")]
        host: String,
        /// The port to listen on. 0 picks a free port
        #[arg(long, default_value_t = 9077)]
        port: u16,
        /// Also serve /metrics and the health probes on this port, over plain HTTP with no credential [env:
        /// AI_MEMORY_METRICS_PORT]
        #[arg(long, value_name = "PORT")]
        metrics_port: Option<u16>,
        /// The address to listen on for --metrics-port. The default is --host
        #[arg(long, value_name = "HOST")]
        metrics_host: Option<String>,
        /// How long to keep serving at shutdown, while /readyz fails
        #[arg(long, default_value_t = 0, value_name = "SECONDS")]
        drain_secs: u64,
        /// How long running requests may take to finish at shutdown
        #[arg(long, default_value_t = 30, value_name = "SECONDS")]
        shutdown_grace_secs: u64,
        /// The MCP tools to list: core, graph, admin, power, sessions, project, full, or comma-separated tool
        /// families
        #[arg(long)]
        profile: Option<Profile>,
        /// Run the curator in every tenant [env: AI_MEMORY_CURATOR]
        #[arg(long)]
        curator: bool,
        #[command(flatten)]
        tls: TlsFlags,
        #[command(flatten)]
        quorum: Box<QuorumFlags>,
    },
    /// Open the web console on this store, or on the daemon that you use
    Dashboard(Dashboard),
    #[command(flatten)]
    Agents(AgentAction),
    #[command(flatten)]
    Notes(NoteAction),
    /// Merge duplicates, find contradictions, add tags and adjust priorities, or undo those changes
    Curator(Curator),
    /// Write each reflection to a file
    ExportReflections(ExportReflections),
    /// Store the turns of a Claude Code or Codex session from its file
    RecoverPreviousSession(Recovery),
    /// Keep this store in sync with sites that cannot connect to it
    SyncDaemon(SyncDaemon),
    /// Merge this store with another database file
    Sync(SyncFile),
    /// Export a tenant's memories, with their links, history and signatures
    Export(Export),
    /// Merge an export into the store. Importing the same export again changes nothing
    Import(Import),
    #[command(flatten)]
    Store(StoreAction),
    /// Check what an agent is about to do against the rules
    #[command(subcommand)]
    Governance(GovernanceAction),
    /// Manage the settings file
    #[command(subcommand)]
    Config(ConfigAction),
    /// Log in to the daemon at --url. This machine's CLI and MCP server then use it, and sign their writes
    Login(Credentials),
    /// Forget the login, and revoke this machine's signing key
    Logout,
    /// Manage capability tokens. A token delegates a right to a namespace, and its holder can narrow it
    #[command(subcommand)]
    Capability(CapabilityAction),
    /// Check a forensic bundle, with no database
    VerifyForensicBundle {
        /// The forensic bundle's tar file
        file: PathBuf,
        /// A public key that must have signed the bundle: base64, hex, or a file such as daemon.pub
        #[arg(long, allow_hyphen_values = true)]
        pubkey: Vec<String>,
    },
    /// Serve MCP on stdin and stdout
    Mcp {
        /// The tools to list: core, graph, admin, power, sessions, project, full, or comma-separated tool
        /// families
        #[arg(long)]
        profile: Option<Profile>,
        /// Sign every write with the agent's key
        #[arg(long)]
        sign: bool,
    },
    /// Run commands at an interactive prompt
    Shell,
    /// Manage the signing keys on this machine
    #[command(subcommand)]
    Identity(IdentityAction),
    /// Download the feature tier's models, and print their folders
    FetchModels,
    /// Time the common operations, in a throwaway store
    Bench(Bench),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
    /// Print the OpenAPI document
    Openapi,
    /// Print a page of the reference manual, in Markdown
    Reference { page: ReferencePage },
}

/// Parses the command line. On a usage error or a request for help, prints the message and returns the exit
/// code.
pub fn parse(arguments: &[OsString]) -> Result<ArgMatches, ExitCode> {
    if matches!(arguments, [_, help, all] if (help == "help" || help == "--help") && all == "--all") {
        crate::output::render::print(&crate::help::all(build())).ok();
        return Err(ExitCode::SUCCESS);
    }
    // Building the flags of every operation is too slow for a hook, so first try only the commands named in
    // the arguments. Only help and error messages need the full tree.
    let is_named = |word: &str| arguments.iter().any(|argument| argument == word);
    let parsed = build_filtered(&is_named).try_get_matches_from(arguments);
    parsed
        .or_else(|_| build().try_get_matches_from(arguments))
        .or_else(|error| parse_as_compat_alias(arguments, error))
        .map_err(|error| {
            error.print().ok();
            let is_a_hook = || {
                build().ignore_errors(true).get_matches_from(arguments).subcommand_name()
                    == Some(agents::HOOK)
            };
            if !error.use_stderr() || (is_named(agents::HOOK) && is_a_hook()) {
                ExitCode::SUCCESS
            } else {
                ExitCode::from(2)
            }
        })
}

/// Parses the arguments again as one of `COMPAT_ALIASES`. `error` comes from parsing them as this CLI's
/// command of the same name, and is returned if the alias does not fit either.
fn parse_as_compat_alias(arguments: &[OsString], error: clap::Error) -> Result<ArgMatches, clap::Error> {
    use clap::error::ErrorKind::{MissingRequiredArgument, UnknownArgument};
    if !matches!(error.kind(), UnknownArgument | MissingRequiredArgument) {
        return Err(error);
    }
    let given = build().ignore_errors(true).try_get_matches_from(arguments).unwrap_or_default();
    let alias = COMPAT_ALIASES.iter().find(|(name, _)| given.subcommand_name() == Some(name));
    // A missing argument selects the alias only for `resolve`: with one argument it is ai-memory-cli's
    // command, whereas a bare `recall` simply lacks its query.
    let alias = alias.filter(|(name, _)| error.kind() == UnknownArgument || *name == "resolve");
    let Some((position, words)) =
        alias.and_then(|(name, words)| Some((arguments.iter().position(|it| it == name)?, words)))
    else {
        return Err(error);
    };
    let mut arguments = arguments.to_vec();
    arguments.splice(position..=position, words.iter().map(Into::into));
    build().try_get_matches_from(arguments).map_err(|theirs| {
        if matches!(theirs.kind(), UnknownArgument | MissingRequiredArgument) { error } else { theirs }
    })
}

pub fn build() -> Command {
    crate::help::shorten(build_filtered(&|_| true))
}

/// Builds the command tree with only those operations whose first command word satisfies `is_wanted`.
fn build_filtered(is_wanted: &dyn Fn(&str) -> bool) -> Command {
    let use_project = Command::new("use")
        .about("Select a project for this repository, in a file to commit")
        .arg(Arg::new("name").value_name("NAME").required(true).help("The project's namespace"));
    let root = with_operations(LocalCommand::augment_subcommands(root_command()), is_wanted);
    let extend = |root: Command, group: &str, more: &dyn Fn(Command) -> Command| {
        if is_wanted(group) { root.mut_subcommand(group, more) } else { root }
    };
    let root = extend(root, "projects", &|projects| projects.subcommand(use_project.clone()));
    let init = Init::augment_args(Command::new("init"))
        .about("Make this site's key and certificate, and print what its peers need");
    let root = extend(root, "federation", &|federation| federation.subcommand(init.clone()));
    let root = extend(root, RULES, &RuleAction::augment_subcommands);
    shared_flags::add_shared_flags(root.about("The memory that a team's AI agents share"))
}

/// Builds the command tree of the interactive shell: the operations, without the flags that choose a store.
pub fn build_for_shell() -> Command {
    shared_flags::add_shell_flags(with_operations(root_command(), &|_| true))
        .no_binary_name(true)
        .bin_name("")
}

fn root_command() -> Command {
    Command::new("ai-memory")
        .version(ai_memory_core::VERSION)
        .after_help(EXIT_CODES)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn with_operations(mut root: Command, is_wanted: &dyn Fn(&str) -> bool) -> Command {
    for op in ai_memory_catalog::ops()
        .iter()
        .filter(|op| op.cli.words.split_whitespace().next().is_some_and(is_wanted))
    {
        let Some((group, name)) = op.cli.words.split_once(' ') else {
            root = root.subcommand(arguments::build_command(op.cli.words, op));
            continue;
        };
        if root.find_subcommand(group).is_none() {
            let about = GROUPS.iter().find(|(name, _)| *name == group).map_or("", |(_, about)| about);
            // A group with a `list` command needs no subcommand: as in ai-memory 0.10, `agents` alone lists
            // the agents.
            let has_list = ai_memory_catalog::ops().iter().any(|op| op.cli.words == format!("{group} list"));
            root = root.subcommand(Command::new(group).about(about).subcommand_required(!has_list));
        }
        root = root.mut_subcommand(group, |group| group.subcommand(arguments::build_command(name, op)));
    }
    root
}

/// Renders a single manual page, with a section for each command.
pub fn man_page() -> std::io::Result<Vec<u8>> {
    let root = build();
    let mut page = Vec::new();
    clap_mangen::Man::new(root.clone()).render(&mut page)?;
    let mut pending: Vec<(String, &Command)> = vec![(root.get_name().to_owned(), &root)];
    while let Some((name, command)) = pending.pop() {
        let children: Vec<_> =
            command.get_subcommands().map(|child| (format!("{name} {}", child.get_name()), child)).collect();
        if children.is_empty() {
            let mut options = Vec::new();
            clap_mangen::Man::new(command.clone().disable_help_flag(true))
                .render_options_section(&mut options)?;
            let options = String::from_utf8_lossy(&options).into_owned();
            let body = options.lines().filter(|line| !line.starts_with(".SH")).collect::<Vec<_>>().join("\n");
            page.extend(
                format!(".SH \"{name}\"\n{}\n{body}\n", command.get_about().unwrap_or_default()).bytes(),
            );
        }
        pending.extend(children.into_iter().rev());
    }
    Ok(page)
}
