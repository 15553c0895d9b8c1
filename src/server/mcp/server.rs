//! The MCP request handler, which all transports share.

use std::sync::Arc;

use ai_memory_agents::notes::digest::NOTE_DIGEST;
use ai_memory_agents::pages::query::QUERY;
use ai_memory_catalog::{FORMAT, Format, ToolDefinition};
use ai_memory_core::config::Profile;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Object, USER_ID, fence};
use ai_memory_engine::app::{App, Op, Reply};
use ai_memory_engine::ops::recall::{NOTHING_RELIABLE, RECALL, RecallResponse};
use ai_memory_engine::ops::store::STORE;
use ai_memory_knowledge::skills::SKILL_EXPORT;
use ai_memory_store::auth::{Caller, Surface};
use futures::future::BoxFuture;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorCode,
    GetPromptRequestParams, GetPromptResponse, Implementation, ListPromptsResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::{Value, json};
use tracing::{Instrument, Span};

use super::{paging, prompts, resources};

const LIST_TTL_MS: u64 = 300_000;
const INSTRUCTIONS: &str = "A lasting memory, shared with your team's other agents. Call memory_recall before you \
                            answer about earlier work, and memory_store for decisions and corrections. A correction names what it replaces in `supersedes`.";

#[derive(Clone)]
pub enum Backend {
    /// The server runs in the daemon over HTTP, where each message has its own caller.
    Daemon(Arc<App>),
    /// The server runs over stdio, where the caller is the user who started the process.
    Stdio(Arc<dyn StdioClient>),
}

/// The client through which a stdio server reaches a local store or a daemon.
pub trait StdioClient: Send + Sync {
    /// Runs an operation. `host` is the name that the MCP host gave for itself.
    fn call<'a>(&'a self, op: &'a Op, input: Object, host: Option<&'a str>) -> BoxFuture<'a, Result<Reply>>;

    /// Whether the client confines this read to its project.
    fn narrows(&self, op: &Op, input: &Object) -> bool;

    fn is_pinned_to_a_user(&self) -> bool;
}

#[derive(Clone)]
pub struct Server {
    pub backend: Backend,
    pub profile: Profile,
}

impl Server {
    async fn call_op(&self, op: &Op, input: Object, context: &RequestContext<RoleServer>) -> Result<Reply> {
        // Without a session that remembers the client's name, rmcp reports its own default name, which is
        // ignored here.
        let client_name = context
            .client_info()
            .map(|client| client.name)
            .filter(|name| *name != Implementation::default().name);
        match &self.backend {
            Backend::Stdio(client) => client.call(op, input, client_name.as_deref()).await,
            Backend::Daemon(app) => {
                let mut caller = caller_of(context)?;
                if let Some(client_name) = &client_name {
                    caller = caller.with_mcp_client(&app.config, client_name);
                }
                ai_memory_catalog::dispatch(app, caller, op, input).await
            }
        }
    }

    async fn run_tool(
        &self,
        op: &Op,
        mut arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<String> {
        // The other profiles serve programs too, which need each answer whole.
        let part = self.profile.is_for_agents().then(|| paging::take_part(&mut arguments));
        // Drop empty strings both before and after coercion. Coercion would turn one into an empty list, and
        // may parse rows that contain more of them.
        drop_empty_strings(op.input_schema(), &mut arguments);
        let mut input: Object =
            arguments.into_iter().map(|(field, value)| (field.clone(), op.coerce(&field, value))).collect();
        drop_empty_strings(op.input_schema(), &mut input);
        let format = match input.get(FORMAT).and_then(Value::as_str) {
            // The table format has no columns for a score's breakdown, so `explain` defaults to JSON.
            None if input.get("explain").is_some_and(|asked| asked == true || asked == "true") => {
                Format::Json
            }
            None => Format::ToonCompact,
            Some(name) => name.parse().unwrap_or(Format::Json),
        };
        // A caller that specifies a format is assumed to be a program that parses the response. Otherwise an
        // LLM reads it.
        let is_for_a_model = !input.contains_key(FORMAT);
        // Clients of ai-memory 0.10 send `format` to every tool, so remove it where the operation has no such
        // field.
        if !op.has_field(FORMAT) {
            input.remove(FORMAT);
        }
        if op.is(ai_memory_catalog::CAPABILITIES) {
            input.entry("profile").or_insert_with(|| self.profile.to_string().into());
        }
        let Reply { body: mut answer, held, .. } = self.call_op(op, input.clone(), context).await?;
        let is_all_weak =
            op.is(RECALL) && RecallResponse::deserialize(&answer).is_ok_and(|it| it.is_all_weak());
        let found_nothing = answer["count"] == 0 || (answer["deleted"] == 0 && answer["dry_run"] == false);
        let is_narrowed = || matches!(&self.backend, Backend::Stdio(client) if client.narrows(op, &input));
        let left_out = "other namespaces were left out, and all_projects covers them";
        let hints = [
            is_all_weak.then_some(NOTHING_RELIABLE),
            ((found_nothing || is_all_weak) && is_narrowed()).then_some(left_out),
        ];
        if hints.iter().any(Option::is_some) {
            answer["hint"] = Vec::from_iter(hints.into_iter().flatten()).join("; ").into();
        }
        let is_fenced = is_for_a_model && answer["count"] != 0;
        let (text, is_fenced) = match format.render(op, &answer) {
            Some(table) => (table, is_fenced),
            // Among JSON responses, only that of `query` is fenced. Clients of ai-memory 0.10 parse the JSON
            // of its tools, and it had no `query` tool.
            None if op.is(QUERY) && is_fenced => (format!("{answer:#}"), true),
            None if held.is_some() => (format!("{answer:#}"), false),
            None => (format!("{:#}", (op.tool_response)(answer, &input)), false),
        };
        let (text, sequel) = match part {
            Some(part) => paging::part_of(&text, part, !op.writes())?,
            None => (text.as_str(), String::new()),
        };
        let text = if is_fenced { fence::wrap(text) } else { text.to_owned() } + &sequel;
        if let Some(Backpressure(reserve)) = from_request(context) {
            reserve(text.len(), !op.writes())?;
        }
        Ok(text)
    }
}

/// Removes optional arguments that are empty strings, also within rows. LLMs often send an empty string for
/// an argument that they mean to leave out. An empty `user_id` stays and is refused, since without it a user's
/// memory would be stored as shared.
fn drop_empty_strings(schema: &Object, input: &mut Object) {
    let required = schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    input.retain(|field, value| value != "" || field == USER_ID || required.iter().any(|name| name == field));
    for (field, value) in input {
        let row_schema =
            schema["properties"][field]["items"].as_object().filter(|it| it.contains_key("properties"));
        if let Some((row_schema, rows)) = row_schema.zip(value.as_array_mut()) {
            for row in rows.iter_mut().filter_map(Value::as_object_mut) {
                drop_empty_strings(row_schema, row);
            }
        }
    }
}

/// A callback for transports that queue responses. It is given a response's size and whether the operation
/// was a read, and may reject the response.
#[derive(Clone)]
pub struct Backpressure(pub Arc<dyn Fn(usize, bool) -> Result<()> + Send + Sync>);

fn from_request<T: Send + Sync + 'static>(context: &RequestContext<RoleServer>) -> Option<&T> {
    context.extensions.get::<axum::http::request::Parts>()?.extensions.get()
}

fn caller_of(context: &RequestContext<RoleServer>) -> Result<Caller> {
    let mut caller: Caller = from_request(context)
        .cloned()
        .ok_or_else(|| Error::internal("an MCP message came without its caller"))?;
    caller.surface = Surface::Mcp;
    Ok(caller)
}

/// Formats an error as a tool result. A version conflict is JSON, as in ai-memory 0.10, so that a client can
/// read the current version.
fn error_text(error: &Error) -> String {
    match (error.code, error.details.get("existing_id").and_then(Value::as_str)) {
        (Code::VersionConflict, _) => serde_json::json!(error).to_string(),
        (code, Some(id)) => format!("{code}: {error} (existing_id {id})"),
        (code, None) => format!("{code}: {error}"),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_prompts().enable_resources().build(),
        )
        .with_server_info(Implementation::new("ai-memory", ai_memory_core::VERSION))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let is_pinned = match &self.backend {
            Backend::Stdio(client) => client.is_pinned_to_a_user(),
            Backend::Daemon(_) => caller_of(&context).is_ok_and(|caller| caller.user_id().is_some()),
        };
        let has_many = ai_memory_catalog::has_many_tools(&self.profile);
        let tools = ToolDefinition::listed(&self.profile)
            .filter(|(op, _)| op.serves_users || !is_pinned)
            .map(|(op, tool)| {
                let ToolDefinition { name, description, mut input_schema } = tool;

                if self.profile.is_for_agents() && !op.writes() {
                    paging::add_argument(&mut input_schema);
                }
                // `skill_export` only reads the store, but it may write to a folder.
                let is_read_only = !op.writes() && !op.is(SKILL_EXPORT);
                let tool = Tool::new(name, description, input_schema);
                let hints = ToolAnnotations::new();
                match (has_many, is_read_only) {
                    // Mark `memory_store` as non-destructive. Codex asks for approval of each call that may be
                    // destructive, and cancels the call if it cannot ask.
                    (false, _) if op.is(STORE) => tool.annotate(hints.destructive(false).open_world(false)),
                    (false, _) => tool.annotate(hints.read_only(is_read_only).open_world(false)),
                    (true, true) => tool.annotate(hints.read_only(true)),
                    // Without annotations, a host assumes that the tool writes.
                    (true, false) => tool,
                }
            });
        Ok(ListToolsResult::with_all_items(tools.collect())
            .with_ttl_ms(LIST_TTL_MS)
            .with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("unknown tool: {}", request.name), None);
        let op = ai_memory_catalog::tool(&request.name).ok_or_else(unknown)?;
        // rmcp runs this handler in a separate task, so the HTTP request's span has to be attached
        // explicitly.
        let span = from_request::<Span>(&context).cloned().unwrap_or_else(Span::none);
        let result =
            match self.run_tool(op, request.arguments.unwrap_or_default(), &context).instrument(span).await {
                Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
                Err(error) => CallToolResult::error(vec![ContentBlock::text(error_text(&error))]),
            };
        Ok(result.into())
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        Ok(ListResourcesResult::with_all_items(resources::list())
            .with_ttl_ms(LIST_TTL_MS)
            .with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        ReadResourceRequestParams { uri, .. }: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let unknown =
            || ErrorData::resource_not_found(format!("unknown resource: {uri}"), Some(json!({ "uri": uri })));
        let input = resources::input_for(&uri).ok_or_else(unknown)?;
        let digest = self.call_op(ai_memory_catalog::op(NOTE_DIGEST), input, &context).await;
        let digest = digest
            .and_then(|reply| Ok(serde_json::from_value(reply.body)?))
            .map_err(|error| ErrorData::invalid_params(error_text(&error), None))?;
        Ok(resources::contents(&uri, &digest).with_ttl_ms(0).with_cache_scope(CacheScope::Private).into())
    }

    async fn list_prompts(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(prompts::list())
            .with_ttl_ms(LIST_TTL_MS)
            .with_cache_scope(CacheScope::Private))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<GetPromptResponse, ErrorData> {
        let prompt = prompts::get(&request.name, &request.arguments.unwrap_or_default());
        prompt.map(Into::into).map_err(|error| ErrorData::invalid_params(error.message, None))
    }
}
