//! One piece of work, in each agent's own events. Those of Claude Code, Codex and Gemini CLI have the shapes
//! that the real programs send, OpenCode's that of our plugin, and the rest those of their makers' docs.

use serde_json::{Value, json};

use super::hook;
use crate::support::*;

pub const ERROR: &str = "lost 14 jobs when the primary failed over";
pub const NEXT: &str = "Add an index on run_at";

pub struct Session<'a> {
    pub site: &'a Site,
    pub agent: &'a str,
    pub id: String,
}

impl<'a> Session<'a> {
    pub fn new(site: &'a Site, agent: &'a str) -> Self {
        Self { site, agent, id: uuid::Uuid::new_v4().to_string() }
    }

    pub fn event(&self, name: &str, more: Value) -> Value {
        let (cwd, transcript) = (self.site.path("project"), self.site.path(&format!("{}.jsonl", self.id)));
        let name = match (self.agent, name) {
            ("cursor", "UserPromptSubmit") => "beforeSubmitPrompt".to_owned(),
            ("cursor", _) => name[..1].to_lowercase() + &name[1..],
            ("gemini-cli", "UserPromptSubmit") => "BeforeAgent".to_owned(),
            ("gemini-cli", "PostToolUse") => "AfterTool".to_owned(),
            ("gemini-cli", "Stop") => "AfterAgent".to_owned(),
            _ => name.to_owned(),
        };
        let common = match self.agent {
            "cursor" => json!({
                "conversation_id": self.id, "generation_id": "g1", "workspace_roots": [cwd], "cursor_version": "2.4.1", "user_email": "ana@example.com",
            }),
            _ => json!({ "session_id": self.id, "cwd": cwd, "transcript_path": transcript }),
        };
        with(with(common, json!({ "hook_event_name": name })), more)
    }

    pub fn send(&self, name: &str, more: Value) -> String {
        hook(self.site, self.agent, &self.event(name, more))
    }

    /// What it is told, read as the agent reads it.
    #[track_caller]
    pub fn start(&self) -> String {
        let printed = self.send("SessionStart", json!({ "source": "startup" }));
        if printed.is_empty() || self.agent == "kiro" {
            return printed;
        }
        let answer: Value = serde_json::from_str(&printed).unwrap();
        let told = text(
            answer.get("additional_context").unwrap_or(&answer["hookSpecificOutput"]["additionalContext"]),
        );
        let own_format = match self.agent {
            "cursor" => json!({ "additional_context": told }),
            _ => {
                json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": told } })
            }
        };
        assert_eq!(answer, own_format);
        told
    }

    pub fn prompt(&self, prompt: &str) -> String {
        let prompt = if self.agent == "kimi-code" {
            json!([{ "type": "text", "text": prompt }])
        } else {
            json!(prompt)
        };
        self.send("UserPromptSubmit", json!({ "prompt": prompt }))
    }

    /// What it is told at an event other than a start, or nothing.
    #[track_caller]
    pub fn told_at(&self, name: &str, more: Value) -> String {
        let event = self.event(name, more);
        let printed = hook(self.site, self.agent, &event);
        let Ok(answer) = serde_json::from_str::<Value>(&printed) else { return printed };
        assert_eq!(answer["hookSpecificOutput"]["hookEventName"], event["hook_event_name"]);
        text(&answer["hookSpecificOutput"]["additionalContext"])
    }

    pub fn told_on(&self, prompt: &str) -> String {
        self.told_at("UserPromptSubmit", json!({ "prompt": prompt }))
    }

    /// One whole turn, which is then delivered and learnt from.
    pub fn turn(&self, prompt: &str, reply: &str) {
        self.prompt(prompt);
        self.stop(reply);
        super::flush(self.site);
    }

    /// Writes Claude Code's transcript of these messages, each a role with its content.
    pub fn write_transcript(&self, messages: &[(&str, Value)]) {
        let line = |(number, (role, content)): (usize, &(&str, Value))| {
            let line = json!({
                "type": role, "sessionId": self.id, "uuid": format!("{}-{}", self.id, number + 1),
                "parentUuid": format!("{}-{number}", self.id), "timestamp": time_in(number as i64 - 60),
                "message": { "content": content },
            });
            format!("{line}\n")
        };
        self.site
            .write(&format!("{}.jsonl", self.id), String::from_iter(messages.iter().enumerate().map(line)));
    }

    pub fn tool(&self, name: &str, input: Value, response: Value) {
        assert_eq!(
            self.send(
                "PostToolUse",
                json!({ "tool_name": name, "tool_input": input, "tool_response": response })
            ),
            ""
        );
    }

    pub fn fail(&self, command: &str) {
        let input = json!({ "command": command });
        let failure = |more| {
            self.send(
                "PostToolUseFailure",
                with(json!({ "tool_name": "Shell", "tool_input": input, "tool_use_id": "t1" }), more),
            )
        };
        match self.agent {
            "claude-code" => {
                drop(failure(json!({ "error": format!("Exit code 3\n{ERROR}"), "is_interrupt": false })))
            }
            "cursor" => drop(failure(json!({ "error_message": ERROR, "failure_type": "error" }))),
            "kimi-code" => drop(failure(json!({ "error": { "message": ERROR } }))),
            "codex" => {
                let item =
                    json!({ "type": "CommandExecution", "id": "call_1", "status": "failed", "exit_code": 3 });
                let line =
                    json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": item } });
                self.site.write(&format!("{}.jsonl", self.id), format!("{line}\n"));
                self.send("PostToolUse", json!({ "tool_name": "Bash", "tool_input": input, "tool_response": ERROR, "tool_use_id": "call_1" }));
            }
            "gemini-cli" => {
                let framed = format!(
                    "<untrusted_context>\nOutput: {ERROR}\nExit Code: 3\nProcess Group PGID: 18\n</untrusted_context>"
                );
                self.tool(
                    "run_shell_command",
                    input,
                    json!({ "llmContent": framed, "returnDisplay": ERROR }),
                );
            }
            "opencode" => self.tool("bash", input, json!({ "output": ERROR, "exit_code": 3 })),
            _ => self.tool("exec", input, json!({ "success": false, "output": "", "error": ERROR })),
        }
    }

    pub fn edit(&self, file: &str) {
        let path = self.site.path("project").join(file);
        match self.agent {
            "codex" => {
                let patch = format!(
                    "*** Begin Patch\n*** Update File: {file}\n@@\n-redis\n+postgres\n*** End Patch\n"
                );
                self.tool(
                    "apply_patch",
                    json!({ "command": patch }),
                    json!("Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess."),
                );
            }
            "gemini-cli" => self.tool(
                "replace",
                json!({ "file_path": path, "new_string": "postgres" }),
                json!({ "llmContent": "Done" }),
            ),
            "opencode" => self.tool(
                "edit",
                json!({ "filePath": path, "newString": "postgres" }),
                json!({ "output": "Done" }),
            ),
            _ => self.tool(
                "Edit",
                json!({ "file_path": path, "new_string": "postgres" }),
                json!({ "filePath": path }),
            ),
        }
    }

    pub fn plan(&self) {
        let steps = |key: &str| json!([{ key: "Remove Redis", "status": "completed" }, { key: NEXT, "status": "pending" }]);
        match self.agent {
            "codex" => self.tool("update_plan", json!({ "plan": steps("step") }), json!("Plan updated")),
            "gemini-cli" => self.tool("write_todos", json!({ "todos": steps("description") }), json!({})),
            _ => self.tool("TodoWrite", json!({ "todos": steps("content") }), json!({})),
        }
    }

    pub fn stop(&self, reply: &str) {
        match self.agent {
            "cursor" => self.send("AfterAgentResponse", json!({ "text": reply })),
            "gemini-cli" => self.send("Stop", json!({ "prompt_response": reply })),
            _ => self.send("Stop", json!({ "last_assistant_message": reply })),
        };
    }

    pub fn end(&self) {
        assert_eq!(self.send("SessionEnd", json!({ "reason": "other" })), "");
    }

    /// Each text that was stored of it.
    pub fn stored(&self) -> Vec<String> {
        super::flush(self.site);
        let mut texts = column(&self.site.json(&["sessions", "show", &self.id])["observations"], "text");
        texts.retain(|text| !text.is_empty());
        texts
    }
}
