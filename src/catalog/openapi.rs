//! Generates the OpenAPI document from the catalog's routes and utoipa's schemas.

use ai_memory_admin::events;
use ai_memory_admin::transfer::export;
use ai_memory_core::error::Error;
use ai_memory_core::model::Object;
use ai_memory_engine::app::{Method, Op, Route, TypeSchema};
use ai_memory_engine::governance::Held;
use ai_memory_federation::mesh::QuorumMissed;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::envelope::{ATTESTATION, Attestation};
use serde_json::{Value, json};

use crate::idempotency::MAX_KEY_BYTES;
use crate::{API, FORMAT, Format, IDEMPOTENCY_KEY, TENANT};

pub fn openapi() -> Value {
    let mut paths = Object::new();
    let mut schemas = Object::new();
    for (name, type_schema) in [
        ("Error", TypeSchema::of::<Error>()),
        ("Attestation", TypeSchema::of::<Attestation>()),
        ("QuorumMissed", TypeSchema::of::<QuorumMissed>()),
        ("Held", TypeSchema::of::<Held>()),
    ] {
        register_schemas(
            &mut schemas,
            type_schema.components.into_iter().chain([(name.to_owned(), type_schema.schema)]),
        );
    }
    for op in crate::ops() {
        let output = (op.describe_output)();
        for (index, route) in op.routes.iter().enumerate() {
            let id = if index == 0 { op.name.to_owned() } else { format!("{}_by_{}", op.name, route.method) };
            let path = paths.entry(format!("{API}{}", route.path)).or_insert_with(|| json!({}));
            path[route.method.to_string()] = operation(&id, op, route, &output.schema);
        }
        register_schemas(&mut schemas, output.components);
    }
    paths.extend(streaming_paths());
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "ai-memory",
            "description": "The memory that a team's AI agents share.",
            "version": ai_memory_core::VERSION,
            "license": { "name": "Apache-2.0", "identifier": "Apache-2.0" },
        },
        "paths": paths,
        "security": [{ "api_key": [] }, { "bearer": [] }, {}],
        "components": {
            "schemas": schemas,
            "parameters": {
                "agent": { "name": "x-agent-id", "in": "header", "description": "Who is calling.", "schema": { "type": "string" } },
                "user": {
                    "name": "x-user-id", "in": "header", "schema": { "type": "string" },
                    "description": "Pins the call to this end user, so that its input cannot name another.",
                },
                "idempotency_key": {
                    "name": IDEMPOTENCY_KEY, "in": "header",
                    "description": "For 24 hours, the same request with this key changes nothing, and gets the first answer.",
                    "schema": { "type": "string", "pattern": "^[!-~]+$", "maxLength": MAX_KEY_BYTES },
                },
                TENANT: { "name": TENANT, "in": "query", "description": "The tenant in which the operator acts.", "schema": { "type": "string" } },
            },
            "responses": {
                "error": { "description": "A refusal or a failure.", "content": { "application/json": { "schema": reference("Error") } } },
                "held_or_quorum_missed": {
                    "description": "Not done until it is approved, or else done with too few other sites having it yet.",
                    "content": { "application/json": { "schema": { "anyOf": [reference("Held"), reference("QuorumMissed")] } } }
                },
                "quorum_missed": { "description": "Done at this site, and too few others have it yet. The usual members are there too.", "content": { "application/json": { "schema": reference("QuorumMissed") } } },
            },
            "securitySchemes": {
                "api_key": { "type": "apiKey", "in": "header", "name": "x-api-key" },
                "bearer": { "type": "http", "scheme": "bearer" },
            },
        },
    })
}

fn register_schemas(schemas: &mut Object, more: impl IntoIterator<Item = (String, Value)>) {
    for (name, schema) in more {
        let known = schemas.entry(&name).or_insert_with(|| schema.clone());
        assert!(
            *known == schema,
            "two types have the schema name `{name}`; give one another with #[schema(as = …)]"
        );
    }
}

/// Returns the OpenAPI paths of the routes that stream all pages of an operation as one response.
fn streaming_paths() -> impl Iterator<Item = (String, Value)> {
    let events = json!({ "text/event-stream": { "schema": { "type": "string", "description": "Each `data` is an Event." } } });
    let export = json!({ "application/json": { "schema": { "type": "object", "description": "An export document." } } });
    let streams = [
        (
            "event_stream",
            "/events",
            crate::op(events::EVENTS),
            "Follow events as they happen",
            events.clone(),
        ),
        (
            "approval_stream",
            "/approvals/stream",
            crate::op(events::EVENTS),
            "Follow the events of approvals",
            events,
        ),
        ("export", "/export", crate::op(export::EXPORT_PAGE), "Export everything as one document", export),
    ];
    streams.into_iter().map(|(id, path, op, summary, content)| {
        let mut stream = operation(id, op, &op.routes[0], &Value::Null);
        stream["summary"] = summary.into();
        stream["x-tool"] = Value::Null;
        stream["x-stream"] = true.into();
        stream["responses"]["200"]["content"] = content;
        (format!("{API}{path}"), json!({ "get": stream }))
    })
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn operation(id: &str, op: &Op, route: &Route, output: &Value) -> Value {
    let mut fields: Object = op.fields().map(|(name, schema)| (name.to_owned(), schema.clone())).collect();
    let mut content = json!({ "application/json": { "schema": output } });
    if op.table.is_some() {
        fields.insert(FORMAT.to_owned(), Format::schema());
        content["text/plain"] = json!({ "schema": { "type": "string", "description": "TOON" } });
    }
    let mut operation = json!({
        "operationId": id,
        "x-access": op.access.to_string(),
        "x-tool": op.family.map(|_| op.tool_name()),
        "summary": op.summary,
        "tags": [route.path.split('/').nth(1)],
        "responses": {
            op.status.to_string(): { "description": "Done.", "content": content },
            "default": { "$ref": "#/components/responses/error" },
        },
    });
    if op.writes() {
        let name = if op.is_holdable { "held_or_quorum_missed" } else { "quorum_missed" };
        operation["responses"]["202"] = json!({ "$ref": format!("#/components/responses/{name}") });
    }
    if !op.ignored.is_empty() {
        operation["x-ignored-fields"] = op.ignored.into();
    }
    if let Some(status) = op.other_status {
        operation["responses"][status.to_string()] = operation["responses"][op.status.to_string()].clone();
    }
    match op.access {
        Access::Public => operation["security"] = json!([]),
        Access::Admin => operation["description"] = "For admins only.".into(),
        Access::Operator => operation["description"] = "For the operator only.".into(),
        Access::Read | Access::Write => {}
    }

    let parameter = |place: &str, (name, schema): (String, Value)| {
        let mut parameter = json!({ "name": name, "in": place, "required": place == "path" || op.requires(&name), "schema": schema });
        if let Some(example) = op.example.get(&name) {
            parameter["example"] = example.clone();
        }
        if parameter["schema"]["type"] == "array" {
            parameter["explode"] = false.into();
        }
        parameter
    };
    let mut parameters = vec![json!({ "$ref": "#/components/parameters/agent" })];
    if op.serves_users {
        parameters.push(json!({ "$ref": "#/components/parameters/user" }));
    }
    if op.access != Access::Public && !fields.contains_key(TENANT) {
        parameters.push(json!({ "$ref": "#/components/parameters/tenant" }));
    }
    if op.writes() {
        parameters.push(json!({ "$ref": "#/components/parameters/idempotency_key" }));
    }
    parameters.extend(
        route.parameters().filter_map(|name| fields.remove_entry(name)).map(|field| parameter("path", field)),
    );
    if matches!(route.method, Method::Get | Method::Delete) {
        parameters.extend(fields.into_iter().map(|field| parameter("query", field)));
    } else {
        operation["requestBody"] = body(op, fields);
    }
    operation["parameters"] = parameters.into();
    operation
}

fn body(op: &Op, fields: Object) -> Value {
    let required: Vec<&String> = fields.keys().filter(|name| op.requires(name)).collect();
    let example: Object =
        fields.keys().filter_map(|name| Some((name.clone(), op.example.get(name)?.clone()))).collect();
    let mut schema = json!({ "type": "object", "properties": fields, "required": required });
    match op.rows {
        Some(rows) => {
            schema["properties"][rows]["items"]["properties"][ATTESTATION] = reference("Attestation");
            schema = json!({ "oneOf": [schema, schema["properties"][rows]] });
        }
        None if op.writes() => schema["properties"][ATTESTATION] = reference("Attestation"),
        None => {}
    }
    json!({ "required": !required.is_empty(), "content": { "application/json": { "schema": schema, "example": example } } })
}
