//! The curator: its steps, their rollback, and who runs it.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::support::agent::Agent;
use crate::support::governance::{answering, install};
use crate::support::llm::Reply;
use crate::support::mesh::Mesh;
use crate::support::models::FakeEmbedder;

on_both_databases!(
    a_pass_and_its_rollback_leave_the_store_as_it_was,
    a_rollback_keeps_what_others_have_changed,
    it_merges_only_what_says_the_same_to_the_same_readers,
    a_merge_loses_no_wording_or_title_and_stays_undone,
    it_is_bound_by_policies_and_hooks,
    a_failing_llm_holds_up_nothing_else,
    replicas_take_each_step_once,
    one_site_curates_for_all,
    planted_duplicates_are_found_among_many,
);

const ROUNDING: &str = "Invoices round once at the end, since rounding each line drifted by a cent.";
const ROUNDING_TOO: &str =
    "Invoices round once at the end, since rounding each line drifted by a cent. Auditors agree.";

fn curate(admin: &Api, input: Value) -> Value {
    admin.post("/curator/passes", input).ok()
}

fn roll_back(admin: &Api, input: Value) -> Value {
    admin.post("/curator/rollback", input).ok()
}

fn outcomes(report: &Value) -> Vec<String> {
    let [kinds, statuses] = ["kind", "status"].map(|field| column(&report["steps"], field));
    sorted(kinds.iter().zip(statuses).map(|(kind, status)| format!("{kind} {status}")).collect())
}

/// Every memory and link, without the count and time of revisions.
fn contents(site: &Site) -> Value {
    let mut export = site.set("TENANT", "acme").json(&["export"]);
    for list in ["memories", "archived"] {
        for memory in export[list].as_array_mut().unwrap() {
            memory
                .as_object_mut()
                .unwrap()
                .retain(|key, _| !["version", "revision", "updated_at"].contains(&&**key));
        }
    }
    json!([export["memories"], export["archived"], export["links"]])
}

fn a_pass_and_its_rollback_leave_the_store_as_it_was(site: Site) {
    site.configure("[curator]\nreflect = true");
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    let (admin, signer, tagged) = (&acme.admin, Agent::new("ana"), json!({ "tags": ["own"] }));
    ana.put("/agents/ana/pubkey", signer.binding(&acme.id)).ok();
    let write = json!({ "title": "Rounding", "content": ROUNDING, "tags": ["own"] });
    let survivor = text(
        &ana.post("/memories", signer.sign_request_with("store", write, json!({ "tenant": acme.id })))
            .expect(201)["id"],
    );
    let repeat = ana.store_with(
        "Rounding again",
        ROUNDING_TOO,
        json!({ "tags": ["audit"], "tier": "long", "priority": 8 }),
    );
    let older = ana.store_with("Deploys", "The shop does deploy on Fridays.", tagged.clone());
    let newer = ana.store_with("No deploys", "The shop does not deploy on Fridays.", tagged.clone());
    let untagged = ana.store("Untagged", "A courier collects the parcels at noon from the loading dock.");
    let stale = aged(admin, 31, json!({ "title": "Stale", "content": "Fax number" }));
    let used = ana.store_with("Used", "Wifi", tagged.clone());
    ["backup failed overnight", "restore failed twice", "upgrade failed badly"].iter().for_each(|what| {
        ana.store_with(
            what,
            &format!("database disk {what}"),
            json!({ "tags": ["own"], "namespace": "ops" }),
        );
    });
    govern(
        admin,
        "long",
        json!({ "auto_atomise_mode": "synchronous", "auto_atomise_threshold_cl100k": 250 }),
    );
    llm.then([Reply::Status(500)]);
    ana.store_with("Handbook", &long_text(), json!({ "tags": ["own"], "namespace": "long" }));
    (0..10).for_each(|_| drop(ana.recall("wifi")));
    ana.recall("database");
    admin.post("/gc", json!({})).ok();
    let (before, _) = (contents(&site), llm.asked());

    let planned = curate(admin, json!({ "dry_run": true }));
    assert!(
        column(&planned["steps"], "status").iter().all(|status| status == "planned")
            && planned["done"].as_u64() >= Some(7)
    );
    assert_eq!(
        (contents(&site), llm.heard(), site.count("curator_steps")),
        (before.clone(), String::new(), 0)
    );

    let report = curate(admin, json!({}));
    let kinds = ["atomise", "contradiction", "merge", "priority", "priority", "reflect", "tag"];
    assert_eq!(outcomes(&report), kinds.map(|kind| format!("{kind} done")));
    assert_has(
        &ana.memory(&survivor),
        json!({ "tags": ["own", "audit"], "tier": "long", "priority": 8, "signed_by": null }),
    );
    assert!(
        text(&ana.memory(&survivor)["content"]).ends_with("Auditors agree.") && is_hidden_from(&ana, &repeat)
    );
    assert_has(
        &ana.memory(&older)["metadata"],
        json!({ "confirmed_contradictions": [newer], "contradicted_by": [newer] }),
    );
    assert_has(&ana.memory(&untagged), json!({ "tags": ["money-matters", "billing"], "owner": "ana" }));
    assert_eq!(
        (admin.memory(&stale)["priority"].take(), ana.memory(&used)["priority"].take()),
        (json!(4), json!(7))
    );
    assert_eq!(
        ana.get(&format!("/memories/{untagged}/history")).ok()["revisions"][0]["author"],
        "ai:curator"
    );
    assert!(titles(&ana.get("/memories?namespace=ops").ok()).contains(&"The lesson".to_owned()));
    assert_eq!(curate(admin, json!({}))["done"], 0);

    assert_has(&roll_back(admin, json!({ "id": report["pass_id"] })), json!({ "undone": 7, "kept": 0 }));
    assert_eq!(contents(&site), before);
    assert_eq!(ana.memory(&survivor)["signed_by"], "ana");
    llm.asked();
    assert_eq!(curate(admin, json!({}))["done"], 0);
    assert_eq!(column(&admin.get("/curator/steps").ok()["steps"], "status"), ["undone"; 7]);
    acme.assert_trail_verifies();
}

fn a_rollback_keeps_what_others_have_changed(site: Site) {
    let Stage { llm: _llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    let [edited, retagged] = ["couriers collect parcels daily ", "gardeners water ferns weekly "]
        .map(|words| ana.store(words, &words.repeat(3)));
    let pass = curate(&acme.admin, json!({}))["pass_id"].take();
    ana.put(&format!("/memories/{edited}"), json!({ "content": "Rewritten" })).ok();
    ana.put(&format!("/memories/{retagged}"), json!({ "tags": ["mine"] })).ok();
    ana.post("/curator/rollback", json!({ "id": pass })).expect(403);
    let report = roll_back(&acme.admin, json!({ "last": 5 }));
    assert_has(&report, json!({ "undone": 1, "kept": 1 }));
    assert!(text(&report["steps"][0]["reason"]).contains("another `tags`"));
    assert_has(&ana.memory(&edited), json!({ "content": "Rewritten", "tags": [] }));
    assert_eq!(ana.memory(&retagged)["tags"], json!(["mine"]));
    acme.admin.post("/curator/rollback", json!({ "id": "unknown" })).expect(404);
    site.run(&["curator", "--tenant", "acme", "--rollback-last", "1"]).fails(5, "could not be undone");
}

fn it_merges_only_what_says_the_same_to_the_same_readers(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bob) = (acme.writer("ana"), acme.writer("bob"));
    let apart = [
        (ROUNDING.replace("a cent", "2 cents"), ROUNDING.replace("a cent", "3 cents"), json!({})),
        (ROUNDING.replace("once", "in Paris"), ROUNDING.replace("once", "in Oslo"), json!({})),
        (ROUNDING.into(), ROUNDING.replace("round once", "don’t round once"), json!({})),
        (ROUNDING.into(), ROUNDING.into(), open_to_all()),
        (ROUNDING.into(), ROUNDING.into(), json!({ "metadata": { "customer": "other" } })),
        (ROUNDING.into(), ROUNDING.into(), json!({ "kind": "decision" })),
        (ROUNDING.into(), ROUNDING.into(), in_namespace("elsewhere")),
    ];
    for (number, (one, other, difference)) in apart.into_iter().enumerate() {
        let alike = json!({ "namespace": format!("n{number}"), "metadata": { "customer": "one" } });
        ana.store_with("One", &one, alike.clone());
        ana.store_with("Other", &other, with(alike, difference));
    }
    [(&ana, "Ana's"), (&bob, "Bob's")]
        .iter()
        .for_each(|(api, title)| drop(api.store_with(title, ROUNDING, open_to_all())));
    let twins = |namespace: &str| {
        ["One", "Other"].map(|title| ana.store_with(title, ROUNDING, in_namespace(namespace)))
    };
    let [_, [one, other], _] = ["_internal", "linked", "left/out"].map(twins);
    ana.link(&one, "related_to", &other);
    let report = curate(&acme.admin, json!({ "exclude_namespaces": ["left"] }));
    assert_has(&report, json!({ "done": 0, "skipped": ["contradiction", "tag", "atomise"] }));

    let cli = site.set("TENANT", "acme");
    assert_eq!(cli.json(&["curator", "--once", "--include-namespace", "n1,n2"])["done"], 0);
    assert_has(&cli.json(&["curator", "--max-ops", "0"]), json!({ "done": 0, "more": true }));
    assert!(cli.run(&["curator"]).ok().contains("took 1 steps"));
    cli.run(&["curator", "--reflect"]).fails(2, "--all-namespaces");
    cli.run(&["curator", "--reflect", "--all-namespaces"]).fails(6, "needs an LLM");
    cli.run(&["curator", "--rollback-last", "1", "-n", "n1"]).fails(2, "cannot be used with");
}

fn a_merge_loses_no_wording_or_title_and_stays_undone(site: Site) {
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    let (plain, reworded) =
        ("Run the migrations before you deploy.", "Before you deploy, run the migrations.");
    ana.store_with("Server alpha", &format!("{reworded} Please."), json!({ "confidence": 0.1 }));
    let sure = ana.store("Server beta", plain);
    let merge = || curate(&acme.admin, json!({ "only": ["merge"] }));
    for (reply, outcome) in [(llm::says("Pardon?"), &["merge failed"][..]), (llm::says("Yes"), &[])] {
        llm.then([reply]);
        assert_eq!(outcomes(&merge()), outcome);
        site.sql("DELETE FROM curator_steps");
    }
    let pass = merge()["pass_id"].take();
    let content = format!("{plain}\nAlso titled: Server alpha\n{reworded}\nPlease.");
    assert_has(&ana.memory(&sure), json!({ "content": content, "confidence": 1.0 }));
    roll_back(&acme.admin, json!({ "id": pass }));
    ana.store("Server", plain);
    assert_eq!((merge()["done"].take(), ana.search("migrations").len()), (json!(1), 2));
}

#[test]
fn an_embedder_lets_fewer_shared_words_do() {
    let (embedder, site) = (FakeEmbedder::start(), Site::on_sqlite());
    // Texts that differ in only one or two words state a choice between those, and are never merged.
    for (title, ending) in [("One", "drawer shelf crate"), ("Other", "reward flehs react")] {
        let content = format!("stamps labels tape string glue boxes pens clips foil {ending}");
        site.run(&["store", "-T", title, "-c", &content]).ok();
    }
    assert_eq!(site.json(&["curator", "--dry-run"])["done"], 0);
    assert_eq!(embedder.serving(&site).json(&["curator"])["done"], 1);
}

fn it_is_bound_by_policies_and_hooks(site: Site) {
    install(
        &site,
        &[answering(
            "pre_compaction",
            "namespace = 'hooked'",
            json!({ "action": "deny", "reason": "Not here" }),
        )],
    );
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    for namespace in ["hooked", "approved"] {
        ["One", "Other"].iter().for_each(|title| {
            drop(ana.store_with(title, ROUNDING, json!({ "namespace": namespace, "tags": ["own"] })))
        });
    }
    ana.store_with("Untagged", ROUNDING, in_namespace("frozen"));
    govern(&acme.admin, "approved", json!({ "delete": "approve" }));
    govern(&acme.admin, "frozen", json!({ "write": "approve" }));
    let before = contents(&site);
    let report = curate(&acme.admin, json!({}));
    assert_eq!(outcomes(&report), ["merge refused", "merge refused", "tag refused"]);
    assert!(report.to_string().contains("Not here") && report.to_string().contains("requires approval"));
    assert_eq!((contents(&site), llm.heard(), site.count("pending")), (before, String::new(), 0));
}

fn a_failing_llm_holds_up_nothing_else(site: Site) {
    let Stage { llm, acme, ana, daemon: _daemon, .. } = Stage::on(&site);
    (0..5).for_each(|number| drop(ana.store_with("Untagged", ROUNDING, in_namespace(&format!("n{number}")))));
    (0..5).for_each(|number| {
        drop(aged(
            &acme.admin,
            40,
            json!({ "title": "Stale", "content": "Fax", "namespace": format!("n{number}") }),
        ))
    });
    llm.then(vec![Reply::Status(500); 3]);
    let report = curate(&acme.admin, json!({}));
    assert_eq!(outcomes(&report), [&["priority done"; 5][..], &["tag failed"; 3]].concat());
    assert!(report["more"] == true && report["llm_error"].is_string());
    assert_eq!(outcomes(&curate(&acme.admin, json!({}))), ["tag done"; 2]);
    site.sql("UPDATE curator_steps SET stamp = stamp - 90000000000");
    assert_eq!(outcomes(&curate(&acme.admin, json!({}))), ["tag done"; 3]);
}

fn replicas_take_each_step_once(site: Site) {
    let Stage { llm, acme, ana, daemon, .. } = Stage::on(&site);
    let other = Tenant::create(&daemon, "other").admin;
    let ids = [&ana, &other].map(|api| api.store("Untagged", ROUNDING));
    let curating = llm.serving(&site).set("OPERATOR_TOKEN", OPERATOR_TOKEN);
    let (_replicas, _alone) = std::thread::scope(|scope| {
        let replicas = [(); 2].map(|()| scope.spawn(|| curating.serve_with(&["--curator"])));
        (
            Process(curating.command(&["curator", "--daemon"]).spawn().unwrap()),
            replicas.map(|it| it.join().unwrap()),
        )
    });
    eventually("both are tagged", || {
        ana.memory(&ids[0])["version"] == 2 && other.memory(&ids[1])["version"] == 2
    });
    assert_eq!(llm.asked().len(), 2);

    // A process that starts later sees that the hour has had its pass.
    let late = ana.store("Late", &"other words ".repeat(9));
    let restarted = curating.serve_with(&["--curator"]);
    let runs = r#"job_runs_total{job_name="curator",outcome="ok"}"#;
    eventually("it has looked", || restarted.key(OPERATOR_TOKEN).metric(runs) >= Some(1.0));
    assert_eq!(ana.memory(&late)["version"], 1);
    acme.assert_trail_verifies();
}

fn one_site_curates_for_all(site: Site) {
    let llm = FakeLlm::start();
    let mut mesh = Mesh::plan(site, 2, "");
    mesh.preamble =
        format!("[llm]\nbase_url = '{}/v1'\n[curator]\nenabled = true\ninterval_secs = 1", llm.server.url);
    let mesh = mesh.started();
    eventually("each has claimed it, or heard of the claim", || {
        mesh.all().all(|place| mesh.site(place).count("homes") == 1)
    });
    mesh.heal();
    let is_tagged = |id: &String| {
        mesh.all().all(|place| mesh[place].get(&format!("/memories/{id}")).body["version"] == 2)
    };
    let ids =
        [0, 1].map(|place| mesh[place].store_with("Untagged", ROUNDING, in_namespace(&format!("n{place}"))));
    eventually("both are tagged everywhere", || ids.iter().all(is_tagged));
    assert_eq!(llm.asked().len(), 2);
    let home =
        mesh.all().find(|place| mesh.site(*place).count("curator_steps WHERE status = 'done'") == 2).unwrap();
    assert_eq!(roll_back(&mesh[1 - home], json!({ "last": 2 }))["undone"], 2);

    curate(&mesh[1 - home], json!({ "take_over": true, "max_ops": 0 }));
    mesh.heal();
    let id = mesh[home].store_with("Untagged", ROUNDING, in_namespace("later"));
    eventually("it is tagged everywhere", || is_tagged(&id));
    assert_eq!(mesh.site(home).count("curator_steps WHERE status = 'done'"), 0);
    mesh.assert_trails_verify();
}

fn planted_duplicates_are_found_among_many(site: Site) {
    let (daemon, mut random) = (site.serve_unsigned(), StdRng::seed_from_u64(9));
    let mut word = || {
        (0..2)
            .map(|_| ["ka", "lo", "mi", "nu", "pe", "ra", "so", "ti", "vu", "zo"][random.random_range(0..10)])
            .collect::<String>()
            + "x"
    };
    let originals = Vec::from_iter((0..600).map(|_| Vec::from_iter((0..20).map(|_| word()))));
    let copies = originals[..40].iter().map(|words| words[1..].iter().rev().cloned().collect());
    let row = |(number, words): (usize, Vec<String>)| json!({ "title": format!("Note {number}"), "content": words.join(" ") });
    daemon.store_all(originals.iter().cloned().chain(copies).enumerate().map(row));
    assert_has(&curate(&daemon, json!({})), json!({ "memories_scanned": 640, "done": 40, "more": false }));
    let archived = column(&daemon.get("/archive?limit=100").ok()["archived"], "title");
    assert_eq!(sorted(archived), sorted((600..640).map(|number| format!("Note {number}")).collect()));
}
