//! The one MCP handler, behind every transport.

use std::sync::Arc;

use ai_memory_catalog::{FORMAT, Format, ToolDefinition};
use ai_memory_core::config::Profile;
use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Object, fence};
use ai_memory_engine::app::{App, Op};
use ai_memory_engine::governance::is_held;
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
use serde_json::{Value, json};
use tracing::{Instrument, Span};

use super::{prompts, resources};

const LIST_TTL_MS: u64 = 300_000;
const INSTRUCTIONS: &str = "A lasting memory, shared with your team's other agents. Call memory_recall before you \
                            answer about earlier work, and memory_store for decisions and corrections.";

#[derive(Clone)]
pub enum Backend {
    /// Over HTTP, each message comes with its own caller.
    Daemon(Arc<App>),
    /// Over stdio, the caller is whoever started the process.
    Stdio(Arc<dyn StdioClient>),
}

/// The client through which a stdio server reaches a local store or a daemon.
pub trait StdioClient: Send + Sync {
    /// Runs an operation. `host` is the name that the MCP host gave for itself.
    fn call<'a>(&'a self, op: &'a Op, input: Object, host: Option<&'a str>) -> BoxFuture<'a, Result<Value>>;

    /// Whether the client confines this read to its project.
    fn narrows(&self, op: &Op, input: &Object) -> bool;
}

#[derive(Clone)]
pub struct Server {
    pub backend: Backend,
    pub profile: Profile,
}

impl Server {
    async fn ask(&self, op: &Op, input: Object, context: &RequestContext<RoleServer>) -> Result<Value> {
        // With no session to remember the host's name from, rmcp puts in its own.
        let client_name = context
            .client_info()
            .map(|client| client.name)
            .filter(|name| *name != Implementation::default().name);
        match &self.backend {
            Backend::Stdio(client) => client.call(op, input, client_name.as_deref()).await,
            Backend::Daemon(app) => {
                let mut caller = caller_of(context)?;
                if let Some(client_name) = &client_name {
                    caller = caller.through_client(&app.config, client_name);
                }
                ai_memory_catalog::dispatch(app, caller, op, input).await
            }
        }
    }

    async fn run(
        &self,
        op: &Op,
        mut arguments: Object,
        context: &RequestContext<RoleServer>,
    ) -> Result<String> {
        // Coercion would make an empty list of a blank, and may unpack rows that have blanks of their own.
        drop_blanks(op.input_schema(), &mut arguments);
        let mut input: Object =
            arguments.into_iter().map(|(field, value)| (field.clone(), op.coerce(&field, value))).collect();
        drop_blanks(op.input_schema(), &mut input);
        let format = match input.get(FORMAT).and_then(Value::as_str) {
            // A table has no place for the parts of a score.
            None if input.get("explain").is_some_and(|asked| asked == true || asked == "true") => {
                Format::Json
            }
            None => Format::ToonCompact,
            Some(name) => name.parse().unwrap_or(Format::Json),
        };
        // A program that names a format parses the answer. By default, a model reads it.
        let is_for_a_model = !input.contains_key(FORMAT);
        // Clients of ai-memory 0.10 send it to every tool.
        if !op.has_field(FORMAT) {
            input.remove(FORMAT);
        }
        if op.name == "capabilities" {
            input.entry("profile").or_insert_with(|| self.profile.to_string().into());
        }
        let mut answer = self.ask(op, input.clone(), context).await?;
        let found_nothing = answer["count"] == 0 || (answer["deleted"] == 0 && answer["dry_run"] == false);
        if found_nothing && matches!(&self.backend, Backend::Stdio(client) if client.narrows(op, &input)) {
            answer["hint"] = "other namespaces were left out, and all_projects covers them".into();
        }
        let text = match format.render(op, &answer) {
            Some(table) if is_for_a_model && answer["count"] != 0 => fence::around(&table),
            Some(table) => table,
            // Clients of ai-memory 0.10 parse its tools' JSON, and it had no `query`.
            None if is_for_a_model && op.name == "query" && answer["count"] != 0 => {
                fence::around(&format!("{answer:#}"))
            }
            None if is_held(&answer) => format!("{answer:#}"),
            None => format!("{:#}", (op.tool_answer)(answer, &input)),
        };
        if let Some(Backpressure(make_room)) = from_request(context) {
            make_room(text.len(), !op.writes())?;
        }
        Ok(text)
    }
}

/// Models fill an optional argument that they do not mean to give with an empty text, in rows too.
fn drop_blanks(schema: &Object, input: &mut Object) {
    let required = schema.get("required").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
    input.retain(|field, value| value != "" || required.iter().any(|name| name == field));
    for (field, value) in input {
        let row_schema =
            schema["properties"][field]["items"].as_object().filter(|it| it.contains_key("properties"));
        if let Some((row_schema, rows)) = row_schema.zip(value.as_array_mut()) {
            rows.iter_mut().filter_map(Value::as_object_mut).for_each(|row| drop_blanks(row_schema, row));
        }
    }
}

/// For a transport on which answers wait: given one's size, and whether it is a read's, it may refuse it.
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

/// A stale version is JSON, as in ai-memory 0.10, so that a client can read the current one.
fn describe(error: &Error) -> String {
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
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let is_crowded = ai_memory_catalog::is_crowded(&self.profile);
        let tools = ToolDefinition::listed(&self.profile).map(|(op, tool)| {
            let ToolDefinition { name, description, input_schema } = tool;
            // It only reads the store, but may write a folder.
            let is_read_only = !op.writes() && op.name != "skill_export";
            let (tool, hints) = (Tool::new(name, description, input_schema), ToolAnnotations::new());
            match (is_crowded, is_read_only) {
                // Codex asks for approval of each call that may destroy, and cancels it where nobody can be asked.
                (false, _) if tool.name == "memory_store" => {
                    tool.annotate(hints.destructive(false).open_world(false))
                }
                (false, _) => tool.annotate(hints.read_only(is_read_only).open_world(false)),
                (true, true) => tool.annotate(hints.read_only(true)),
                // With no hint, a host assumes that it writes.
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
        // rmcp runs this in a task of its own.
        let span = from_request::<Span>(&context).cloned().unwrap_or_else(Span::none);
        let result =
            match self.run(op, request.arguments.unwrap_or_default(), &context).instrument(span).await {
                Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
                Err(error) => CallToolResult::error(vec![ContentBlock::text(describe(&error))]),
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
        let digest = self.ask(ai_memory_catalog::op(resources::OPERATION), input, &context).await;
        let digest = digest.map_err(|error| ErrorData::invalid_params(describe(&error), None))?;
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
