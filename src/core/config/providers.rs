//! The back ends that serve language models.

use anyhow::{Context, Result};

use super::environment::foreign;

/// The API that a back end speaks, which determines how strictly the format of a reply can be constrained.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Ollama,
    /// OpenAI's own API, whose newer models refuse `max_tokens` and `temperature`.
    OpenAi,
    /// Chat completions with `json_schema`.
    Schema,
    /// Chat completions with `json_object` only.
    Json,
    Plain,
    /// No API: the user's own coding agent is run for each call.
    Program(AgentProgram),
}

#[derive(Clone, Copy, PartialEq)]
pub enum AgentProgram {
    ClaudeCode,
    Codex,
    GeminiCli,
}

pub struct Provider {
    pub name: &'static str,
    pub api: Api,
    pub(super) base_url: Option<&'static str>,
    /// The default model. Only a back end whose models users download has one, since a vendor can withdraw a
    /// hosted model.
    pub(super) model: Option<&'static str>,
    /// The variables that may hold the back end's API key. A back end with none runs on the user's own
    /// machines.
    pub(super) keys: &'static [&'static str],
    /// The variables with which other programs name the back end's URL and model.
    pub(super) variables: Option<[&'static str; 2]>,
}

const fn own(name: &'static str, api: Api, base_url: Option<&'static str>) -> Provider {
    Provider { name, api, base_url, model: None, keys: &[], variables: None }
}

const fn hosted(name: &'static str, api: Api, url: &'static str, keys: &'static [&'static str]) -> Provider {
    Provider { keys, ..own(name, api, Some(url)) }
}

const OPENAI: Provider = Provider {
    variables: Some(["OPENAI_BASE_URL", "OPENAI_MODEL"]),
    ..hosted("openai", Api::OpenAi, "https://api.openai.com/v1", &["OPENAI_API_KEY"])
};

/// The back end that the `AI_REVIEW_` variables of ai-memory-cli configure.
pub(super) static AI_REVIEW: Provider = Provider {
    keys: &["AI_REVIEW_API_KEY"],
    variables: Some(["AI_REVIEW_BASE_URL", "AI_REVIEW_MODEL"]),
    ..OPENAI
};

static PROVIDERS: [Provider; 21] = [
    own("claude-code", Api::Program(AgentProgram::ClaudeCode), None),
    own("codex", Api::Program(AgentProgram::Codex), None),
    own("gemini-cli", Api::Program(AgentProgram::GeminiCli), None),
    OPENAI,
    Provider {
        variables: Some(["LM_STUDIO_BASE_URL", "LM_STUDIO_MODEL"]),
        ..own("lmstudio", Api::Schema, Some("http://localhost:1234/v1"))
    },
    Provider {
        model: Some("gemma3:4b"),
        variables: Some(["OLLAMA_HOST", "OLLAMA_MODEL"]),
        ..own("ollama", Api::Ollama, Some("http://localhost:11434"))
    },
    own("vllm", Api::Schema, Some("http://localhost:8000/v1")),
    own("openai-compatible", Api::Schema, None),
    own("llama.cpp", Api::Schema, Some("http://localhost:8080/v1")),
    hosted("xai", Api::Schema, "https://api.x.ai/v1", &["XAI_API_KEY"]),
    hosted("anthropic", Api::Plain, "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"]),
    hosted(
        "gemini",
        Api::Schema,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    ),
    hosted("deepseek", Api::Json, "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"]),
    hosted("kimi", Api::Json, "https://api.moonshot.cn/v1", &["MOONSHOT_API_KEY", "KIMI_API_KEY"]),
    hosted(
        "qwen",
        Api::Json,
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        &["DASHSCOPE_API_KEY", "QWEN_API_KEY"],
    ),
    hosted("mistral", Api::Schema, "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
    hosted("groq", Api::Schema, "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    hosted("together", Api::Schema, "https://api.together.xyz/v1", &["TOGETHER_API_KEY"]),
    hosted("cerebras", Api::Schema, "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"]),
    hosted("openrouter", Api::Schema, "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    hosted("fireworks", Api::Schema, "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"]),
];

impl Provider {
    /// Whether the environment selects this back end. A vendor's key alone does not, as it is probably set
    /// for another program.
    pub(super) fn is_in_environment(&self) -> bool {
        let key = self.keys.iter().filter(|_| std::ptr::eq(self, &AI_REVIEW));
        self.variables.iter().flatten().chain(key).any(|name| foreign(name).is_some())
    }
}

pub(super) fn in_environment() -> Option<&'static Provider> {
    [&AI_REVIEW].into_iter().chain(&PROVIDERS).find(|provider| provider.is_in_environment())
}

pub(super) fn named(name: &str) -> Result<&'static Provider> {
    let lower = name.trim().to_lowercase();
    let wanted = match lower.as_str() {
        "moonshot" => "kimi",
        "dashscope" => "qwen",
        other => other,
    };
    PROVIDERS.iter().find(|provider| provider.name == wanted).with_context(|| {
        let known: Vec<&str> = PROVIDERS.iter().map(|provider| provider.name).collect();
        format!("`{name}` is no LLM back end; use one of {}", known.join(", "))
    })
}
