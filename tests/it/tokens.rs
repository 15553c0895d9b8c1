//! JWTs.

use std::io::Read;

use aws_lc_rs::hmac;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::issuer::{Issuer, Key, base64, epoch_in, jwt};
use crate::support::mcp::{SseMcp, post_mcp};
use crate::support::*;

on_both_databases!(
    claims_and_groups_decide_tenant_principal_role_and_grants,
    a_principal_belongs_to_one_issuer_until_it_is_disabled
);

fn trusting(issuer: &Issuer) -> Site {
    Site::on_sqlite().set("JWT_ISSUER", &issuer.url).set("JWT_AUDIENCE", "ai-memory")
}

#[test]
fn only_a_sound_token_gets_in() {
    let issuer = Issuer::start(Key::rsa());
    issuer.state.lock().other_keys = vec![
        json!({ "kty": "oct", "kid": "shared", "k": base64("published") }),
        json!({ "kty": "unheard-of" }),
    ];
    let daemon = trusting(&issuer).set("LOG", "trace").serve();
    let good = issuer.token(json!({ "aud": ["other", "ai-memory"], "nbf": epoch_in(20) }));
    assert_has(
        &daemon.bearer(&good).get("/whoami").ok(),
        json!({ "principal": "ana", "role": "writer", "credential": "jwt" }),
    );

    let mut bad: Vec<(String, &str)> = [
        (json!({ "exp": epoch_in(-1) }), "expired"),
        (json!({ "exp": 1 }), "expired"),
        (json!({ "nbf": epoch_in(300) }), "not valid yet"),
        (json!({ "aud": "another" }), "another audience"),
        (json!({ "iss": "https://other.example" }), "no issuer"),
        (json!({ "iss": null }), "no issuer"),
        (json!({ "aud": null }), "`aud`"),
        (json!({ "exp": null }), "`exp`"),
        (json!({ "sub": null }), "`sub`"),
    ]
    .map(|(claims, saying)| (issuer.token(claims), saying))
    .into();
    {
        let provider = issuer.state.lock();
        let (key, claims) = (&provider.key, provider.claims(json!({})));
        let header = |algorithm: &str| json!({ "alg": algorithm, "kid": key.id() });
        let mac = |secret: &[u8], message: &[u8]| {
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), message).as_ref().to_vec()
        };
        let stranger = Key::ec();
        bad.extend([
            (jwt(header("none"), &claims, |_| Vec::new()), "unsigned"),
            (jwt(header("RS256"), &claims, |_| Vec::new()), "not signed"),
            (jwt(header("HS256"), &claims, |message| mac(key.public(), message)), "not signed"),
            (
                jwt(json!({ "alg": "HS256", "kid": "shared" }), &claims, |message| {
                    mac(b"published", message)
                }),
                "not signed",
            ),
            (jwt(header("PS256"), &claims, |message| key.signature(message)), "not signed"),
            (
                jwt(json!({ "alg": "ES256", "jwk": stranger.jwk() }), &claims, |message| {
                    stranger.signature(message)
                }),
                "not signed",
            ),
            (
                jwt(header("RS256"), &provider.claims(json!({ "sub": "boss" })), |_| key.signature(b"other")),
                "not signed",
            ),
        ]);
    }
    for (token, saying) in bad {
        let answer = daemon.bearer(&token).get("/memories");
        assert!(answer.headers["www-authenticate"].to_str().unwrap().contains(r#"error="invalid_token""#));
        let said = text(&answer.refused(401, "UNAUTHORIZED")["error"]);
        assert!(said.contains(saying), "`{saying}` is not in: {said}");
    }
    assert!(!daemon.log().contains(good.rsplit('.').next().unwrap()));

    let mut stream = SseMcp::connect(&daemon.bearer(&issuer.token(json!({ "exp": epoch_in(4) }))));
    stream.events.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn keys_are_cached_rotated_and_kept_through_an_outage() {
    let issuer = Issuer::start(Key::ec());
    let (site, old) = (trusting(&issuer), issuer.token(json!({})));
    let daemon = site.serve();
    let status = |daemon: &Api, token: &str| daemon.bearer(token).get("/whoami").status;
    (0..10).for_each(|_| assert_eq!(status(&daemon, &old), 200));
    assert_eq!(issuer.state.lock().key_fetches, 1);
    let claims = issuer.state.lock().claims(json!({}));
    (0..20).for_each(|_| assert_eq!(status(&daemon, &Key::ec().sign(&claims)), 401));
    assert!(issuer.state.lock().key_fetches < 10, "invented key ids must not each reach the issuer");

    issuer.state.lock().key = Key::ec();
    let new = issuer.token(json!({}));
    eventually("the new key is fetched", || status(&daemon, &new) == 200);
    assert_eq!(status(&daemon, &old), 401);

    let eager = Site::on_sqlite();
    eager.configure(issuer.settings("jwks_refresh_secs = 0"));
    let daemon = eager.serve();
    assert_eq!(status(&daemon, &new), 200);
    issuer.state.lock().is_down = true;
    eventually("a refresh fails", || {
        status(&daemon, &new) == 200 && daemon.log().contains("cannot get the keys")
    });
    assert_eq!((status(&daemon, &new), status(&site.serve(), &new)), (200, 503));
    assert_eq!(site.json(&["doctor"])["warnings"], 1);
    let mut provider = issuer.state.lock();
    (provider.is_down, provider.key) = (false, Key::ec());
    drop(provider);
    eventually("a key that was withdrawn stops working by itself", || status(&daemon, &new) == 401);
}

fn claims_and_groups_decide_tenant_principal_role_and_grants(site: Site) {
    let (people, cluster) = (Issuer::start(Key::ec()), Key::ec());
    let groups = r#"
        principal_claim = "email"
        groups_claim = "/realm/groups"
        groups = [
            { name = "eng", tenant = "acme", projects = ["shop"] },
            { name = "auditors", tenant = "acme", role = "reader", grants = [{ namespace = "hr", permission = "read" }] },
            { name = "other-admins", tenant = "other", role = "admin" },
        ]"#;
    let jwks = site.write("jwks.json", json!({ "keys": [cluster.jwk()] }).to_string());
    let workloads = format!(
        "[[auth.issuers]]\nissuer = 'kubernetes'\naudience = 'memory'\njwks_file = '{jwks}'\ntenant_claim = '/kubernetes.io/namespace'\nprincipal_prefix = 'k8s:'\nrole = 'reader'\nrole_claim = 'role'"
    );
    site.configure(people.settings(groups) + &workloads);
    let daemon = site.serve_tenants();
    assert!(site.run(&["doctor"]).ok().contains("there is no tenant `acme`"));
    let (acme, _) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["boss"] })).expect(201);
    acme.admin.store_with("Decision", "fact", json!({ "namespace": "shop" }));
    acme.admin.store_with("Salaries", "fact", json!({ "namespace": "hr", "scope": "team" }));

    let person = |groups: Value| {
        daemon.bearer(&people.token(
            json!({ "email": "ana@acme.example", "email_verified": true, "realm": { "groups": groups } }),
        ))
    };
    let expected = json!({ "tenant_name": "acme", "principal": "ana@acme.example", "role": "writer", "confined": false });
    assert_has(&person(json!(["other-admins", "eng"])).get("/whoami").ok(), expected);
    assert_eq!(person(json!(["eng"])).recall("fact"), ["Decision"]);
    assert_eq!(person(json!(["auditors"])).recall("fact"), ["Salaries"]);
    assert_has(
        &person(json!(["auditors"])).get("/whoami").ok(),
        json!({ "role": "reader", "confined": true }),
    );
    assert_has(
        &person(json!(["other-admins"])).get("/whoami").ok(),
        json!({ "tenant_name": "other", "role": "admin" }),
    );
    person(json!(["strangers"])).get("/whoami").refused(403, "FORBIDDEN");
    let unverified = json!({ "email": "boss", "email_verified": false, "realm": { "groups": ["eng"] } });
    daemon.bearer(&people.token(unverified)).get("/whoami").refused(401, "UNAUTHORIZED");

    let workload = |more: Value| {
        let usual = json!({ "iss": "kubernetes", "aud": ["memory"], "exp": epoch_in(600), "sub": "system:serviceaccount:acme:bot", "kubernetes.io": { "namespace": "acme" } });
        daemon.bearer(&cluster.sign(&with(usual, more))).get("/whoami")
    };
    assert_has(
        &workload(json!({})).ok(),
        json!({ "tenant_name": "acme", "principal": "k8s:system:serviceaccount:acme:bot", "role": "reader" }),
    );
    assert_eq!(workload(json!({ "role": "admin" })).ok()["role"], "admin");
    workload(json!({ "kubernetes.io": { "namespace": "unknown" } })).refused(403, "FORBIDDEN");
    let [one, two] =
        ["auth0|1", "auth0 1"].map(|name| text(&workload(json!({ "sub": name })).ok()["principal"]));
    assert!(one != two && one.starts_with("k8s-auth0-1-"), "{one}");
}

fn a_principal_belongs_to_one_issuer_until_it_is_disabled(site: Site) {
    let issuers = [Issuer::start(Key::ec()), Issuer::start(Key::ec())];
    site.configure(format!("api_key = 'fleet'\n{}{}", issuers[0].settings(""), issuers[1].settings("")));
    let daemon = site.serve_unsigned();
    let [ana, namesake] = issuers.each_ref().map(|issuer| daemon.bearer(&issuer.token(json!({}))));
    ana.store("Hers", "x");
    namesake.get("/memories").refused(401, "UNAUTHORIZED");
    daemon.key("fleet").agent("ana").get("/memories").refused(403, "FORBIDDEN");
    let mut stream = SseMcp::connect(&ana);
    site.run(&["principals", "disable", "ana"]).ok();
    ana.get("/memories").refused(401, "UNAUTHORIZED");
    stream.events.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn an_mcp_client_is_told_where_to_get_a_token() {
    let issuer = Issuer::start(Key::ec());
    let daemon = trusting(&issuer).serve();
    let challenge =
        |daemon: &Api| post_mcp(daemon, &json!({})).headers["www-authenticate"].to_str().unwrap().to_owned();
    let path = "/.well-known/oauth-protected-resource/mcp";
    assert_eq!(
        challenge(&daemon),
        format!(r#"Bearer realm="ai-memory", resource_metadata="{}{path}""#, daemon.url)
    );
    let metadata = Answer::of(daemon.raw(Method::GET, path)).unwrap().ok();
    assert_has(
        &metadata,
        json!({ "resource": format!("{}/mcp", daemon.url), "authorization_servers": [issuer.url] }),
    );
    let behind_a_proxy = trusting(&issuer).set("PUBLIC_URL", "https://example.com/memory/").serve();
    assert!(challenge(&behind_a_proxy).contains(&format!("https://example.com/memory{path}")));
}

#[test]
fn an_issuer_that_is_set_up_unsafely_stops_the_start() {
    let site = Site::on_sqlite();
    for (settings, code, saying) in [
        ("issuer = 'https://login.example'", 2, "audience"),
        ("issuer = 'http://login.example'\naudience = 'x'", 2, "https://"),
        ("issuer = 'https://login.example'\naudience = 'x'\nrol = 'reader'", 1, "unknown field `rol`"),
    ] {
        site.configure(format!("[[auth.issuers]]\n{settings}"));
        site.run(&["list"]).fails(code, saying);
    }
}
