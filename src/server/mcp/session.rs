//! An MCP session over a pair of channels, for the transports whose framing we implement ourselves (stdio and
//! SSE).

use ai_memory_core::files::bom_len;
use ai_memory_core::model::json_size;
use futures::channel::mpsc;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::sink_stream::SinkStreamTransport;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;

const CHANNEL_CAPACITY: usize = 32;

/// One client's MCP session. It ends when `requests` is dropped.
pub struct Session {
    pub requests: mpsc::Sender<ClientJsonRpcMessage>,
    pub replies: mpsc::Receiver<ServerJsonRpcMessage>,
}

impl Session {
    /// Starts a session. The `initialize` handshake is optional, since scripts written for ai-memory 0.10
    /// often skip it.
    pub fn start(server: Server) -> Self {
        let (requests, incoming) = mpsc::channel(CHANNEL_CAPACITY);
        let (outgoing, replies) = mpsc::channel(CHANNEL_CAPACITY);
        tokio::spawn(
            rmcp::service::serve_directly(server, SinkStreamTransport::new(outgoing, incoming), None)
                .waiting(),
        );
        Self { requests, replies }
    }
}

/// Parses a client's JSON-RPC message. On failure, returns the JSON-RPC error response to send back.
pub fn parse_message(bytes: &[u8]) -> Result<ClientJsonRpcMessage, Value> {
    let refusal = |id: &Value, code: ErrorCode, message: String| json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } });
    let bytes = &bytes[bom_len(bytes)..];
    if let Err(too_large) = json_size::check(bytes, json_size::MAX_REQUEST_PARSED_BYTES) {
        #[derive(serde::Deserialize)]
        struct Envelope {
            id: rmcp::model::RequestId,
        }
        let id = serde_json::from_slice::<Envelope>(bytes).map_or(Value::Null, |it| json!(it.id));
        return Err(refusal(&id, ErrorCode::INVALID_REQUEST, too_large.message));
    }
    let mut message: Value =
        serde_json::from_slice(&ai_memory_core::model::lenient_json::replace_lone_surrogates(bytes))
            .map_err(|why| refusal(&Value::Null, ErrorCode::PARSE_ERROR, format!("parse error: {why}")))?;
    let id = message["id"].clone();
    if message["method"] == "initialize" {
        fill_initialize_defaults(&mut message);
    }
    if matches!(message["method"].as_str(), Some("tools/call" | "prompts/get")) && message["jsonrpc"] == "2.0"
    {
        let name = &message["params"]["name"];
        let arguments = &message["params"]["arguments"];
        if !name.is_string() || !(arguments.is_object() || arguments.is_null()) {
            return Err(refusal(
                &id,
                ErrorCode::INVALID_PARAMS,
                "params need a `name`, and any `arguments` as an object".to_owned(),
            ));
        }
    }
    ClientJsonRpcMessage::deserialize(message)
        .map_err(|_| refusal(&id, ErrorCode::INVALID_REQUEST, "not a JSON-RPC 2.0 message".to_owned()))
}

/// Fills in any missing parameters of an `initialize` request, since ai-memory 0.10 accepted such requests.
fn fill_initialize_defaults(message: &mut Value) {
    fn fill(value: &mut Value, defaults: Value) {
        match (value, defaults) {
            (value @ Value::Null, defaults) => *value = defaults,
            (Value::Object(members), Value::Object(defaults)) => {
                for (key, default) in defaults {
                    fill(members.entry(key).or_insert(Value::Null), default);
                }
            }
            _ => {}
        }
    }
    let defaults = json!({ "protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": { "name": "", "version": "" } });
    fill(&mut message["params"], defaults);
}
