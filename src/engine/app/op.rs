//! The declaration of an operation, from which its route, tool, command and OpenAPI entry are made.

use std::sync::OnceLock;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Object, TIMEZONE, fill_in, members};
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::auth::{Access, Surface};
use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Call, Described, Input, coerce};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    Get,
    Post,
    Put,
    Delete,
}

/// A path under `/api/v1`. Each `{name}` in it is a field of the input.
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

/// How the command line spells an operation. Every other field of the input becomes a `--flag`.
#[derive(Default)]
pub struct Spelling {
    /// Such as `archive restore`. Empty if there is no command.
    pub words: &'static str,
    pub positionals: &'static [&'static str],
    pub shorts: &'static [(char, &'static str)],
    /// What to print, with `{field}` for fields of the answer. Without it, the answer's shape decides.
    pub says: Option<&'static str>,
}

/// The member of an input in which our clients name the project of the folder that they run in.
pub const CHECKOUT: &str = "checkout";
/// The field with which a caller reads past that project.
pub const ALL_PROJECTS: &str = "all_projects";

type AnswerTest = fn(&Value) -> bool;
type Handler = Box<dyn Fn(Call, Object) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

pub struct Op {
    pub name: &'static str,
    pub summary: &'static str,
    pub access: Access,
    /// The first is the one that our own client uses.
    pub routes: Vec<Route>,
    pub status: u16,
    /// The family of the MCP tool, `memory_<name>`, if there is one.
    pub family: Option<Family>,
    /// Another family whose profile lists it too.
    pub second_family: Option<Family>,
    pub spelling: Spelling,
    pub example: Value,
    /// Set if the operation writes content, and so keeps its signature in a revision.
    pub authoring: Option<Authoring>,
    /// Whether our clients give it their project's namespace, if it names none.
    pub is_in_a_project: bool,
    /// Whether they tell it the checkout that they run in.
    pub is_in_a_checkout: bool,
    /// Whether it keeps to their project and what that inherits, if it names no namespace.
    pub reads_a_project: bool,
    /// The array that a bare JSON array in the body stands for. Its rows are signed one by one.
    pub rows: Option<&'static str>,
    /// Whether its input may be far larger than a memory.
    pub is_bulky: bool,
    /// The array in the answer that TOON prints.
    pub table: Option<&'static str>,
    /// Whether it may go through all of a tenant's rows, and so must wait its turn.
    pub scans: bool,
    /// For a decision that only one site may make: given the input, the subject whose home makes it.
    pub home: Option<fn(&Object) -> Option<String>>,
    /// Whether it lands in one commit, and so can wait for approval and be run then.
    pub is_holdable: bool,
    /// Whether it decides another's request, which takes more than a claimed name.
    pub is_a_verdict: bool,
    /// Another status, and the test for the answers that get it.
    pub other_status: Option<(u16, AnswerTest)>,
    /// A field, and the operation that answers at this one's route when the query has that field.
    pub stand_in: Option<(&'static str, &'static str)>,
    /// The fields that clients of the tools which we replace send, and that have no effect here.
    pub ignored: &'static [&'static str],
    /// The fields that hold others' files or events, whose unknown members are passed over.
    pub lenient_in: &'static [&'static str],
    /// Fields, each with those that would have no effect beside it.
    pub exclusions: &'static [(&'static str, &'static [&'static str])],
    /// Older names of input fields, each with its current name.
    pub aliases: &'static [(&'static str, &'static str)],
    /// Input that a surface supplies where the caller gave none.
    pub defaults: fn(Surface) -> Value,
    /// Reshapes the REST answer, given the input, into the tool's.
    pub tool_answer: fn(Value, &Object) -> Value,
    pub describe_input: fn() -> Described,
    pub describe_output: fn() -> Described,
    input_schema: OnceLock<Object>,
    handler: Handler,
}

impl Op {
    /// The fields in which a bare date is a day in the caller's time zone.
    pub const TIME_FILTERS: [&str; 4] = ["since", "until", "as_of", "valid_at"];

    pub fn new<I, O, F>(
        name: &'static str,
        access: Access,
        summary: &'static str,
        handler: fn(Call, I) -> F,
    ) -> Self
    where
        I: Input,
        O: Serialize + ToSchema + 'static,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        Self {
            name,
            summary,
            access,
            routes: Vec::new(),
            status: 200,
            family: None,
            second_family: None,
            spelling: Spelling::default(),
            example: Object::new().into(),
            authoring: None,
            is_in_a_project: false,
            is_in_a_checkout: false,
            rows: None,
            is_bulky: false,
            table: None,
            scans: false,
            home: None,
            is_holdable: false,
            is_a_verdict: false,
            other_status: None,
            stand_in: None,
            reads_a_project: false,
            ignored: &[],
            lenient_in: &[],
            exclusions: &[],
            aliases: &[],
            defaults: |_| Value::Null,
            tool_answer: |answer, _| answer,
            describe_input: I::describe,
            describe_output: Described::of::<O>,
            input_schema: OnceLock::new(),
            handler: Box::new(move |call, input| {
                Box::pin(async move { Ok(serde_json::to_value(handler(call, I::decode(&input)?).await?)?) })
            }),
        }
    }

    pub fn route(mut self, method: Method, path: &'static str) -> Self {
        self.routes.push(Route { method, path });
        self
    }

    /// Answers 201.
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
        (self.spelling.words, self.spelling.positionals) = (words, positionals);
        self
    }

    /// Short flags besides those that all commands share, such as `-n` for `--namespace`.
    pub fn shorts(mut self, shorts: &'static [(char, &'static str)]) -> Self {
        self.spelling.shorts = shorts;
        self
    }

    pub fn says(mut self, template: &'static str) -> Self {
        self.spelling.says = Some(template);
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

    pub fn rows(self, field: &'static str) -> Self {
        Self { rows: Some(field), ..self.bulky() }
    }

    pub fn bulky(self) -> Self {
        Self { is_bulky: true, ..self }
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

    pub fn or_status(self, status: u16, applies: AnswerTest) -> Self {
        Self { other_status: Some((status, applies)), ..self }
    }

    pub fn stand_in(self, field: &'static str, operation: &'static str) -> Self {
        Self { stand_in: Some((field, operation)), ..self }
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

    pub fn tool_answer(self, tool_answer: fn(Value, &Object) -> Value) -> Self {
        Self { tool_answer, ..self }
    }

    /// Only the catalog's dispatcher calls this.
    pub fn run(&self, call: Call, input: Object) -> BoxFuture<'static, Result<Value>> {
        (self.handler)(call, input)
    }

    /// The tools for notes have the bare names that ai-memory-cli gave them.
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

    /// Whether it may change the store, and so may carry a signature.
    pub fn writes(&self) -> bool {
        self.access >= Access::Write && self.routes.iter().all(|route| route.method != Method::Get)
    }

    /// With the fields that the dispatcher reads for the operation.
    pub fn input_schema(&self) -> &Object {
        self.input_schema.get_or_init(|| {
            let mut schema = (self.describe_input)().flat();
            let fields = &mut schema["properties"];
            if Self::TIME_FILTERS.iter().any(|field| fields.get(field).is_some())
                || self.name == "note_recall"
            {
                let about = "Such as Europe/Paris. By default local, or UTC over HTTP.";
                fields[TIMEZONE] = serde_json::json!({ "type": "string", "description": about });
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

    /// The input's fields, each with its flat schema.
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

    /// Fills in the current names of aliases, and then what the surface supplies.
    pub fn complete(&self, input: &mut Object, surface: Surface) {
        let aliased: Vec<(String, Value)> = self
            .aliases
            .iter()
            .filter_map(|(old, new)| Some(((*new).to_owned(), input.remove(*old)?)))
            .collect();
        let defaults = members((self.defaults)(surface));
        fill_in(input, aliased.into_iter().chain(defaults));
    }
}
