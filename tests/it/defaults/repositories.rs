use std::process::Command;

use serde_json::{Value, json};

use super::contents;
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::{Run, Site, column, sorted, text};

on_both_databases!(
    the_cli_the_hooks_and_the_tools_agree_on_the_project,
    a_read_covers_what_its_project_inherits,
    a_repository_keeps_its_project_whatever_becomes_of_its_remote,
    teammates_clones_agree_and_namesakes_stay_apart,
    a_claim_on_a_guessed_address_redirects_nobody,
    a_shallow_clone_follows_a_teammates_claim,
    a_deleted_claim_is_made_again,
);

#[track_caller]
fn git(site: &Site, folder: &str, arguments: &str) {
    std::fs::create_dir_all(site.path(folder)).unwrap();
    let mut command = Command::new("git");
    command.current_dir(site.path(folder)).env("HOME", site.path("")).env("GIT_CONFIG_NOSYSTEM", "1");
    Run::of(
        command.args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments.split(' ')),
        b"",
    )
    .ok();
}

/// The site, at work in a new repository with two commits.
pub(super) fn repository(site: &Site, folder: &str, origin: Option<&str>) -> Site {
    git(site, folder, "init -q");
    (1..=2).for_each(|number| git(site, folder, &format!("commit -q --allow-empty -m {folder}-{number}")));
    origin.into_iter().for_each(|url| git(site, folder, &format!("remote add origin {url}")));
    site.in_folder(folder)
}

#[track_caller]
fn project_of(site: &Site) -> String {
    text(&site.json(&["store", "A fact"])["namespace"])
}

fn briefing(site: &Site) -> String {
    site.configure("[capture]\nstart_timeout_ms = 60000\n");
    let session = rand::random::<u32>().to_string();
    let start = json!({ "hook_event_name": "SessionStart", "session_id": session, "cwd": site.folder() });
    site.run_with_input(&["hook", "claude-code"], start.to_string()).ok()
}

fn the_cli_the_hooks_and_the_tools_agree_on_the_project(site: Site) {
    let acme = repository(&site, "one/api", Some("git@example.com:acme/api.git"));
    let globex = repository(&site, "two/api", Some("https://example.com/globex/api"));
    for (checkout, command, project) in [(&acme, "make acme", "api"), (&globex, "just globex", "globex-api")]
    {
        let stored = StdioMcp::start(checkout, &[])
            .call("store", json!({ "title": "Build command", "content": command }));
        assert_eq!((text(&stored["namespace"]), &stored["expires_at"]), (project.to_owned(), &Value::Null));
    }
    for (checkout, own, other) in [(&acme, "make acme", "just globex"), (&globex, "just globex", "make acme")]
    {
        let told = briefing(checkout);
        assert!(told.contains(own) && !told.contains(other), "{told}");
        assert_eq!(contents(&checkout.json(&["recall", "build command"])), [own]);
        let mut agent = StdioMcp::start(checkout, &[]);
        for (tool, input) in [
            ("recall", json!({ "context": "build" })),
            ("search", json!({ "query": "build" })),
            ("list", json!({})),
            ("session_start", json!({})),
            ("query", json!({ "query": "build" })),
            ("note_recall", json!({ "query": "build" })),
        ] {
            let said = agent.call(tool, input).to_string();
            assert!(said.contains(own) && !said.contains(other), "{tool}: {said}");
        }
        assert_eq!(agent.call("recall", json!({ "context": "build", "all_projects": true }))["count"], 2);
    }
    assert_eq!(site.json(&["recall", "build"])["count"], 2, "outside a repository, reads cover everything");
    assert_eq!(site.json(&["query", "build"])["count"], 2);
    assert!(acme.run(&["recall", "globex"]).stderr.contains("--all-projects"));
    let nothing = StdioMcp::start(&acme, &[]).try_call("recall", json!({ "context": "globex" })).unwrap();
    assert!(nothing.contains("all_projects covers them"), "{nothing}");
    StdioMcp::start(&acme, &[]).call("forget", json!({ "pattern": "build" }));
    assert_eq!(contents(&site.json(&["recall", "build"])), ["just globex"]);
}

fn a_read_covers_what_its_project_inherits(site: Site) {
    let checkout = repository(&site, "billing", Some("https://example.com/acme/billing"));
    site.write("billing/.ai-memory.toml", "project = 'shop/billing'\n");
    let covered = ["chatgpt-export", "global", "shop", "shop/billing", "shop/billing/tax"];
    for namespace in covered.iter().chain(&["shop/web", "shop/billing-old", "other"]) {
        site.run(&["store", "-n", namespace, &format!("A quince of {namespace}")]).ok();
    }
    for read in [&["recall", "quince"][..], &["search", "quince"], &["list"]] {
        assert_eq!(sorted(column(&checkout.json(read)["memories"], "namespace")), covered, "{read:?}");
    }
    assert_eq!(contents(&checkout.json(&["recall", "quince", "-n", "other"])), ["A quince of other"]);
    let told = briefing(&checkout);
    assert!(told.contains("of global") && told.contains("of shop (") && !told.contains("of other"), "{told}");
    assert_eq!(project_of(&checkout), "shop/billing");
    assert_eq!(project_of(&site.in_folder("")), "global", "the home folder is no project");
}

fn a_repository_keeps_its_project_whatever_becomes_of_its_remote(site: Site) {
    git(&site, "draft", "init -q");
    let checkout = site.in_folder("draft");
    assert_eq!(project_of(&site.in_folder("draft/src/deep")), "draft");
    for change in [
        "commit -q --allow-empty -m first",
        "worktree add -q ../elsewhere",
        "commit -q --amend --allow-empty -m reworded",
        "remote add origin https://example.com/acme/shop.git",
        "remote set-url origin git@example.com:Acme/Shop.git",
        "remote set-url origin https://example.com/acme/store",
        "remote rename origin upstream",
    ] {
        git(&site, "draft", change);
        assert_eq!(project_of(&checkout), "draft", "after `git {change}`");
        assert!(briefing(&checkout).contains("A fact"));
    }
    assert_eq!(project_of(&site.in_folder("elsewhere")), "draft", "in a worktree");

    git(&site, "another/draft", "init -q");
    let namesake = site.in_folder("another/draft");
    assert_eq!(namesake.json(&["recall", "fact"])["count"], 0);
    assert!(project_of(&namesake).starts_with("draft-"));

    let project = project_of(&namesake);
    std::fs::rename(site.path("another/draft"), site.path("another/moved")).unwrap();
    git(&site, "another/moved", "commit -q --allow-empty -m begun");
    assert_eq!(site.in_folder("another/moved").json(&["recall", "fact"])["count"], 1, "after a move");
    git(&site, "", "clone -q another/moved clone");
    assert_eq!(project_of(&site.in_folder("clone")), project, "in a clone that was made after only a read");

    let named_so = repository(&site, "global", Some("https://example.com/me/global"));
    assert_eq!(project_of(&named_so), "me-global");
}

fn teammates_clones_agree_and_namesakes_stay_apart(site: Site) {
    let daemon = site.serve_tenants();
    let acme = crate::support::Tenant::create(&daemon, "acme");
    acme.admin.post("/projects", json!({ "name": "api", "members": ["ana", "bo"] })).expect(201);
    let [ana, bo] = ["ana", "bo"].map(|name| {
        let laptop = Site::on_sqlite();
        laptop
            .run_with_input(&["login", "--url", &daemon.url], text(&acme.issue(name, "writer")["key"]))
            .ok();
        laptop
    });
    let first = repository(&ana, "api", Some("git@example.com:acme/api.git"));
    first.run(&["store", "We deploy on Tuesdays"]).ok();

    for (folder, depth, origin) in [
        ("clone", "", "https://bo:token@example.com:8443/Acme/API.git/"),
        ("shallow", "--depth 1 ", "ssh://git@example.com/acme/api"),
        ("fork", "", "https://example.com/bo/api-fork"),
    ] {
        git(&bo, "", &format!("clone -q {depth}file://{} {folder}", ana.path("api").display()));
        git(&bo, folder, &format!("remote set-url origin {origin}"));
        assert_eq!(
            contents(&bo.in_folder(folder).json(&["recall", "deploy"])),
            ["We deploy on Tuesdays"],
            "{folder}"
        );
        assert_eq!(project_of(&bo.in_folder(folder)), "api");
    }
    let other = repository(&bo, "theirs/api", Some("https://example.com/globex/api"));
    assert_eq!(other.json(&["recall", "deploy"])["count"], 0);
    assert_eq!(project_of(&other), "globex-api");
    assert_eq!(site.places_holding("example.com"), Vec::<String>::new());
}

fn a_shallow_clone_follows_a_teammates_claim(site: Site) {
    let daemon = site.serve_tenants();
    let acme = crate::support::Tenant::create(&daemon, "acme");
    acme.admin.post("/projects", json!({ "name": "draft", "members": ["ana", "bo"] })).expect(201);
    let [ana, bo] = ["ana", "bo"].map(|name| daemon.key(&text(&acme.issue(name, "writer")["key"])));
    for (remote, claimed, wished) in [("one", "API", "api"), ("two", "draft", "shop")] {
        ana.post("/repositories/claim", json!({ "remote": remote, "names": [claimed] })).ok();
        let found = bo.post("/repositories/find", json!({ "remote": remote, "names": [wished] })).ok();
        assert_eq!(found, json!({ "project": claimed, "is_claimed": true }));
    }
}

fn a_deleted_claim_is_made_again(site: Site) {
    let daemon = site.serve_unsigned();
    let claim = |commit: &str| {
        let keys = json!({ "root_commit": commit, "names": ["api", format!("api-{commit}")] });
        daemon.post("/repositories/claim", keys).ok()["project"].take()
    };
    for _ in 0..3 {
        assert_eq!(["a", "b", "a"].map(claim), ["api", "api-b", "api"]);
        for id in site.sql("SELECT id FROM memories") {
            daemon.delete(&format!("/memories/{id}")).ok();
        }
    }
}

fn a_claim_on_a_guessed_address_redirects_nobody(site: Site) {
    let daemon = site.serve_unsigned();
    let keys = |more| crate::support::with(json!({ "remote": "guessed", "names": ["api", "api-1"] }), more);
    daemon.agent("eve").post("/repositories/claim", keys(json!({ "known_as": "eves" }))).ok();
    assert_eq!(daemon.agent("eve").post("/repositories/find", keys(json!({}))).ok()["project"], "eves");
    assert_eq!(daemon.agent("ana").post("/repositories/claim", keys(json!({}))).ok()["project"], "api");
}
