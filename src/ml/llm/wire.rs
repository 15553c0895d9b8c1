//! Encodes chat requests and decodes completions, in the Ollama and OpenAI formats.

use ai_memory_core::config::{Api, Endpoint};
use ai_memory_core::model::into_object;
use serde_json::{Value, json};

use super::Failure;

const MIN_OLLAMA_WINDOW: usize = 8192;

pub struct Chat {
    pub task: &'static str,
    pub system: String,
    pub user: String,
    /// The JSON schema that the reply should follow.
    pub schema: Value,
}

impl Chat {
    pub fn bytes(&self) -> usize {
        self.system.len() + self.user.len()
    }

    /// Builds the request body. With `is_plain`, it has only the options that every server accepts.
    pub(super) fn encode(&self, endpoint: &Endpoint, max_tokens: usize, is_plain: bool) -> Value {
        let messages = [("system", &self.system), ("user", &self.user)];
        let messages = messages.map(|(role, content)| json!({ "role": role, "content": content }));
        let schema = json!({ "name": self.task, "strict": true, "schema": self.schema });
        let by_schema = json!({ "type": "json_schema", "json_schema": schema });
        let options = match endpoint.provider.api {
            // Ollama silently truncates a prompt to its context window, and reloads the model for each new
            // window size. So the size is rounded up to a power of two.
            Api::Ollama => {
                let window = (self.bytes() / 2 + max_tokens).next_power_of_two().max(MIN_OLLAMA_WINDOW);
                let format = if is_plain { &json!("json") } else { &self.schema };
                json!({ "format": format, "options": { "temperature": 0, "num_predict": max_tokens, "num_ctx": window } })
            }
            _ if is_plain => json!({}),
            Api::OpenAi if endpoint.url.as_ref().and_then(|url| url.host_str()) == Some("api.openai.com") => {
                json!({ "max_completion_tokens": max_tokens, "response_format": by_schema })
            }
            Api::OpenAi | Api::Schema => {
                json!({ "max_tokens": max_tokens, "temperature": 0, "response_format": by_schema })
            }
            Api::Json => {
                json!({ "max_tokens": max_tokens, "temperature": 0, "response_format": { "type": "json_object" } })
            }
            Api::Plain | Api::Program(_) => json!({ "max_tokens": max_tokens, "temperature": 0 }),
        };
        let mut body = into_object(json!({ "messages": messages, "stream": false }));
        body.extend(endpoint.model.iter().map(|model| ("model".to_owned(), model.as_str().into())));
        body.into_iter().chain(into_object(options)).collect()
    }
}

pub struct Completion {
    pub text: String,
    pub is_cut_off: bool,
    /// The total of prompt and completion tokens, if the server reports them.
    pub tokens: Option<u64>,
}

impl Completion {
    pub(super) fn decode(answer: &Value) -> Result<Self, Failure> {
        let (choice, reason, counts) = match answer["choices"].get(0) {
            Some(choice) => (choice, "finish_reason", ["/usage/prompt_tokens", "/usage/completion_tokens"]),
            None => (answer, "done_reason", ["/prompt_eval_count", "/eval_count"]),
        };
        let text = match &choice.get("message").ok_or("its answer holds no message")?["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        let tokens =
            counts.iter().filter_map(|count| answer.pointer(count)?.as_u64()).reduce(u64::saturating_add);
        Ok(Self { text, is_cut_off: choice[reason] == "length", tokens: tokens.filter(|tokens| *tokens > 0) })
    }
}
