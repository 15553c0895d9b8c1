//! The top-level help: the commands that most people need, then the others by topic.

use clap::Command;

const COMMON: [&str; 12] = [
    "store",
    "recall",
    "list",
    "get",
    "update",
    "delete",
    "setup",
    "status",
    "dashboard",
    "serve",
    "login",
    "doctor",
];

/// A group of commands in the help and in the manual. The short help names only its first few.
pub struct Topic {
    pub title: &'static str,
    commands: &'static str,
}

impl Topic {
    pub fn commands(&self) -> impl Iterator<Item = &'static str> {
        self.commands.split_whitespace()
    }
}

pub const TOPICS: [Topic; 13] = [
    Topic {
        title: "Memories",
        commands: "store recall list get update delete search history forget archive bulk promote undo-edit check-duplicate recall-observations grant revoke reown purge stats namespaces session-start load-family smart-load",
    },
    Topic {
        title: "Notes and pages",
        commands: "notes pages query context summary write-rules wiki link-commits reindex lint forget-sweep proposals auto-improve",
    },
    Topic {
        title: "Coding agents",
        commands: "setup status install mcp briefing sessions handoffs run wrap boot hook spool resident finalize-session workstreams",
    },
    Topic {
        title: "Past chats",
        commands: "extract try init chats mine watch recover-previous-session capture-turn transcript replay",
    },
    Topic { title: "Applications", commands: "users documents" },
    Topic {
        title: "Links",
        commands: "link links kg-query find-paths lineage unlink kg-timeline kg-invalidate verify-link entity-register entity-get-by-alias taxonomy resolve",
    },
    Topic {
        title: "Derived knowledge",
        commands: "reflect consolidate skill curator persona offload deref auto-consolidate atomise ingest-multistep auto-tag suggest-tags contradictions detect-contradiction expand llm-status calibrate reflection-origin dependents-of-invalidated export-reflections",
    },
    Topic {
        title: "Shared work",
        commands: "actions leases signals checkpoints routines notify inbox share",
    },
    Topic {
        title: "Teams",
        commands: "login tenants projects keys whoami identity logout agents principals grants capability quotas quota-status",
    },
    Topic {
        title: "Policy and events",
        commands: "namespace pending rules events subscribe governance hooks list-subscriptions unsubscribe subscription-replay subscription-dlq-list subscription-redeliver",
    },
    Topic {
        title: "Running a store",
        commands: "serve dashboard doctor backup restore export import migrate schema-init health config gc reembed fetch-models make-lasting redate bench",
    },
    Topic {
        title: "Sites and audit",
        commands: "federation sync conflicts audit sync-daemon verify-audit-trail verify-signed-events-chain export-forensic-bundle verify-forensic-bundle",
    },
    Topic { title: "This program", commands: "shell completions man openapi capabilities reference" },
];

/// Makes `--help` show the common commands, and a line for each topic.
pub fn shorten(root: Command) -> Command {
    const COMMANDS_PER_TOPIC: usize = 4;
    let mut text = list(&root, "Common commands", COMMON.into_iter());
    text += "\nMore commands, which `ai-memory help --all` lists in full:\n";
    for topic in &TOPICS {
        let first: Vec<&str> =
            topic.commands().filter(|name| !COMMON.contains(name)).take(COMMANDS_PER_TOPIC).collect();
        text += &format!("  {:19}{}, …\n", topic.title, first.join(", "));
    }
    with_command_list(root, &text)
}

/// The text of `help --all`.
pub fn all(root: Command) -> String {
    let topics: Vec<String> = TOPICS.iter().map(|topic| list(&root, topic.title, topic.commands())).collect();
    with_command_list(root, &topics.join("\n")).render_help().to_string()
}

fn list<'a>(root: &Command, title: &str, names: impl Iterator<Item = &'a str>) -> String {
    let commands: Vec<&Command> = names.filter_map(|name| root.find_subcommand(name)).collect();
    let width = commands.iter().map(|command| command.get_name().len()).max().unwrap_or(0);
    let line = |command: &&Command| {
        let about = command.get_about().map(ToString::to_string).unwrap_or_default();
        let first_sentence = about.split(". ").next().unwrap_or_default();
        format!("  {:width$}  {first_sentence}\n", command.get_name())
    };
    format!("{title}:\n{}", commands.iter().map(line).collect::<String>())
}

fn with_command_list(root: Command, list: &str) -> Command {
    root.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}\nOptions:\n{{options}}{{after-help}}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_exactly_one_topic() {
        let root = crate::command::build();
        let mut commands: Vec<&str> = root.get_subcommands().map(Command::get_name).collect();
        let mut listed: Vec<&str> = TOPICS.iter().flat_map(Topic::commands).collect();
        commands.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, commands);
        assert!(COMMON.iter().all(|name| commands.contains(name)));
    }
}
