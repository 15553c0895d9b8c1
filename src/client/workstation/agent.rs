//! The programs that we set up, and how those of them that run in a terminal are started.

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

pub struct Launcher {
    pub program: &'static str,
    /// Before the id of the session to resume.
    resume: &'static str,
    /// With any of these, the user has chosen a session.
    choosers: &'static [&'static str],
    pub skip_approvals: &'static [&'static str],
}

impl Agent {
    /// `None` for one that has no hooks, or no command.
    pub fn launcher(self) -> Option<Launcher> {
        let launcher = |program, resume, choosers, skip_approvals| {
            Some(Launcher { program, resume, choosers, skip_approvals })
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

    /// The user's own arguments, with a text to start with. `None` if we know no way to give it one.
    pub fn told(self, text: &str, mut own: Vec<String>) -> Option<Vec<String>> {
        // Ours, and then those that cannot stand beside it.
        let flags: &[&str] = match self {
            Self::Codex => {
                return Some(
                    [
                        vec!["-c".to_owned(), format!("developer_instructions={}", serde_json::json!(text))],
                        own,
                    ]
                    .concat(),
                );
            }
            Self::Opencode if let Some(place) = own.iter().position(|word| word == "run") => {
                own.insert(place + 1, format!("{text}\n\n"));
                return Some(own);
            }
            Self::ClaudeCode | Self::Pi => &["--append-system-prompt"],
            Self::GeminiCli => &["--prompt-interactive", "-i", "--prompt", "-p"],
            Self::Opencode => &["--prompt"],
            _ => return None,
        };
        Some(with_text(flags, text, own))
    }

    /// The reader of its transcripts, if we have one.
    pub fn host(self) -> Option<Source> {
        self.to_string().parse().ok().filter(|source| Source::HOSTS.contains(source))
    }
}

/// After the first of these flags, or before the value that the user has given one of them.
pub fn with_text(flags: &[&str], text: &str, mut own: Vec<String>) -> Vec<String> {
    for place in 0..own.len() {
        match own[place].split_once('=') {
            Some((flag, value)) if flags.contains(&flag) => own[place] = format!("{flag}={text}\n\n{value}"),
            _ if place > 0 && flags.contains(&own[place - 1].as_str()) => {
                own[place] = format!("{text}\n\n{}", own[place])
            }
            _ => continue,
        }
        return own;
    }
    [vec![flags[0].to_owned(), text.to_owned()], own].concat()
}

impl Launcher {
    /// The user's own arguments, with ours where the program takes them.
    pub fn arguments(
        &self,
        mut own: Vec<String>,
        session: Option<&str>,
        skips_approvals: bool,
    ) -> Vec<String> {
        let subcommand = match self.program {
            "codex" => own.iter().position(|word| word == "exec"),
            "opencode" => own.iter().position(|word| word == "run"),
            "kiro-cli" => own.iter().position(|word| word == "chat").or_else(|| {
                own.insert(0, "chat".to_owned());
                Some(0)
            }),
            _ => None,
        };
        let start = subcommand.map_or(0, |place| place + 1);
        let chooses = |word: &String| {
            word.split('=').next().is_some_and(|flag| flag == self.resume || self.choosers.contains(&flag))
        };
        // An id comes from the agent, and must not pass for a flag.
        let session = session.filter(|id| !id.starts_with('-') && !own.iter().any(chooses));
        let skipping = if skips_approvals { self.skip_approvals } else { &[] };
        own.splice(start..start, skipping.iter().map(|word| (*word).to_owned()));
        let place = if self.program == "codex" && subcommand.is_some() {
            start + place_of_prompt(&own[start..])
        } else {
            start
        };
        own.splice(place..place, session.into_iter().flat_map(|id| [self.resume, id].map(String::from)));
        own
    }
}

/// `codex exec` takes its options before `resume`, and the prompt after it.
fn place_of_prompt(words: &[String]) -> usize {
    const WITH_VALUES: &str = "-c --config -m --model -s --sandbox -p --profile -C --cd -i --image -o --output-last-message \
                               --add-dir --color --output-schema --enable --disable --local-provider";
    let is_a_value = |place: usize| place > 0 && WITH_VALUES.split(' ').any(|flag| flag == words[place - 1]);
    let is_the_prompt =
        |place: &usize| (words[*place] == "-" || !words[*place].starts_with('-')) && !is_a_value(*place);
    (0..words.len()).find(is_the_prompt).unwrap_or(words.len())
}
