//! Skills, as folders and as files that travel.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::support::mcp::{Mcp, StdioMcp};

on_both_databases!(
    a_folder_comes_back_with_its_digest_from_a_daemon_too,
    versions_stay_readable_and_belong_to_their_owner,
    a_reflection_is_promoted_and_composed,
);

const BINARY: [u8; 4] = [0, 159, 146, 150];

fn manifest(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: Round an invoice\n{more}---\n\n# Steps\n\nRound once.\n")
}

fn register(api: &Api, text: &str, more: Value) -> Answer {
    api.post("/skill/register", with(json!({ "inline_skill": text }), more))
}

fn lay_out(site: &Site, folder: &str) -> String {
    site.write(
        &format!("{folder}/SKILL.md"),
        manifest("round-prices", "namespace: shop\nlicense: MIT\nallowed-tools: Bash Read\n"),
    );
    site.write(&format!("{folder}/resources/logo.bin"), BINARY);
    site.write(&format!("{folder}/.git/config"), "litter");
    let script = site.write(&format!("{folder}/scripts/round.sh"), "#!/bin/sh\r\n");
    std::fs::set_permissions(script, PermissionsExt::from_mode(0o755)).unwrap();
    site.path(folder).display().to_string()
}

fn a_folder_comes_back_with_its_digest_from_a_daemon_too(site: Site) {
    let (daemon, laptop) = (site.serve_unsigned(), Site::on_sqlite());
    let (remote, folder) = (laptop.set("URL", &daemon.url), lay_out(&laptop, "skill"));
    let first = remote.json(&["skill", "register", "--manifest", &format!("{folder}/SKILL.md")]);
    let id = text(&first["id"]);
    let skill = remote.json(&["skill", "get", "--id", &id]);
    assert_has(
        &skill,
        json!({ "namespace": "shop", "body": "# Steps\n\nRound once.", "current": true, "digest": first["digest"] }),
    );
    assert_eq!(
        (column(&skill["resources"], "resource_kind"), &skill["metadata"]["license"]),
        (vec!["asset".into(), "script".into()], &json!("MIT"))
    );
    let logged =
        remote.json(&["recall-observations", "--recall-id", &text(&skill["invocation_record"]["event_id"])]);
    assert_eq!(column(&logged["observations"], "memory_id"), [&*id]);
    assert_has(
        &remote.json(&["skill", "resource", "--id", &id, "--path", "logo.bin"]),
        json!({ "encoding": "base64", "content": "AJ+Slg==" }),
    );
    remote.run(&["skill", "resource", "--id", &id, "--path", "../SKILL.md"]).fails(3, "resource");

    assert_eq!(
        remote.json(&["skill", "export", "--id", &id, "--output", "out/copy"])["resources_exported"],
        2
    );
    assert_eq!(std::fs::read(laptop.path("project/out/copy/resources/logo.bin")).unwrap(), BINARY);
    assert_ne!(
        laptop.path("project/out/copy/scripts/round.sh").metadata().unwrap().permissions().mode() & 0o100,
        0
    );
    remote.run(&["skill", "export", "--id", &id, "--output", "out/copy"]).fails(2, "not empty");
    let saved =
        std::fs::read_to_string(laptop.path("project/out/copy/SKILL.md")).unwrap().replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{saved}").into_bytes(), utf16] {
        laptop.write("project/out/copy/SKILL.md", bytes);
        assert_eq!(laptop.json(&["skill", "register", "--manifest", "out/copy/"])["digest"], first["digest"]);
    }

    let other = site.empty_like();
    other.run_with_input(&["import"], site.run(&["export"]).ok()).ok();
    assert_eq!(other.json(&["skill", "get", "--id", &id])["digest"], first["digest"]);
    assert_eq!(other.json(&["skill", "list"])["count"], 1);
    daemon.post("/skill/register", json!({ "folder_path": folder })).blames("folder_path");
    daemon
        .post(&format!("/skill/{id}/export"), json!({ "target_folder": site.path("there") }))
        .blames("target_folder");
    assert!(!site.path("there").exists());
}

#[test]
fn folders_stay_under_their_root_and_hold_no_links() {
    let site = Site::on_sqlite();
    let (inside, outside) = (lay_out(&site, "project/skills/a"), lay_out(&site, "elsewhere"));
    let rooted = site.set("SKILLS_IMPORT_ROOT", "skills");
    let from = |site: &Site, folder: &str| site.run(&["skill", "register", "--manifest", folder]);
    symlink(&outside, site.path("project/skills/linked")).unwrap();
    for folder in [&*outside, "skills/../../elsewhere", "skills/linked"] {
        from(&rooted, folder).fails(2, "lies outside");
    }
    from(&site, "skills/linked/").fails(2, "symbolic link");
    from(&site, "skills").fails(2, "no SKILL.md");
    from(&site, "nowhere").fails(2, "nowhere");

    let mut model = StdioMcp::start(&site, &[]);
    assert!(
        model
            .try_call("skill_register", json!({ "folder_path": outside }))
            .unwrap_err()
            .contains("lies outside")
    );
    let id = model.call("skill_register", json!({ "folder_path": inside }))["id"].take();
    for target in ["~/.config/autostart", "new/../../escaped", "skills/linked/new"] {
        assert!(
            model.try_call("skill_export", json!({ "skill_id": id, "target_folder": target })).is_err(),
            "{target}"
        );
    }
    let exported = model.call("skill_export", json!({ "skill_id": id, "target_folder": "copy" }));
    assert!(exported["contents"].is_null() && site.path("project/copy/SKILL.md").exists());
    symlink(site.write("private.txt", "hush"), site.path("project/skills/a/resources/notes.txt")).unwrap();
    from(&rooted, &inside).fails(2, "notes.txt is a symbolic link");
}

#[test]
fn a_bad_skill_is_refused_with_its_fault() {
    let daemon = Site::on_sqlite().serve_unsigned();
    let laughs: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    for (skill, fault) in [
        ("# Only a body".to_owned(), "front matter between"),
        ("---\nname: a\n".to_owned(), "front matter between"),
        ("---\nname: [\n---\n".to_owned(), "not valid YAML"),
        ("---\nname: a\n---\n".to_owned(), "description"),
        (manifest("Two--Hyphens", ""), "single hyphens"),
        (manifest(&"a".repeat(65), ""), "1 to 64"),
        (manifest("a", "namespace: a b\n"), "namespace"),
        (manifest("a", "parameters_schema: {type: 7}\n"), "no JSON Schema"),
        (manifest("a", &format!("k0: &k0 x\n{laughs}")), "not valid YAML"),
        (manifest("a", "") + SECRET, "secret"),
    ] {
        let error = text(&register(&daemon, &skill, json!({})).expect(400)["error"]);
        assert!(error.contains(fault), "{fault}: {error}");
    }
    for paths in [
        &["../up"][..],
        &["/etc/x"],
        &["a\\b"],
        &["c:x"],
        &[".git/hooks/x"],
        &["skill.md"],
        &["a", "A"],
        &["a", "a/b"],
    ] {
        let resources = Value::from_iter(paths.iter().map(|path| json!({ "path": path, "content": "x" })));
        register(&daemon, &manifest("a", ""), json!({ "resources": resources })).blames("resources");
    }
    assert_eq!(daemon.get("/skill/list").ok()["count"], 0);
}

fn versions_stay_readable_and_belong_to_their_owner(site: Site) {
    let Stage { llm: _llm, acme, ana, bob, daemon: _daemon, .. } = Stage::on(&site);
    let first = text(&register(&ana, &manifest("round", ""), open_to_all()).ok()["id"]);
    let schema =
        json!({ "type": "object", "properties": { "places": { "type": "integer", "default": "007" } } });
    let second = register(&ana, &manifest("round", ""), json!({ "parameters_schema": schema })).ok();
    assert_has(&second, json!({ "version": 2, "superseded_id": first }));
    let get = |id: &str| bob.get(&format!("/skill/{id}")).ok();
    assert_eq!(get(&text(&second["id"]))["metadata"]["parameters_schema"], schema);
    register(&bob, &manifest("round", ""), json!({})).refused(409, "CONFLICT");
    ana.post("/memories", json!({ "title": "skill:round", "content": "x", "on_conflict": "merge" }))
        .expect(409);
    ana.put(
        &format!("/memories/{}", text(&second["id"])),
        json!({ "metadata": { "_carried": { "name": "forged" } } }),
    )
    .ok();

    register(&ana, &manifest("hidden", ""), json!({})).ok();
    let listed =
        |api: &Api, query: &str| column(&api.get(&format!("/skill/list?{query}")).ok()["skills"], "name");
    assert_eq!(
        (listed(&ana, ""), listed(&bob, ""), listed(&ana, "filter=HID")),
        (vec!["hidden".into(), "round".into()], vec!["round".into()], vec!["hidden".into()])
    );
    assert_eq!(bob.recall("rounding an invoice"), ["skill:round"]);
    acme.assert_trail_verifies();

    site.sql("UPDATE memories SET archived_at = 1 WHERE archived_at IS NOT NULL");
    site.configure("[storage]\narchive_max_days = 1");
    site.run(&["gc", "--tenant", "acme"]).ok();
    assert_has(&get(&first), json!({ "version": 1, "current": false }));
}

fn a_reflection_is_promoted_and_composed(site: Site) {
    let Stage { llm: _llm, acme, ana, bob, daemon: _daemon, .. } = Stage::on(&site);
    let fact = ana.store_with("Fact", "Floats drift", json!({ "namespace": "shop", "scope": "collective" }));
    let first = reflect(&ana, &[&fact], "exact money", json!({}));
    let promote = |id: &str| {
        ana.post(&format!("/skill/{id}/promote"), json!({ "name": "exact", "description": "Keep: it exact" }))
    };
    promote(&fact).blames("reflection_id");
    let promoted = promote(&first).ok();
    assert_has(
        &promoted,
        json!({ "sources_attached": 1, "derived_from_reflection_id": first, "original_reflection_depth": 1, "namespace": "shop" }),
    );
    let source = |api: &Api, skill: &Value| {
        api.get(&format!("/skill/{}/resource?path=references/source_0.md", text(&skill["skill_id"])))
    };
    assert_has(
        &source(&bob, &promoted).ok(),
        json!({ "content": "# Fact\n\nFloats drift\n", "resource_kind": "reference" }),
    );
    ana.put(&format!("/memories/{fact}"), json!({ "metadata": { "scope": "private" } })).ok();
    source(&bob, &promote(&first).ok()).expect(404);
    govern(&acme.admin, "shop", json!({ "skill_promotion_min_depth": 2 }));
    promote(&first).blames("reflection_id");

    let [used, newer] = ["used", "newer"].map(|title| reflect(&ana, &[&first], title, json!({})));
    ana.post(&format!("/memories/{first}/grant"), json!({ "agent_id": "bob", "permission": "read" })).ok();
    reflect(&bob, &[&first], "Bob's", json!({ "scope": "private" }));
    ana.recall("used");
    acme.admin.post("/gc", json!({})).ok();
    let composing =
        manifest("composing", "composes_with_reflections:\n  - namespace: shop\n    min_depth: 2\n");
    let id = text(&register(&ana, &composing, json!({})).ok()["id"]);
    let compose = |input: Value| ana.post(&format!("/skill/{id}/compose"), input).ok();
    assert_eq!(column(&compose(json!({}))["reflections"], "id"), [used, newer]);
    assert_has(
        &compose(json!({ "budget_tokens": 3 })),
        json!({ "tokens_used": 2, "memories_dropped": 1, "compositional_namespaces": ["shop"] }),
    );
}
