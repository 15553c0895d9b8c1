//! Every route of the OpenAPI document, with its example and a tenant in which that works.

use std::sync::LazyLock;

use reqwest::Method;
use serde_json::{Value, json};

use super::agent::Agent;
use super::coordination::{action, checkpoint, routine, run, signal};
use super::llm::FakeLlm;
use super::{Answer, Api, Daemon, Site, Tenant, sessions, text, with};

/// In every memory of a [`Scene`], and in no example.
pub const PRIVATE_WORD: &str = "quokka";

/// The end user whom the examples name.
pub const EXAMPLE_USER: &str = "ana@example.com";

static RULE_SIGNER: LazyLock<Agent> = LazyLock::new(|| Agent::new("operator"));

/// A daemon on which every example can work.
pub fn serve(site: &Site) -> Daemon {
    static LLM: LazyLock<FakeLlm> = LazyLock::new(FakeLlm::start);
    LLM.serving(site)
        .set("OPERATOR_PUBKEY", &RULE_SIGNER.public_key())
        .set("ALLOW_LOOPBACK_WEBHOOKS", "1")
        .set("SESSIONS_CONSOLIDATE", "0")
        .serve_tenants()
}

pub fn document() -> Value {
    serde_json::from_str(include_str!("../../../openapi/openapi.json")).unwrap()
}

/// A route, with the example from the document.
#[derive(Clone)]
pub struct ExampleCall {
    pub id: String,
    pub fields: Vec<String>,
    /// Each field of its body, with the first type that the schema gives it.
    pub types: Vec<(String, String)>,
    pub access: String,
    pub tool: Option<String>,
    pub input: Value,
    method: Method,
    path: String,
    pub responses: Value,
}

impl ExampleCall {
    fn new(path: &str, method: &str, operation: &Value) -> Self {
        let body = &operation["requestBody"]["content"]["application/json"];
        let mut example = if body.is_null() { json!({}) } else { body["example"].clone() };
        let mut fields: Vec<String> = body["schema"]["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.clone())
            .collect();
        for parameter in operation["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|parameter| parameter["name"].is_string())
        {
            fields.push(text(&parameter["name"]));
            if let Some(value) = parameter.get("example") {
                example[text(&parameter["name"])] = value.clone();
            }
        }
        let (id, method) = (text(&operation["operationId"]), method.to_uppercase().parse().unwrap());
        Self {
            tool: operation["x-tool"].is_string().then(|| {
                ["_by_post", "_by_get", "_by_delete"]
                    .iter()
                    .fold(&*id, |id, route| id.trim_end_matches(route))
                    .to_owned()
            }),
            id,
            fields,
            types: Vec::from_iter(body["schema"]["properties"].as_object().into_iter().flatten().map(
                |(name, schema)| {
                    let declared = schema["type"].get(0).unwrap_or(&schema["type"]);
                    (name.clone(), declared.as_str().unwrap_or("object").to_owned())
                },
            )),
            access: text(&operation["x-access"]),
            input: example,
            method,
            path: path.to_owned(),
            responses: operation["responses"].clone(),
        }
    }

    pub fn with(&self, more: Value) -> Self {
        Self { input: with(self.input.clone(), more), ..self.clone() }
    }

    fn is_about(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.id.contains(word))
    }

    fn is_of_coordination(&self) -> bool {
        ["action_", "lease_", "signal_", "checkpoint_", "routine_"]
            .iter()
            .any(|start| self.id.starts_with(start))
    }

    /// Its method, its path with the input's values, and the rest of the input.
    pub fn route(&self) -> (Method, String, Value) {
        let (mut path, mut rest) = (self.path.clone(), self.input.as_object().unwrap().clone());
        rest.retain(|field, value| {
            let (parameter, encoded) = (
                format!("{{{field}}}"),
                plain(value).bytes().map(|byte| format!("%{byte:02X}")).collect::<String>(),
            );
            let is_in_path = path.contains(&parameter);
            path = path.replace(&parameter, &encoded);
            !is_in_path
        });
        (self.method.clone(), path, rest.into())
    }

    pub fn send(&self, api: &Api) -> Answer {
        let (method, path, rest) = self.route();
        let (request, rest) = (api.raw(method, &path), rest.as_object().unwrap());
        let query: Vec<_> = rest.iter().map(|(field, value)| (field, plain(value))).collect();
        Answer::of(if matches!(self.method, Method::GET | Method::DELETE) {
            request.query(&query)
        } else {
            request.json(&rest)
        })
        .unwrap()
    }
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub fn example_calls() -> Vec<ExampleCall> {
    let document = document();
    let of_path = |(path, methods): (&String, &Value)| {
        let methods =
            methods.as_object().unwrap().iter().filter(|(_, operation)| operation["x-stream"] != true);
        methods.map(|(method, operation)| ExampleCall::new(path, method, operation)).collect::<Vec<_>>()
    };
    document["paths"].as_object().unwrap().iter().flat_map(of_path).collect()
}

/// A tenant with the principal, key, project and grant that the examples speak of.
pub struct Scene {
    pub tenant: Tenant,
    /// The principal `scribe`.
    pub owner: Api,
    key_id: Value,
    signer: Agent,
    /// Two that are linked, and one that is archived.
    pub memory_ids: Vec<String>,
    /// What the call is about, if that is no memory.
    subject_id: Value,
    other_id: Value,
}

impl Scene {
    /// With no memories yet.
    pub fn new(daemon: &Api, name: &str, call: &ExampleCall) -> Self {
        let tenant = Tenant::create(daemon, name);
        let (issued, signer) = (tenant.issue("scribe", "writer"), Agent::new("scribe"));
        let owner = daemon.key(&text(&issued["key"]));
        match call.id.as_str() {
            "project_update" | "project_delete" => drop(
                tenant.admin.post("/projects", json!({ "name": "shop", "members": ["scribe"] })).expect(201),
            ),
            "grant_remove" => drop(
                tenant
                    .admin
                    .post(
                        "/grants",
                        json!({ "principal": "scribe", "namespace": "shop", "permission": "write" }),
                    )
                    .expect(201),
            ),
            "key_lineage_add" | "revoke_key" => {
                drop(owner.put("/agents/scribe/pubkey", signer.binding(&tenant.id)).ok())
            }
            "reown" | "notify" | "share" => drop(tenant.issue("ana", "writer")),
            _ if call.is_of_coordination() => drop(
                tenant.admin.post("/projects", json!({ "name": "fleet", "members": ["scribe"] })).expect(201),
            ),
            _ => {}
        }
        Self {
            tenant,
            owner,
            key_id: issued["id"].clone(),
            signer,
            memory_ids: Vec::new(),
            subject_id: Value::Null,
            other_id: Value::Null,
        }
    }

    /// From now on, the owner is the application, and acts for this end user.
    pub fn for_user(self, user_id: &str) -> Self {
        Self { owner: self.owner.header("x-user-id", user_id), ..self }
    }

    /// Adds private memories that the examples' words and titles match.
    pub fn furnished(mut self, call: &ExampleCall) -> Self {
        let row = |title: &str| {
            let content = format!("Prices are integer cents, since floats drifted, says the {PRIVATE_WORD}");
            json!({ "title": title, "content": content, "namespace": "shop/billing", "scope": "private", "tags": [PRIVATE_WORD], "metadata": { "family": "core" } })
        };
        let stored = self
            .owner
            .post("/memories/bulk", ["Prices are integer cents", "Invoices", "Old prices"].map(row).into())
            .ok();
        self.memory_ids = stored["ids"].as_array().unwrap().iter().map(text).collect();
        self.owner.link(&self.memory_ids[0], "related_to", &self.memory_ids[1]);
        self.owner.post("/archive", json!({ "ids": [self.memory_ids[2]] })).ok();
        let insight =
            json!({ "source_ids": [self.memory_ids[1]], "title": "On invoices", "content": PRIVATE_WORD });
        self.owner.post("/memory_reflect", insight).ok();
        if call.is_about(&["pending", "approval"]) {
            let policy = json!({ "write": "approve", "approver": { "agent": "scribe" } });
            let standard =
                json!({ "id": self.tenant.admin.store("Standard", "Ask first"), "governance": policy });
            self.tenant.admin.post("/namespaces/vault/standard", standard).expect(201);
            let write = json!({ "title": "Held", "content": PRIVATE_WORD, "namespace": "vault" });
            self.subject_id = self.tenant.admin.post("/memories", write).expect(202)["pending_id"].take();
        }
        if call.is_of_coordination() {
            self.coordinate(call);
        }
        self.derive(call);
        self.hold_sessions(call);
        if call.is_about(&["subscri"]) {
            let webhook = json!({ "url": self.receiver(), "secret": "hush", "agent_filter": PRIVATE_WORD });
            self.subject_id = self.owner.post("/subscriptions", webhook).expect(201)["id"].take();
        }
        self
    }

    fn derive(&mut self, call: &ExampleCall) {
        let (owner, source) = (&self.owner, &self.memory_ids[0]);
        let insight = json!({ "source_ids": [source], "title": "On prices", "content": PRIVATE_WORD });
        let long = || {
            (0..9)
                .map(|number| {
                    format!("The {PRIVATE_WORD} counted {number} cents on that invoice. ").repeat(3)
                })
                .collect::<String>()
        };
        let skill = json!({
            "inline_skill": format!("---\nname: round-prices\ndescription: {PRIVATE_WORD}\nnamespace: shop/billing\n---\n{PRIVATE_WORD}"),
            "resources": [{ "path": "resources/rates.csv", "content": PRIVATE_WORD }],
        });
        self.subject_id = match call.id.as_str() {
            _ if call.is_about(&["reflection", "persona", "dependents"]) => {
                owner.post("/memory_reflect", insight).ok()["id"].take()
            }
            _ if call.is_about(&["skill_"]) => owner.post("/skill/register", skill).ok()["id"].take(),
            _ if call.is_about(&["document_"]) => {
                let document = json!({ "title": format!("Of the {PRIVATE_WORD}"), "content": long() });
                owner.post("/documents", document).expect(201)["id"].take()
            }
            _ if call.id.starts_with("user_") => {
                let said =
                    json!({ "messages": [{ "role": "user", "content": format!("I own a {PRIVATE_WORD}") }] });
                return drop(owner.post(&format!("/users/{EXAMPLE_USER}/messages"), said).expect(201));
            }
            "atomise" => owner.store("Counting", &long()).into(),
            "deref" | "offload" => {
                let text = json!({ "content": "The build log, all 4000 lines of it." });
                owner.post("/offloads", text).expect(201)["memory_id"].take()
            }
            "replay" => {
                owner
                    .post("/transcripts", json!({ "content": PRIVATE_WORD, "memory_ids": [source] }))
                    .expect(201);
                json!(source)
            }
            "curator_rollback" => {
                owner.store("Untagged", &long());
                self.tenant.admin.post("/curator/passes", json!({})).ok()["pass_id"].take()
            }
            _ => return,
        };
        if call.id == "persona" {
            owner.post("/persona", call.input.clone()).ok();
        }
    }

    fn hold_sessions(&mut self, call: &ExampleCall) {
        if !call.fields.contains(&"project".to_owned())
            && !call.is_about(&["handoff", "proposal", "workstream"])
        {
            return;
        }
        let (owner, here) = (&self.owner, |more| with(json!({ "project": "shop/billing" }), more));
        let prompt = format!("Why are prices integers, {PRIVATE_WORD}?");
        sessions::work(owner, "shop/billing", "ended", &prompt, json!({}));
        sessions::observe(
            owner,
            "shop/billing",
            "a41f",
            vec![sessions::seen("user-prompt", &prompt, 0)],
            json!({}),
        );
        owner.put("/page", here(json!({ "path": "decisions/integer-cents.md", "body": prompt }))).ok();
        self.subject_id = match call.id.split('_').next().unwrap() {
            "handoff" => owner.post("/handoffs", here(json!({ "summary": prompt }))).expect(201)["id"].take(),
            "proposal" => owner.post("/proposals", here(json!({}))).ok()["proposals"][0]["id"].take(),
            "workstream" => owner.post("/workstreams", here(json!({ "name": "refunds" }))).ok()["id"].take(),
            _ => return,
        };
    }

    fn coordinate(&mut self, call: &ExampleCall) {
        let (owner, plan) = (&self.owner, json!({ "actions": [{ "kind": "k", "title": PRIVATE_WORD }] }));
        let id = match call.id.split_once('_').unwrap() {
            ("signal", _) => signal(owner, json!({ "subject": PRIVATE_WORD, "correlation_id": "release-7" })),
            ("checkpoint", _) => checkpoint(owner, json!({ "title": PRIVATE_WORD })),
            ("routine", "status") => text(&run(owner, &routine(owner, plan), json!({}))["run"]["id"]),
            ("routine", _) => routine(owner, plan),
            _ => action(owner, PRIVATE_WORD, json!({})),
        };
        if call.is_about(&["lease_"]) {
            owner.post(&format!("/leases/{id}"), json!({})).ok();
        }
        self.other_id = action(owner, PRIVATE_WORD, json!({})).into();
        self.subject_id = id.into();
    }

    /// The daemon itself, so that no example's URL is ever posted to.
    fn receiver(&self) -> String {
        format!("{}/livez", self.owner.url)
    }

    /// The call, with this scene's ids in place of the example's.
    pub fn aim(&self, call: &ExampleCall) -> ExampleCall {
        let mut input = call.input.clone();
        for (field, value) in input.as_object_mut().unwrap() {
            *value = match field.as_str() {
                "id" if call.path.contains("/keys/") => self.key_id.clone(),
                "id" if call.id == "archive_restore" => json!(self.memory_ids[2]),
                "id" | "subscription_id" | "memory_id" | "skill_id" | "reflection_id" | "handoff_id"
                    if !self.subject_id.is_null() =>
                {
                    self.subject_id.clone()
                }
                "action_id" | "from_action" | "routine_id" | "run_id" => self.subject_id.clone(),
                "to_action" => self.other_id.clone(),
                "url" => json!(self.receiver()),
                "ids" if call.id == "consolidate" => json!(self.memory_ids[..2]),
                "id" | "id_a" | "source_id" | "memory_id" | "source_memory_id" | "winner_id" => {
                    json!(self.memory_ids[0])
                }
                "target_id" | "id_b" | "loser_id" => json!(self.memory_ids[1]),
                "ids" | "source_ids" | "memory_ids" => json!([self.memory_ids[0]]),
                "title" => json!("Prices are cents"),
                "name" if call.id == "tenant_create" => json!(format!("{}-too", self.tenant.name)),
                "name" if call.path.contains("/tenants/") => json!(self.tenant.name),
                _ => continue,
            };
        }
        let signed = match call.id.as_str() {
            "bind_key" => self.signer.binding(&self.tenant.id),
            "key_lineage_add" => self.signer.vouch(
                &self.owner.get("/agents/scribe/lineage").ok()["head"],
                "genesis",
                &self.signer,
            ),
            "rule_put" => {
                let message =
                    json!({ "_dst": "ai-memory/rule/v1", "rule": input["rule"], "tenant": self.tenant.id });
                json!({ "signature": RULE_SIGNER.sign(message.to_string().as_bytes()) })
            }
            _ => json!({}),
        };
        call.with(with(input, signed))
    }

    /// Whoever has just enough rights for the call.
    pub fn rightful(&self, call: &ExampleCall) -> &Api {
        match call.access.as_str() {
            "operator" => &self.tenant.operator,
            "admin" => &self.tenant.admin,
            _ => &self.owner,
        }
    }
}
