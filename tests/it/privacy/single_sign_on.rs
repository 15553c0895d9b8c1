//! What a token's groups give, and what ends with a person's access.

use serde_json::json;

use super::*;
use crate::support::events::{Mood, Receiver};
use crate::support::issuer::{Issuer, Key, epoch_in};

on_both_databases!(
    a_role_holds_only_for_its_own_groups_projects,
    a_disabled_person_is_out_under_any_name,
    keys_and_webhooks_end_with_their_holders_access,
);

const GROUPS: &str = r#"
    principal_claim = "email"
    groups = [
        { name = "eng", role = "writer", projects = ["shop"] },
        { name = "auditors", role = "reader", projects = ["books"] },
        { name = "admins", role = "admin" },
    ]"#;

struct Company {
    issuer: Issuer,
    daemon: Daemon,
    operator: Api,
}

impl Company {
    fn at(site: &Site) -> Self {
        let issuer = Issuer::start(Key::ec());
        site.configure(issuer.settings(GROUPS));
        let daemon = site.set("ALLOW_LOOPBACK_WEBHOOKS", "1").serve_tenants();
        Self { issuer, operator: daemon.key(OPERATOR_TOKEN), daemon }
    }

    fn dana(&self, groups: &[&str], more: Value) -> Api {
        let claims =
            json!({ "sub": "u-17", "email": "dana@acme.example", "email_verified": true, "groups": groups });
        self.daemon.bearer(&self.issuer.token(with(claims, more)))
    }
}

fn a_role_holds_only_for_its_own_groups_projects(site: Site) {
    let company = Company::at(&site);
    let owner = company
        .daemon
        .key(&text(&company.operator.post("/keys", json!({ "principal": "ana" })).expect(201)["key"]));
    let [shop, books] = ["shop", "books"].map(|name| {
        company.operator.post("/projects", json!({ "name": name, "members": ["ana"] })).expect(201);
        owner.store_with(name, "A fact", json!({ "namespace": name }))
    });
    let (dana, edit) = (company.dana(&["eng", "auditors"], json!({})), json!({ "content": "Her fact" }));
    assert_eq!(sorted(dana.recall("fact")), ["books", "shop"]);
    dana.put(&format!("/memories/{shop}"), edit.clone()).ok();
    dana.put(&format!("/memories/{books}"), edit).refused(403, "FORBIDDEN");
    let write = json!({ "title": "Entry", "content": "x", "namespace": "books", "scope": "project" });
    dana.post("/memories", write).refused(403, "FORBIDDEN");
}

fn a_disabled_person_is_out_under_any_name(site: Site) {
    let company = Company::at(&site);
    let who = |more: Value| company.dana(&["eng"], more).get("/whoami");
    for unverified in [json!(null), json!(false), json!("false")] {
        let refusal = who(json!({ "email_verified": unverified })).refused(401, "UNAUTHORIZED");
        assert!(text(&refusal["error"]).contains("email_verified"));
    }
    let others = [json!({ "email": "Dana@acme.example" }), json!({ "email": "dana.lee@acme.example" })];
    for more in [json!({})].iter().chain(&others) {
        assert_eq!(who(more.clone()).ok()["principal"], "dana@acme.example");
    }
    company.operator.post("/principals/dana@acme.example/disable", json!({})).ok();
    for more in others.iter().chain(&[json!({ "email": "DANA@acme.example", "sub": "u-18" })]) {
        assert!(text(&who(more.clone()).refused(401, "UNAUTHORIZED")["error"]).contains("disabled"));
    }
    who(json!({ "email": "eve@acme.example", "sub": "u-19" })).ok();
}

fn keys_and_webhooks_end_with_their_holders_access(site: Site) {
    const TWO_DAYS: i64 = 2 * 86_400;
    let (site, receiver) = (site.with_clock(), Receiver::new(Mood::Answers(200)));
    let company = Company::at(&site);
    let dana = company.dana(&["admins"], json!({ "iat": epoch_in(-30) }));
    let issued = dana.post("/keys", json!({ "principal": "dana@acme.example", "role": "admin" })).expect(201);
    let key = company.daemon.key(&text(&issued["key"]));
    dana.post("/subscriptions", json!({ "url": receiver.url, "secret": "hush" })).expect(201);
    let announce = |title: &str| company.operator.store_with(title, "x", json!({ "scope": "collective" }));
    announce("Before");
    receiver.wait_for(1);
    key.get("/keys").ok();

    company.dana(&["eng"], json!({ "iat": epoch_in(-20) })).get("/whoami").ok();
    key.get("/keys").refused(403, "FORBIDDEN");
    key.get("/memories").ok();

    // Her account is closed at the issuer, which tells nobody.
    site.move_clock(TWO_DAYS);
    assert!(text(&key.get("/memories").refused(401, "UNAUTHORIZED")["error"]).contains("not signed in"));
    announce("After");
    let webhooks = company.operator.get("/subscriptions?all=true").ok();
    assert!(webhooks.to_string().contains("paused"), "{webhooks}");
    assert_eq!(receiver.posts().len(), 1);

    let later = |groups: &[&str], seconds| {
        company.dana(groups, json!({ "iat": epoch_in(TWO_DAYS + seconds), "exp": epoch_in(TWO_DAYS + 600) }))
    };
    later(&["eng"], -20).get("/whoami").ok();
    key.get("/memories").ok();
    later(&[], -10).get("/whoami").refused(403, "FORBIDDEN");
    key.get("/memories").refused(401, "UNAUTHORIZED");
}
