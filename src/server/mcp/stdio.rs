//! MCP's stdio transport: JSON-RPC on stdin and stdout, with one message per line.

use futures::{SinkExt, StreamExt};
use rmcp::model::JsonRpcMessage;
use serde_json::json;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Server, Session, parse_message};

const MAX_LINE_BYTES: u64 = 16 << 20;

/// Serves MCP until stdin closes. Requests run one at a time in order, so a script that pipes in a store and
/// then a recall finds what it stored.
pub async fn serve_stdio(server: Server) -> anyhow::Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    let mut session = Session::start(server);
    while let Some(line) = read_line(&mut input).await? {
        let message = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => parse_message(&line),
            Line::TooLong => {
                let error = json!({ "code": -32600, "message": format!("a message may have {MAX_LINE_BYTES} bytes") });
                Err(json!({ "jsonrpc": "2.0", "id": null, "error": error }))
            }
        };
        match message {
            Err(refusal) => write_line(&refusal).await?,
            Ok(message) => {
                let mut awaits_answer = matches!(message, JsonRpcMessage::Request(_));
                session.requests.send(message).await?;
                while awaits_answer && let Some(reply) = session.replies.next().await {
                    awaits_answer = !matches!(reply, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
                    write_line(&reply).await?;
                }
            }
        }
    }
    Ok(())
}

enum Line {
    Whole(Vec<u8>),
    TooLong,
}

async fn read_line(input: &mut (impl AsyncBufRead + Unpin)) -> std::io::Result<Option<Line>> {
    let mut line = Vec::new();
    let mut is_too_long = false;
    while input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await? as u64 == MAX_LINE_BYTES
        && !line.ends_with(b"\n")
    {
        is_too_long = true;
        line.clear();
    }
    Ok(if is_too_long { Some(Line::TooLong) } else { (!line.is_empty()).then_some(Line::Whole(line)) })
}

async fn write_line(message: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = tokio::io::stdout();
    output.write_all(&line).await?;
    Ok(output.flush().await?)
}
