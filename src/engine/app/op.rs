//! The declaration of an operation, from which its REST route, MCP tool, CLI command and OpenAPI entry are
//! generated.

use std::sync::OnceLock;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Object, TIMEZONE, USER_ID, apply_defaults, into_object};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Surface};
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Input, OpId, Reply, RequestContext, TypeSchema, coerce};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Get,
    Post,
    Put,
    Delete,
}

/// An HTTP method and a path under `/api/v1`. Each `{name}` in the path is a field of the input.
#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub method: Method,
    pub path: &'static str,
}

impl Route {
    pub fn parameters(&self) -> impl Iterator<Item = &'static str> {
        self.path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'))
    }
}

/// An operation's CLI command. Input fields that are not positional become `--flags`.
#[derive(Default)]
pub struct CliSpec {
    /// The subcommand, such as `archive restore`. It is empty if the operation has no command.
    pub words: &'static str,
    pub positionals: &'static [&'static str],
    pub shorts: &'static [(char, &'static str)],
    /// A template for the command's output, in which `{field}` is a field of the response. Without one, the
    /// format depends on the response's shape.
    pub output_template: Option<&'static str>,
}

/// The input field in which our clients send the project of their working directory.
pub const CHECKOUT: &str = "checkout";
/// The input field with which our MCP server says that it runs in a folder that belongs to no project.
pub const OUTSIDE_A_PROJECT: &str = "outside_a_project";
/// The input field with which a caller extends a read from its own project to all projects.
pub const ALL_PROJECTS: &str = "all_projects";

type Handler = Box<dyn Fn(RequestContext, Object) -> BoxFuture<'static, Result<Reply>> + Send + Sync>;

/// An operation: its handler, the access that it requires, and how each surface exposes it.
pub struct Op {
    pub name: &'static str,
    pub summary: &'static str,
    pub access: Access,
    /// The operation's REST routes. Our own client uses the first.
    pub routes: Vec<Route>,
    pub status: u16,
    /// The family of the operation's MCP tool, `memory_<name>`, or `None` if it has no tool.
    pub family: Option<Family>,
    /// A second family whose profile also lists the tool.
    pub second_family: Option<Family>,
    pub cli: CliSpec,
    pub example: Value,
    /// Set if the operation writes content, and so stores the request's signature in a revision.
    pub authoring: Option<Authoring>,
    /// Whether our clients fill in their project's namespace when the input has none.
    pub is_in_a_project: bool,
    /// Whether our clients add the checkout that they run in to the input.
    pub is_in_a_checkout: bool,
    /// Whether a read without a namespace is limited to the client's project and the namespaces that it
    /// inherits.
    pub reads_a_project: bool,
    /// Whether the operation can be called for an end user, and so takes `user_id`. It must then reach data only
    /// through the caller's viewer, and leave nothing that the user's erasure would miss.
    pub serves_users: bool,
    /// An input field whose control characters and secrets the handler removes, so that they are not refused.
    pub redacted_field: Option<&'static str>,
    /// The input field that receives the body if that is a bare JSON array. Each of its rows is signed
    /// separately.
    pub rows: Option<&'static str>,
    /// Whether the input may be far larger than one memory, so that the higher limit on body size applies.
    pub allows_large_body: bool,
    /// The array in the response that the TOON format prints as a table.
    pub table: Option<&'static str>,
    /// Whether the operation may scan all of a tenant's rows, and so must wait for a scan permit.
    pub scans: bool,
    /// Set for a decision that only a home site may make. The function maps the input to the subject whose
    /// home site decides.
    pub home: Option<fn(&Object) -> Option<String>>,
    /// Whether the operation writes in a single transaction, so that it can be held for approval and run
    /// later.
    pub is_holdable: bool,
    /// Whether the operation decides another principal's request, which requires a stronger credential than a
    /// claimed name.
    pub is_a_verdict: bool,
    /// The HTTP status of the replies that the handler marks with [`Reply::with_other_status_if`].
    pub other_status: Option<u16>,
    /// Whether the handler reads dates in the caller's time zone, though it has none of the [`Self::TIME_FILTERS`].
    reads_local_dates: bool,
    /// Whether the response holds a new credential, which may be kept nowhere.
    pub issues_a_secret: bool,
    /// A query parameter, and the name of the operation that handles this operation's route when the
    /// parameter is present.
    pub alternate_op: Option<(&'static str, &'static str)>,
    /// Fields that are accepted but have no effect. Clients of the tools that ai-memory replaces send them.
    pub ignored: &'static [&'static str],
    /// Fields that hold third-party files or events, in which unknown members are ignored.
    pub lenient_in: &'static [&'static str],
    /// Mutually exclusive fields. Each entry is a field, and the fields that would have no effect beside it
    /// and so are rejected.
    pub exclusions: &'static [(&'static str, &'static [&'static str])],
    /// Former names of input fields, each paired with its current name.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Returns a surface's default values for the fields that the caller left out.
    pub defaults: fn(Surface) -> Value,
    /// Converts the REST response into the MCP tool's response. It is also given the input.
    pub tool_response: fn(Value, &Object) -> Value,
    pub describe_input: fn() -> TypeSchema,
    pub describe_output: fn() -> TypeSchema,
    input_schema: OnceLock<Object>,
    handler: Handler,
}

impl Op {
    /// The input fields in which a date without a time means that day in the caller's time zone.
    pub const TIME_FILTERS: [&str; 4] = ["since", "until", "as_of", "valid_at"];

    pub fn new<I, O, R, F>(
        id: OpId<I, O>,
        access: Access,
        summary: &'static str,
        handler: fn(RequestContext, I) -> F,
    ) -> Self
    where
        I: Input,
        O: Serialize + ToSchema + 'static,
        R: Into<Reply<O>>,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        Self {
            name: id.name,
            reads_local_dates: false,
            issues_a_secret: false,
            summary,
            access,
            routes: Vec::new(),
            status: 200,
            family: None,
            second_family: None,
            cli: CliSpec::default(),
            example: Object::new().into(),
            authoring: None,
            is_in_a_project: false,
            is_in_a_checkout: false,
            serves_users: false,
            redacted_field: None,
            rows: None,
            allows_large_body: false,
            table: None,
            scans: false,
            home: None,
            is_holdable: false,
            is_a_verdict: false,
            other_status: None,
            alternate_op: None,
            reads_a_project: false,
            ignored: &[],
            lenient_in: &[],
            exclusions: &[],
            aliases: &[],
            defaults: |_| Value::Null,
            tool_response: |answer, _| answer,
            describe_input: I::describe,
            describe_output: TypeSchema::of::<O>,
            input_schema: OnceLock::new(),
            handler: Box::new(move |ctx, input| {
                Box::pin(async move {
                    let reply: Reply<O> = handler(ctx, I::decode(&input)?).await?.into();
                    Ok(reply.try_map(serde_json::to_value)?)
                })
            }),
        }
    }

    pub fn is<I, O>(&self, id: OpId<I, O>) -> bool {
        self.name == id.name
    }

    pub fn route(mut self, method: Method, path: &'static str) -> Self {
        self.routes.push(Route { method, path });
        self
    }

    /// Sets the success status to 201 Created.
    pub fn created(self) -> Self {
        Self { status: 201, ..self }
    }

    pub fn tool(self, family: Family) -> Self {
        Self { family: Some(family), ..self }
    }

    pub fn also_listed_in(self, family: Family) -> Self {
        Self { second_family: Some(family), ..self }
    }

    pub fn command(mut self, words: &'static str, positionals: &'static [&'static str]) -> Self {
        self.cli.words = words;
        self.cli.positionals = positionals;
        self
    }

    /// Adds short flags to those that all commands share, such as `-n` for `--namespace`.
    pub fn shorts(mut self, shorts: &'static [(char, &'static str)]) -> Self {
        self.cli.shorts = shorts;
        self
    }

    pub fn prints(mut self, template: &'static str) -> Self {
        self.cli.output_template = Some(template);
        self
    }

    pub fn example(self, example: Value) -> Self {
        Self { example, ..self }
    }

    pub fn authoring(self, authoring: Authoring) -> Self {
        Self { authoring: Some(authoring), is_in_a_project: authoring == Authoring::Creates, ..self }
    }

    pub fn in_a_project(self) -> Self {
        Self { is_in_a_project: true, ..self }
    }

    pub fn in_a_checkout(self) -> Self {
        Self { is_in_a_checkout: true, ..self }
    }

    pub fn for_users(self) -> Self {
        Self { serves_users: true, ..self }
    }

    pub fn redacting(self, field: &'static str) -> Self {
        Self { redacted_field: Some(field), ..self }
    }

    pub fn rows(self, field: &'static str) -> Self {
        Self { rows: Some(field), ..self.large_body() }
    }

    pub fn large_body(self) -> Self {
        Self { allows_large_body: true, ..self }
    }

    pub fn table(self, field: &'static str) -> Self {
        Self { table: Some(field), ..self }
    }

    pub fn scans(self) -> Self {
        Self { scans: true, ..self }
    }

    pub fn at_home(self, subject: fn(&Object) -> Option<String>) -> Self {
        Self { home: Some(subject), ..self }
    }

    pub fn holdable(self) -> Self {
        Self { is_holdable: true, ..self }
    }

    pub fn verdict(self) -> Self {
        Self { is_a_verdict: true, ..self }
    }

    pub fn issues_a_secret(self) -> Self {
        Self { issues_a_secret: true, ..self }
    }

    pub fn reads_local_dates(self) -> Self {
        Self { reads_local_dates: true, ..self }
    }

    pub fn or_status(self, status: u16) -> Self {
        Self { other_status: Some(status), ..self }
    }

    pub fn alternate_op<I, O>(self, field: &'static str, other: OpId<I, O>) -> Self {
        Self { alternate_op: Some((field, other.name)), ..self }
    }

    pub fn reads_a_project(self) -> Self {
        Self { reads_a_project: true, ..self }
    }

    pub fn ignoring(self, ignored: &'static [&'static str]) -> Self {
        Self { ignored, ..self }
    }

    pub fn lenient_in(self, lenient_in: &'static [&'static str]) -> Self {
        Self { lenient_in, ..self }
    }

    pub fn excluding(self, exclusions: &'static [(&'static str, &'static [&'static str])]) -> Self {
        Self { exclusions, ..self }
    }

    pub fn aliases(self, aliases: &'static [(&'static str, &'static str)]) -> Self {
        Self { aliases, ..self }
    }

    pub fn defaults(self, defaults: fn(Surface) -> Value) -> Self {
        Self { defaults, ..self }
    }

    pub fn tool_response(self, tool_response: fn(Value, &Object) -> Value) -> Self {
        Self { tool_response, ..self }
    }

    /// Decodes the input and calls the operation's handler, without any other checks. Only the catalog's
    /// dispatcher calls this.
    pub fn call_handler(&self, ctx: RequestContext, input: Object) -> BoxFuture<'static, Result<Reply>> {
        (self.handler)(ctx, input)
    }

    /// Splits the MCP tool's name into prefix and stem. The note tools have no prefix, to keep the names that
    /// ai-memory-cli gave them.
    fn tool_prefix_and_stem(&self) -> (&'static str, &'static str) {
        self.name.strip_prefix("note_").map_or(("memory_", self.name), |stem| ("", stem))
    }

    pub fn tool_name(&self) -> String {
        let (prefix, stem) = self.tool_prefix_and_stem();
        format!("{prefix}{stem}")
    }

    pub fn has_tool_name(&self, name: &str) -> bool {
        let (prefix, stem) = self.tool_prefix_and_stem();
        name.strip_prefix(prefix) == Some(stem)
    }

    /// Whether the operation may change the store, and so may be signed.
    pub fn writes(&self) -> bool {
        self.access >= Access::Write && self.routes.iter().all(|route| route.method != Method::Get)
    }

    /// Returns the input's flattened schema, including the fields that the dispatcher reads on the
    /// operation's behalf.
    pub fn input_schema(&self) -> &Object {
        self.input_schema.get_or_init(|| {
            let mut schema = (self.describe_input)().flat();
            let fields = &mut schema["properties"];
            if Self::TIME_FILTERS.iter().any(|field| fields.get(field).is_some()) || self.reads_local_dates {
                let about = "Such as Europe/Paris. By default local, or UTC over HTTP.";
                fields[TIMEZONE] = serde_json::json!({ "type": "string", "description": about });
            }
            if self.serves_users && fields.get(USER_ID).is_none() {
                let about = "The end user for whom this is done.";
                fields[USER_ID] = serde_json::json!({ "type": "string", "description": about });
            }
            if self.reads_a_project {
                let about = "Other projects too.";
                fields[ALL_PROJECTS] = serde_json::json!({ "type": "boolean", "description": about });
            }
            schema
        })
    }

    pub fn has_field(&self, field: &str) -> bool {
        self.input_schema()["properties"].get(field).is_some()
    }

    /// Iterates over the input's fields, each with its flattened schema.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.input_schema()["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, schema)| (name.as_str(), schema))
    }

    pub fn requires(&self, field: &str) -> bool {
        self.input_schema()
            .get("required")
            .and_then(Value::as_array)
            .is_some_and(|names| names.iter().any(|name| name == field))
    }

    pub fn coerce(&self, field: &str, value: Value) -> Value {
        coerce(&self.input_schema()["properties"][field], value)
    }

    /// Renames aliased fields to their current names, and then fills in the surface's defaults.
    pub fn apply_aliases_and_defaults(&self, input: &mut Object, surface: Surface) {
        let aliased: Vec<(String, Value)> = self
            .aliases
            .iter()
            .filter_map(|(old, new)| Some(((*new).to_owned(), input.remove(*old)?)))
            .collect();
        let defaults = into_object((self.defaults)(surface));
        apply_defaults(input, aliased.into_iter().chain(defaults));
    }
}
