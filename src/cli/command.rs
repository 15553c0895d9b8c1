//! The tree of commands.

use clap::{Command, Subcommand};

use super::identity::IdentityAction;
use super::models::Benchmark;
use super::{arguments, settings};
use crate::catalog;
use crate::config::Profile;

const EXIT_CODES: &str =
    "Exit codes: 0 done, 1 failed, 2 bad input, 3 not found, 4 refused, 5 conflict, 6 unavailable.";
const GROUPS: [(&str, &str); 2] =
    [("archive", "Archived and expired memories"), ("agents", "Registered agents and their public keys")];

/// The commands that are no operations.
#[derive(Subcommand)]
pub enum Local {
    /// Run the daemon: REST, and MCP at /mcp and /sse
    Serve {
        /// The address to listen on. Any but loopback needs an API key
        #[arg(long, default_value = "127.0.0.1")]
        host: String,
        /// 0 picks a free port
        #[arg(long, default_value_t = 9077)]
        port: u16,
        /// How long running requests may take to finish at shutdown
        #[arg(long, default_value_t = 30, value_name = "SECONDS")]
        shutdown_grace_secs: u64,
        /// The MCP tools to list: core, graph, admin, power, full, or families with commas
        #[arg(long)]
        profile: Option<Profile>,
    },
    /// Serve MCP on stdin and stdout
    Mcp {
        /// The tools to list: core, graph, admin, power, full, or families with commas
        #[arg(long)]
        profile: Option<Profile>,
        /// Sign every write with the agent's key
        #[arg(long)]
        sign: bool,
    },
    /// Run commands at a prompt
    Shell,
    /// The signing keys on this machine
    #[command(subcommand)]
    Identity(IdentityAction),
    /// Download the tier's models, and print their folders
    FetchModels,
    /// Measure recall, or the embedder's speed
    #[command(subcommand)]
    Bench(Benchmark),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
    /// Print the OpenAPI document
    Openapi,
}

pub fn build() -> Command {
    settings::add_to(
        with_operations(Local::augment_subcommands(root())).about("The memory that a team's AI agents share"),
    )
}

/// What the shell understands.
pub fn build_for_shell() -> Command {
    settings::add_without_store(with_operations(root())).no_binary_name(true).bin_name("")
}

fn root() -> Command {
    Command::new("ai-memory")
        .version(crate::VERSION)
        .after_help(EXIT_CODES)
        .subcommand_required(true)
        .arg_required_else_help(true)
}

fn with_operations(mut root: Command) -> Command {
    for op in catalog::ops().iter().filter(|op| !op.spelling.words.is_empty()) {
        let Some((group, name)) = op.spelling.words.split_once(' ') else {
            root = root.subcommand(arguments::command(op.spelling.words, op));
            continue;
        };
        if root.find_subcommand(group).is_none() {
            let about = GROUPS.iter().find(|(name, _)| *name == group).map_or("", |(_, about)| about);
            // As in ai-memory 0.10, `agents` alone lists them.
            root = root.subcommand(Command::new(group).about(about));
        }
        root = root.mut_subcommand(group, |group| group.subcommand(arguments::command(name, op)));
    }
    root
}

/// One page, with a section for each command.
pub fn man_page() -> std::io::Result<Vec<u8>> {
    let (root, mut page) = (build(), Vec::new());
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
