//! Capability tokens.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(a_token_lends_a_namespace_and_can_only_be_narrowed);

fn a_token_lends_a_namespace_and_can_only_be_narrowed(site: Site) {
    site.configure(
        "[capabilities]\nenabled = true\n[capabilities.issuers.ops]\nmax_op = \"write\"\nnamespace_prefix = \"shop\"\ntenant = \"acme\"\n",
    );
    let daemon = site.serve_tenants();
    let (acme, other) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
    let (ana, mut bo) = (acme.writer("ana"), acme.writer("bo"));
    for project in ["shop", "hr"] {
        acme.admin.post("/projects", json!({ "name": project, "members": ["ana"] })).expect(201);
    }
    for (namespace, scope) in
        [("shop/api", "project"), ("shop/web", "project"), ("hr", "project"), ("shop", "private")]
    {
        ana.store_with(namespace, "fact", json!({ "namespace": namespace, "scope": scope }));
    }
    site.run(&["capability", "keygen", "ops"]).ok();
    site.run(&["capability", "mint", "ops"]).fails(2, "expires");
    let token = text(&site.json(&["capability", "mint", "ops", "--expires-in-secs", "600"])["token"]);
    assert_eq!(titles(&bo.call("recall", json!({ "context": "api", "capability": token }))), ["shop/api"]);

    let holder = Site::on_sqlite();
    let narrow = |token: &str, flags: &[&str]| {
        holder.run_with_input(&[&["capability", "attenuate"], flags].concat(), token).ok().trim().to_owned()
    };
    let showing = |api: &Api, token: &str| api.header("x-ai-memory-capability", token);
    let write =
        || json!({ "title": rand::random::<u32>().to_string(), "content": "x", "namespace": "shop/web" });
    let lent = |token: &str| {
        (
            sorted(showing(&bo, token).recall("fact")).join(" "),
            showing(&bo, token).post("/memories", write()).status,
        )
    };
    let api_only = narrow(&token, &["--namespace-prefix", "shop/api"]);
    assert_eq!(lent(&token), ("shop/api shop/web".into(), 201));
    assert_eq!(lent(&api_only), ("shop/api".into(), 403));
    assert_eq!(lent(&narrow(&api_only, &["--namespace-prefix", "shop"])), ("shop/api".into(), 403));
    assert_eq!(lent(&narrow(&token, &["--namespace-prefix", "hr"])), (String::new(), 403));
    assert_eq!(lent(&narrow(&token, &["--op-ceiling", "read"])), ("shop/api shop/web".into(), 403));
    assert_eq!(lent(&narrow(&token, &["--action", "store"])), (String::new(), 201));
    assert_eq!(lent(&narrow(&token, &["--agent", "cy"])), (String::new(), 403));
    showing(&acme.member("rita", "reader"), &token).post("/memories", write()).refused(403, "FORBIDDEN");
    showing(&daemon, &token).get("/memories").refused(401, "UNAUTHORIZED");

    let mut widened: Value =
        serde_json::from_slice(&URL_SAFE_NO_PAD.decode(&api_only["cap1:".len()..]).unwrap()).unwrap();
    widened["caveats"].as_array_mut().unwrap().pop();
    let refusal = |api: &Api, token: &str| {
        text(&showing(api, token).get("/memories").refused(403, "FORBIDDEN")["error"])
    };
    assert!(
        refusal(&bo, &format!("cap1:{}", URL_SAFE_NO_PAD.encode(widened.to_string()))).contains("altered")
    );
    assert!(refusal(&bo, &narrow(&token, &["--expires-at", &time_in(-1)])).contains("expired"));
    assert!(refusal(&bo, &narrow(&token, &["--not-before", &time_in(60)])).contains("not valid before"));
    assert!(refusal(&other.admin, &token).contains("no issuer of this tenant"));

    assert!(holder.run_with_input(&["capability", "inspect"], &api_only).ok().contains("in shop/api"));
    site.run_with_input(&["capability", "verify"], &api_only).ok();
    assert_eq!(site.places_holding(&token), Vec::<String>::new());
    site.run(&["capability", "keygen", "ops", "--force"]).ok();
    assert!(refusal(&bo, &token).contains("replaced"));
}
