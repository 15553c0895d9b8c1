//! A tenant on a daemon that has the operator's token.

use serde_json::{Value, json};

use super::{Api, text};

pub const OPERATOR_TOKEN: &str = "operator-3c1f8a9e7b5d";

pub struct Tenant {
    pub name: String,
    pub id: String,
    pub operator: Api,
    /// The principal `boss`.
    pub admin: Api,
    keyless: Api,
}

impl Tenant {
    pub fn create(daemon: &Api, name: &str) -> Self {
        let (operator, keyless) = (daemon.key(OPERATOR_TOKEN), daemon.clone());
        let id = text(&operator.post("/tenants", json!({ "name": name })).expect(201)["id"]);
        let mut tenant = Self { name: name.to_owned(), id, admin: keyless.clone(), operator, keyless };
        tenant.admin = tenant.member("boss", "admin");
        tenant
    }

    pub fn issue(&self, principal: &str, role: &str) -> Value {
        self.operator
            .post("/keys", json!({ "tenant": self.name, "principal": principal, "role": role }))
            .expect(201)
    }

    pub fn member(&self, principal: &str, role: &str) -> Api {
        self.keyless.key(&text(&self.issue(principal, role)["key"]))
    }

    pub fn writer(&self, principal: &str) -> Api {
        self.member(principal, "writer")
    }

    #[track_caller]
    pub fn assert_trail_verifies(&self) {
        let verdict = self.operator.get(&format!("/audit/verify?tenant={}", self.name)).ok();
        assert_eq!((&verdict["ok"], &verdict["problems"]), (&json!(true), &json!([])));
    }
}
