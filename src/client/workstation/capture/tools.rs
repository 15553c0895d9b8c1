//! Parses a tool call from a hook's payload, whose fields have different names in each agent.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use ai_memory_agents::sessions::observation::{TaskChange, ToolUse};
use ai_memory_core::model::json_size;
use serde_json::Value;

use super::{Agent, AgentHookEvent, Checkout, chats, first_text, flatten_text};

const PATH_KEYS: [&str; 7] =
    ["file_path", "filePath", "absolute_path", "notebook_path", "target_file", "dir_path", "path"];
const PATCH_FILE_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
const WRITE_TOOL_KEYWORDS: [&str; 6] = ["write", "edit", "replace", "patch", "create", "delete"];
const OUTPUT_KEYS: [&str; 7] = ["stdout", "stderr", "output", "llmContent", "content", "result", "message"];
const CLOSED_STATES: [&str; 4] = ["completed", "cancelled", "done", "deleted"];
const TRANSCRIPT_TAIL_BYTES: u64 = 2 << 20;

/// A tool call, in one format for all agents.
pub struct ToolCall<'a> {
    pub name: &'a str,
    pub command: Option<String>,
    pub paths: Vec<String>,
    pub output: String,
    input: Value,
    response: Value,
    failed: bool,
}

/// Parses a string that contains a JSON object, which is how some agents send objects. Any other value is
/// returned as it is.
fn parse_nested_json(value: &Value) -> Value {
    let inner = value
        .as_str()
        .filter(|text| {
            text.starts_with('{')
                && json_size::check(text.as_bytes(), json_size::MAX_REQUEST_PARSED_BYTES).is_ok()
        })
        .and_then(|text| serde_json::from_str(text).ok());
    inner.unwrap_or_else(|| value.clone())
}

impl<'a> ToolCall<'a> {
    pub fn from_event(event: &'a AgentHookEvent) -> Self {
        let payload = &event.payload;
        let input = parse_nested_json(&payload["tool_input"]);
        let response = payload
            .get("tool_response")
            .cloned()
            .unwrap_or_else(|| parse_nested_json(&payload["tool_output"]));
        let command =
            ["command", "cmd", "patchText", "patch"].iter().find_map(|key| input.get(key)).map(flatten_text);
        let patch = command
            .as_deref()
            .or(input.as_str())
            .filter(|text| text.trim_start().starts_with("*** Begin Patch"));
        let patched = patch
            .into_iter()
            .flat_map(str::lines)
            .filter_map(|line| PATCH_FILE_HEADERS.iter().find_map(|mark| line.strip_prefix(mark)));
        let listed = input["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let paths = first_text(&input, &PATH_KEYS)
            .into_iter()
            .chain(listed)
            .chain(patched)
            .map(String::from)
            .collect();

        let errors = [&payload["error"], &payload["error_message"], &response["error"]];
        let error = errors
            .map(|error| flatten_text(error.get("message").unwrap_or(error)))
            .into_iter()
            .find(|text| !text.is_empty());
        let parts = OUTPUT_KEYS.iter().map(|key| flatten_text(&response[key])).chain(error.clone());
        let output = match Vec::from_iter(parts.filter(|text| !text.is_empty())).join("\n") {
            none if none.is_empty() => flatten_text(&response),
            known => known,
        };
        let failed = event.name.ends_with("failure")
            || error.is_some()
            || reports_failure(&response)
            || exit_code(event, &output).is_some_and(|code| code != 0);
        let name = first_text(payload, &["tool_name"]).unwrap_or("tool");
        let is_a_patch = patch.is_some();
        Self {
            name,
            command: command.filter(|_| !is_a_patch),
            paths,
            output: without_gemini_frame(&output),
            input,
            response,
            failed,
        }
    }

    /// Returns the user's answers, if the call put questions to them.
    pub fn answers(&self) -> Option<String> {
        let is_answered = self.name == "AskUserQuestion" && !self.failed;
        is_answered.then(|| chats::answers_text(&self.response, &self.output)).filter(|text| !text.is_empty())
    }

    /// Reads a call of Claude Code's `TaskCreate` or `TaskUpdate`.
    fn task_change(&self) -> Option<TaskChange> {
        let id_in = |id: &Value| id.as_str().map(String::from).or(id.as_u64().map(|id| id.to_string()));
        // Older versions answer only with a text such as "Task #3 created successfully".
        let id_in_output = || Some(self.output.strip_prefix("Task #")?.split(' ').next()?.to_owned());
        let id = match self.name {
            "TaskCreate" => id_in(&self.response["task"]["id"]).or_else(id_in_output)?,
            "TaskUpdate" => id_in(&self.input["taskId"])?,
            _ => return None,
        };
        let subject = first_text(&self.input, &["subject"]).map(Into::into);
        let is_closed = self.input["status"].as_str().map(|status| CLOSED_STATES.contains(&status));
        Some(TaskChange { id, subject, is_closed })
    }

    /// Returns the output to store, and the description of the tool call. The output of a successful file
    /// read, file write or plan update is omitted, since the file or the plan already holds it.
    pub fn into_tool_use(self, checkout: &Checkout) -> (String, ToolUse) {
        let name = self.name.to_lowercase();
        let task = self.task_change();
        let paths = Vec::from_iter(self.paths.iter().map(|path| checkout.relative_path(Path::new(path))));
        let writes = WRITE_TOOL_KEYWORDS.iter().any(|word| name.contains(word)) && !paths.is_empty();
        let plan = ["todos", "plan"].iter().find_map(|key| self.input[key].as_array()).map(|steps| {
            let is_left = |step: &&Value| !CLOSED_STATES.iter().any(|end| step["status"] == *end);
            steps
                .iter()
                .filter(is_left)
                .filter_map(|step| first_text(step, &["content", "step", "description", "title"]))
                .map(String::from)
                .collect()
        });
        let is_of_files =
            writes || (!paths.is_empty() && ["read", "view"].iter().any(|word| name.contains(word)));
        let input = match self.command {
            _ if is_of_files => paths.join(", "),
            Some(command) => command,
            None => flatten_text(&self.input),
        };
        let text = if self.failed || !(is_of_files || plan.is_some()) { self.output } else { String::new() };
        (
            text,
            ToolUse {
                name: self.name.to_owned(),
                input,
                failed: self.failed,
                files: if writes { paths } else { Vec::new() },
                plan,
                task,
            },
        )
    }
}

fn reports_failure(response: &Value) -> bool {
    let codes = ["exit_code", "exitCode"].map(|key| response[key].as_i64());
    response["success"] == false
        || response["is_error"] == true
        || response["isError"] == true
        || codes.iter().flatten().any(|code| *code != 0)
}

/// Finds a command's exit code for agents whose payload has no field for it.
fn exit_code(event: &AgentHookEvent, output: &str) -> Option<i64> {
    let after = |line: &str, label: &str| line.strip_prefix(label)?.trim().parse().ok();
    match event.agent {
        Agent::GeminiCli => output.lines().rev().take(6).find_map(|line| after(line, "Exit Code:")),
        Agent::Codex => after(output.lines().next().unwrap_or_default(), "Exit code:")
            .or_else(|| exit_code_in_rollout(event)),
        _ => None,
    }
}

/// Looks up a command's exit code at the end of Codex's transcript. Codex records the command's result there
/// before it runs the hook.
fn exit_code_in_rollout(event: &AgentHookEvent) -> Option<i64> {
    let id = first_text(&event.payload, &["tool_use_id"])?;
    let path = Path::new(event.transcript()?);
    let mut file = path.is_file().then(|| File::open(path).ok())??;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TRANSCRIPT_TAIL_BYTES))).ok()?;
    file.read_to_end(&mut tail).ok()?;
    let lines = tail.rsplit(|byte| *byte == b'\n').take(50).filter_map(|line| str::from_utf8(line).ok());
    lines.filter(|line| line.contains(id)).find_map(|line| {
        let item = &serde_json::from_str::<Value>(line).ok()?["payload"]["item"];
        item["exit_code"].as_i64().filter(|_| item["id"] == id)
    })
}

fn without_gemini_frame(output: &str) -> String {
    let Some(inner) = output.strip_prefix("<untrusted_context>\n") else { return output.to_owned() };
    Vec::from_iter(
        inner
            .lines()
            .filter(|line| *line != "</untrusted_context>" && !line.starts_with("Process Group PGID:")),
    )
    .join("\n")
}
