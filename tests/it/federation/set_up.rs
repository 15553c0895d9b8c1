//! The ways to join sites: the flags of ai-memory 0.10, `federation init`, `sync-daemon` and `sync`.

use std::process::Stdio;

use reqwest::Method;
use serde_json::json;

use super::{edit, has, past, path};
use crate::support::certificates::Authority;
use crate::support::mesh::{Mesh, peer};
use crate::support::proxy::Proxy;
use crate::support::*;

on_both_databases!(
    the_flags_of_0_10_make_a_mesh,
    what_init_prints_joins_two_sites,
    a_laptop_that_only_dials_out_keeps_up,
    sync_merges_a_file,
    a_copy_of_a_database_needs_its_own_id,
);

fn port_of(url: &str) -> u16 {
    url.rsplit_once(':').unwrap().1.parse().unwrap()
}

/// Each site dials with a certificate other than its server's, and is given a list that has itself in it.
fn the_flags_of_0_10_make_a_mesh(site: Site) {
    let (authority, sites) = (Authority::new("fleet"), [site, Site::on_sqlite(), Site::on_sqlite()]);
    let (leaves, proxies) =
        ([(); 3].map(|()| [authority.issue(), authority.issue()]), [(); 3].map(|()| Proxy::new()));
    let (client, unlisted) = (authority.issue(), authority.issue());
    let allowlist: String = leaves
        .iter()
        .map(|[_, dials]| dials)
        .chain([&client])
        .map(|leaf| format!("{}\n", leaf.fingerprint))
        .collect();
    let pins = proxies.iter().zip(&leaves).map(|(proxy, [serves, _])| {
        format!("127.0.0.1:{}\tSHA256:{}  # site\r\n", port_of(&proxy.url), serves.fingerprint)
    });
    let (pins, urls) = (
        format!("\u{feff}{}", String::from_iter(pins)),
        proxies.each_ref().map(|proxy| proxy.url.as_str()).join(","),
    );
    let daemons = [0, 1, 2].map(|place| {
        let (site, [serves, dials]) = (&sites[place], &leaves[place]);
        let files = [
            ("--tls-cert", &serves.cert),
            ("--tls-key", &serves.key),
            ("--mtls-allowlist", &allowlist),
            ("--quorum-client-cert", &dials.cert),
            ("--quorum-client-key", &dials.key),
            ("--quorum-ca-cert", &authority.pem()),
        ];
        let files = files.map(|(flag, text)| format!("{flag}={}", site.write(flag, text)));
        let more = [
            "--quorum-peers",
            &urls,
            "--quorum-writes",
            "3",
            "--quorum-timeout-ms",
            "30000",
            "--catchup-interval-secs",
            "1",
        ];
        let site = site
            .set("FED_PEER_FINGERPRINTS", &site.write("pins", &pins))
            .set("REQUIRE_AGENT_ATTESTATION", "0");
        let daemon = site.serve_with(&[&files.each_ref().map(String::as_str)[..], &more].concat());
        proxies[place].lead_to(port_of(&daemon.url));
        daemon
    });
    let apis = daemons.each_ref().map(|daemon| daemon.through(authority.client(Some(&client))));
    eventually("all have met", || apis.iter().all(|api| api.get("/federation/verify").ok()["ok"] == true));
    let stored = apis[0].post("/memories", json!({ "title": "Everywhere", "content": "x" })).expect(201);
    assert!(stored["quorum_acks"] == 3 && apis.iter().all(|api| has(api, &text(&stored["id"]))));
    assert_eq!(apis[1].get("/federation/status").ok()["peers"].as_array().unwrap().len(), 2);

    let hello = |own| {
        let request = daemons[0].through(authority.client(own)).raw(Method::POST, "/peer/v1/hello");
        request.header("ai-memory-site", "x").send().ok().map(|answer| answer.status().as_u16())
    };
    assert_eq!(
        [Some(&leaves[1][1]), Some(&client), Some(&unlisted), None].map(hello),
        [Some(200), Some(403), None, None]
    );
    daemons[0].through(authority.client(Some(&leaves[1][1]))).get("/memories").refused(403, "FORBIDDEN");
}

#[test]
fn wrong_settings_stop_the_start_and_say_why() {
    let (site, leaf) = (Site::on_sqlite(), Authority::new("ours").issue());
    let site =
        site.set("TLS_CERT", &site.write("cert", &leaf.cert)).set("TLS_KEY", &site.write("key", &leaf.key));
    let pinned =
        site.set("FED_PEER_FINGERPRINTS", &site.write("pins", format!("127.0.0.1 {}", leaf.fingerprint)));
    let serve = |site: &Site, flags: &[&str], saying| {
        site.run(&[&["serve", "--port", "0"], flags].concat()).fails(1, saying)
    };
    serve(&site, &["--quorum-peers", "https://127.0.0.1:1"], "has no pin");
    serve(&pinned, &["--quorum-peers", "https://localhost:1"], "has no pin");
    serve(&pinned, &["--quorum-peers", "http://127.0.0.1:1"], "only over TLS");
    serve(&pinned, &["--quorum-peers", "https://127.0.0.1:1", "--quorum-writes", "3"], "never be met");
    serve(&pinned, &["--quorum-writes", "2"], "never be met");
    serve(&pinned, &["--quorum-peers", "https://127.0.0.1:1,https://127.0.0.1:1/"], "listed twice");
    assert!(
        !pinned
            .serve_with(&["--quorum-peers", "https://127.0.0.1:1", "--quorum-writes", "0"])
            .log()
            .contains("catch up")
    );
    for (share, saying) in [
        (r#"{ tenant = "default", namespace = ["shop"] }"#, "unknown field `namespace`"),
        (r#"{ tenant = "acme" }"#, "a tenant's id"),
        (r#"{ tenant = "default", namespaces = ["shop/*"] }"#, "take no `*`"),
        (r#"{ tenant = "default", direction = "up" }"#, "`send`"),
    ] {
        site.configure(peer("paris", None, &[&leaf], share));
        serve(&site, &[], saying);
    }
    site.configure("");
    site.run(&["federation", "verify"]).fails(1, "problems found: 1");
    site.run(&["federation", "adopt", "paris"]).fails(2, "not its name");
    site.run(&["sync", &site.write("empty.db", "")]).fails(2, "is empty");
    site.run(&["sync-daemon"]).fails(1, "no peer to dial");
}

fn what_init_prints_joins_two_sites(site: Site) {
    let (sites, proxies) = ([site, Site::on_sqlite()], [Proxy::new(), Proxy::new()]);
    let init = |place: usize| {
        sites[place].json(&[
            "federation",
            "init",
            "--name",
            ["oslo", "paris"][place],
            "--peer-url",
            &proxies[place].url,
        ])
    };
    let made = [0, 1].map(init);
    assert_eq!(init(0), made[0], "it keeps the key that there is");
    let daemons = [0, 1].map(|place| {
        sites[place].configure(
            text(&made[place]["own_config"]) + "writes = 1\n" + &text(&made[1 - place]["peer_config"]),
        );
        let daemon = sites[place].set("REQUIRE_AGENT_ATTESTATION", "0").serve_with(&["--peer-port", "0"]);
        proxies[place].lead_to(port_of(&daemon.peer_url()));
        daemon
    });
    let ids = daemons.each_ref().map(|daemon| daemon.store(&daemon.url, "x"));
    eventually("each has the other's", || has(&daemons[0], &ids[1]) && has(&daemons[1], &ids[0]));
    sites[0].run(&["store", "-T", "By a command", "-c", "x"]).ok();
    eventually("a command's write has gone out too", || daemons[1].recall("command") == ["By a command"]);
    assert_eq!(sites[0].json(&["federation", "status"])["pin"], made[0]["pin"]);
    assert!(sites[1].run(&["federation", "verify"]).ok().contains("oslo"));
}

fn a_laptop_that_only_dials_out_keeps_up(site: Site) {
    let (mut mesh, laptop) = (Mesh::of(site, 1, ""), Site::on_sqlite());
    let theirs = mesh[0].store("From the team", "x");
    mesh.kill(0);
    let backup = mesh.site(0).copy();
    mesh.start(0);
    let files = [
        ("--client-cert", &mesh.probe.cert),
        ("--client-key", &mesh.probe.key),
        ("--ca-cert", &mesh.authority.pem()),
    ];
    let files = files.map(|(flag, text)| format!("{flag}={}", laptop.write(flag, text)));
    let pins = laptop.write("pins", format!("127.0.0.1 {}", mesh.nodes[0].leaf.fingerprint));
    let flags = ["sync-daemon", "--peers", &mesh.proxy(0, 0).url, "--interval", "1", "--batch-size", "2"];
    let mut command = laptop.set("FED_PEER_FINGERPRINTS", &pins).command(&flags);
    let _syncing = Process(command.args(files).stderr(Stdio::null()).spawn().unwrap());

    let own =
        ["One", "Two", "Three"].map(|title| text(&laptop.json(&["store", "-T", title, "-c", "x"])["id"]));
    eventually("both have all", || {
        own.iter().all(|id| has(&mesh[0], id)) && laptop.run(&["get", &theirs]).code == 0
    });
    assert!(mesh[0].get("/federation/status").ok()["peers"][0]["heard_at"].is_string());
    laptop.run(&["delete", &theirs]).ok();
    edit(&mesh[0], &own[0], "By the team");
    eventually("both have the changes", || {
        !has(&mesh[0], &theirs) && laptop.json(&["get", &own[0]])["content"] == "By the team"
    });

    mesh.kill(0);
    mesh.nodes[0].site = backup;
    mesh.start(0);
    eventually("a restored server is sent it all again", || {
        !has(&mesh[0], &theirs) && own.iter().all(|id| has(&mesh[0], id))
    });
    assert_eq!(laptop.json(&["verify-audit-trail"])["ok"], true);
}

fn sync_merges_a_file(site: Site) {
    let other = Site::on_sqlite();
    let file = other.path("data/ai-memory/memory.db").display().to_string();
    site.run(&["sync", &file]).fails(3, "not found");
    let store = |site: &Site, title| text(&site.json(&["store", "-T", title, "-c", "Some text"])["id"]);
    let listed = |site: &Site| sorted(titles(&site.json(&["list"])));
    let (own, theirs) = (store(&site, "Own"), store(&other, "Theirs"));
    other.run(&["sync", &file]).fails(2, "this store itself");
    assert_has(
        &site.json(&["sync", &file, "--dry-run"])["tenants"][0],
        json!({ "lacking_here": 1, "lacking_there": 1 }),
    );
    assert_eq!(listed(&site), ["Own"]);
    site.run(&["sync", &file, "-d", "pull"]).ok();
    assert_eq!((listed(&site), listed(&other)), (vec!["Own".into(), "Theirs".into()], vec!["Theirs".into()]));
    other.run(&["delete", &theirs]).ok();
    site.run(&["sync", &file, "-d", "push"]).ok();
    assert_eq!((listed(&site).len(), listed(&other)), (2, vec!["Own".into()]));

    other.run(&["update", &own, "-c", "Edited there"]).ok();
    other.run(&["identity", "generate", "--agent-id", "ana", "--bind"]).ok();
    other.run(&["store", "--agent-id", "ana", "--sign", "-T", "Signed", "-c", "x"]).ok();
    other.run(&["tenants", "create", "acme"]).ok();
    site.run(&["sync", &file]).fails(1, "--trust-source");
    assert_eq!(titles(&site.json(&["recall", "edited"])), ["Own"]);
    assert!(text(&site.json(&["sync", &file, "--trust-source"])["skipped"][0]).starts_with("acme"));
    for site in [&site, &other] {
        assert_eq!((listed(site), site.count("quarantine")), (vec!["Own".into(), "Signed".into()], 0));
    }
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

#[test]
fn two_copies_of_an_older_store_merge() {
    let [one, other] = [(); 2].map(|()| Site::on_sqlite());
    let file = [&one, &other]
        .map(|site| site.write("data/ai-memory/memory.db", include_bytes!("../../fixtures/schema-11.db")));
    let id = text(&one.json(&["recall", "drip lines in July"])["memories"][0]["id"]);
    one.run(&["update", &id, "-c", "Here"]).ok();
    other.run(&["update", &id, "-c", "There"]).ok();
    one.run(&["sync", &file[1]]).ok();
    let conflicts = other.json(&["conflicts"])["conflicts"].take();
    let ours = conflicts.as_array().unwrap().iter().find(|it| it["versions"][0]["id"] == id).unwrap();
    assert_eq!(column(&ours["versions"], "content"), ["There", "Here"]);
    let empty = Site::on_sqlite();
    empty.run(&["sync", &file[0], "--trust-source"]).ok();
    assert_eq!(empty.json(&["list"])["memories"], one.json(&["list"])["memories"]);
}

fn a_copy_of_a_database_needs_its_own_id(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "");
    let id = text(&mesh.site(0).json(&["store", "-T", "Before the copy", "-c", "x"])["id"]);
    mesh.nodes[1].site = mesh.site(0).copy();
    mesh.nodes[1].leaf = mesh.nodes[0].leaf.clone();
    let mut mesh = mesh.started();
    assert_eq!(mesh[0].put(&path(&id), json!({ "content": "y" })).expect(202)["reason"], "refused");
    assert!(text(&mesh[0].get("/federation/status").ok()["peers"][0]["detail"]).contains("--new-site-id"));
    mesh.kill(1);
    mesh.site(1).run(&["federation", "init", "--name", "paris", "--new-site-id"]).ok();
    mesh.start(1);
    assert_eq!(edit(&mesh[0], &id, "z")["quorum_acks"], 2);
    assert_eq!(past(&mesh[1], &id), ["z", "y", "x"]);
}

#[test]
fn shares_that_have_nothing_in_common_do_not_pass_for_agreement() {
    let mut mesh = Mesh::plan(Site::on_sqlite(), 2, "");
    mesh.shares = [(0, 1), (1, 0)]
        .map(|pair| (pair, r#"{ tenant = "default", direction = "send" }"#.to_owned()))
        .into();
    let mesh = mesh.started();
    assert!(text(&mesh[0].get("/federation/verify").ok()["problems"][0]["detail"]).contains("`direction`"));
    assert!(mesh.cli(0).run(&["store", "-T", "Note", "-c", "x"]).stderr.contains("federation status"));
}

#[test]
fn init_keeps_the_port_of_an_ingress_and_supplies_a_missing_one() {
    for (given, printed) in
        [("https://oslo.example:443", "https://oslo.example\""), ("https://oslo.example", "example:9078")]
    {
        let report = Site::on_sqlite().json(&["federation", "init", "--name", "oslo", "--peer-url", given]);
        assert!(
            text(&report["peer_config"]).contains(printed)
                && text(&report["own_config"]).contains("port = 9078")
        );
    }
}
