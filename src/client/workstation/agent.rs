//! The agents and editors that ai-memory can be installed in, and how to launch those that run in a terminal.

use super::chats::Source;

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Agent {
    #[strum(to_string = "claude-code", serialize = "claude")]
    ClaudeCode,
    Codex,
    #[strum(to_string = "cursor", serialize = "cursor-agent")]
    Cursor,
    #[strum(to_string = "gemini-cli", serialize = "gemini")]
    GeminiCli,
    #[strum(to_string = "opencode", serialize = "open-code")]
    Opencode,
    #[strum(to_string = "kimi-code", serialize = "kimi")]
    KimiCode,
    #[strum(to_string = "kiro", serialize = "kiro-cli")]
    Kiro,
    #[strum(to_string = "devin", serialize = "devin-cli")]
    Devin,
    CommandCode,
    Pi,
    #[strum(to_string = "vscode", serialize = "copilot", serialize = "vscode-copilot")]
    Vscode,
    CopilotCli,
    ClaudeDesktop,
    Zed,
    Windsurf,
    Cline,
    Continue,
    Openclaw,
    #[strum(to_string = "grok-cli", serialize = "grok")]
    GrokCli,
}

impl std::fmt::Display for Agent {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.into())
    }
}

/// The program and flags that start an agent in a terminal.
pub struct Launcher {
    pub program: &'static str,
    /// The flag or subcommand that precedes the id of the session to resume.
    resume_flag: &'static str,
    /// Other arguments by which the user chooses a session. If one is present, we do not choose one.
    session_flags: &'static [&'static str],
    pub skip_approvals: &'static [&'static str],
}

impl Agent {
    /// Returns how to launch this agent, or `None` if it has no hooks or no command-line program.
    pub fn launcher(self) -> Option<Launcher> {
        let launcher = |program, resume_flag, session_flags, skip_approvals| {
            Some(Launcher { program, resume_flag, session_flags, skip_approvals })
        };
        match self {
            Self::ClaudeCode => launcher(
                "claude",
                "--resume",
                &["-r", "-c", "--continue", "--session-id"],
                &["--dangerously-skip-permissions"],
            ),
            Self::Codex => {
                launcher("codex", "resume", &["fork"], &["--dangerously-bypass-approvals-and-sandbox"])
            }
            Self::Cursor => launcher("cursor-agent", "--resume", &["--continue"], &["--force"]),
            Self::GeminiCli => launcher("gemini", "--resume", &["-r", "--session-id"], &["--yolo"]),
            Self::Opencode => launcher("opencode", "--session", &["-s", "-c", "--continue"], &["--auto"]),
            Self::KimiCode => launcher("kimi", "--session", &["--continue"], &["--auto"]),
            Self::Kiro => launcher("kiro-cli", "--resume-id", &["--resume"], &["--trust-all-tools"]),
            Self::Devin => launcher("devin", "--resume", &["--continue"], &["--permission-mode", "bypass"]),
            Self::CommandCode => launcher("command-code", "--resume", &["--continue"], &["--yolo"]),
            Self::Pi => launcher("pi", "--session", &["--resume", "-c", "--continue"], &[]),
            _ => None,
        }
    }

    /// Adds `text` to the user's arguments as context for the agent to start with. Returns `None` if the
    /// agent has no known way to take it.
    pub fn args_with_context(self, text: &str, mut user_args: Vec<String>) -> Option<Vec<String>> {
        // The first flag is the one that we add. The others conflict with it, so if the user gave one, the
        // text goes into its value instead.
        let flags: &[&str] = match self {
            Self::Codex => {
                return Some(
                    [
                        vec!["-c".to_owned(), format!("developer_instructions={}", serde_json::json!(text))],
                        user_args,
                    ]
                    .concat(),
                );
            }
            Self::Opencode if let Some(index) = user_args.iter().position(|word| word == "run") => {
                user_args.insert(index + 1, format!("{text}\n\n"));
                return Some(user_args);
            }
            Self::ClaudeCode | Self::Pi => &["--append-system-prompt"],
            Self::GeminiCli => &["--prompt-interactive", "-i", "--prompt", "-p"],
            Self::Opencode => &["--prompt"],
            _ => return None,
        };
        Some(inject_text(flags, text, user_args))
    }

    /// The source that parses this agent's transcripts, if they are supported.
    pub fn transcript_source(self) -> Option<Source> {
        self.to_string().parse().ok().filter(|source| Source::TRANSCRIPT_SOURCES.contains(source))
    }
}

/// Adds `text` to the arguments. If the user gave one of `flags`, the text is prepended to its value.
/// Otherwise the first flag is added, with the text as its value.
pub fn inject_text(flags: &[&str], text: &str, mut user_args: Vec<String>) -> Vec<String> {
    for index in 0..user_args.len() {
        match user_args[index].split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => {
                user_args[index] = format!("{flag}={text}\n\n{value}")
            }
            _ if index > 0 && flags.contains(&user_args[index - 1].as_str()) => {
                user_args[index] = format!("{text}\n\n{}", user_args[index])
            }
            _ => continue,
        }
        return user_args;
    }
    [vec![flags[0].to_owned(), text.to_owned()], user_args].concat()
}

impl Launcher {
    /// Returns the user's arguments, with those that resume `session` and skip approvals inserted where the
    /// program expects them.
    pub fn arguments(
        &self,
        mut user_args: Vec<String>,
        session: Option<&str>,
        skips_approvals: bool,
    ) -> Vec<String> {
        let subcommand = match self.program {
            "codex" => user_args.iter().position(|word| word == "exec"),
            "opencode" => user_args.iter().position(|word| word == "run"),
            "kiro-cli" => user_args.iter().position(|word| word == "chat").or_else(|| {
                user_args.insert(0, "chat".to_owned());
                Some(0)
            }),
            _ => None,
        };
        let start = subcommand.map_or(0, |index| index + 1);
        let chooses = |word: &String| {
            word.split('=')
                .next()
                .is_some_and(|flag| flag == self.resume_flag || self.session_flags.contains(&flag))
        };
        // The session id comes from the agent, so one that could be parsed as a flag is ignored.
        let session = session.filter(|id| !id.starts_with('-') && !user_args.iter().any(chooses));
        let skipping = if skips_approvals { self.skip_approvals } else { &[] };
        user_args.splice(start..start, skipping.iter().map(|word| (*word).to_owned()));
        let index = if self.program == "codex" && subcommand.is_some() {
            start + prompt_index(&user_args[start..])
        } else {
            start
        };
        user_args.splice(
            index..index,
            session.into_iter().flat_map(|id| [self.resume_flag, id].map(String::from)),
        );
        user_args
    }
}

/// Finds the index of the prompt among the arguments of `codex exec`, which takes its options before `resume`
/// and the prompt after it.
fn prompt_index(words: &[String]) -> usize {
    const FLAGS_WITH_VALUES: &str = "-c --config -m --model -s --sandbox -p --profile -C --cd -i --image -o --output-last-message \
                               --add-dir --color --output-schema --enable --disable --local-provider";
    let is_a_value =
        |index: usize| index > 0 && FLAGS_WITH_VALUES.split(' ').any(|flag| flag == words[index - 1]);
    let is_the_prompt =
        |index: &usize| (words[*index] == "-" || !words[*index].starts_with('-')) && !is_a_value(*index);
    (0..words.len()).find(is_the_prompt).unwrap_or(words.len())
}
