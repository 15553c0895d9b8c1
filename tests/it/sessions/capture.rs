//! What a hook writes down, what it leaves out, and that it never gets in the agent's way.

use serde_json::json;

use super::payloads::Session;
use super::*;
use crate::support::proxy::{Line, Proxy};

on_both_databases!(events_of_an_outage_arrive_once);

fn spool_file(site: &Site, name: &str) -> std::path::PathBuf {
    std::path::Path::new(&text(&site.json(&["spool"])["folder"])).join(name)
}

fn events_of_an_outage_arrive_once(site: Site) {
    let (daemon, proxy) = (site.serve_tenants(), Proxy::new());
    proxy.lead_to(daemon.url.rsplit_once(':').unwrap().1.parse().unwrap());
    let acme = shop(&daemon);
    let ana = member(&proxy.url.replace("https", "http"), &acme.issue("ana", "writer"));
    ana.configure("[capture]\nstart_timeout_ms = 300\nretry_secs = 120\n");
    let session = Session::new(&ana, "claude-code");
    for (line, cause) in [(Line::Silent, "did not answer in time"), (Line::Cut, "cannot reach")] {
        proxy.set(line);
        let start = ana.run_with_input(&["hook"], session.event("SessionStart", json!({})).to_string());
        assert!(start.code == 0 && start.stdout.is_empty(), "{}", start.stderr);
        assert!(start.stderr.contains(cause) || start.stderr.contains("did not answer"), "{}", start.stderr);
    }
    let prompts = Vec::from_iter((0..4).map(|turn| format!("Again, with {KEY}, turn {}", turn / 2)));
    prompts.iter().for_each(|prompt| drop(session.prompt(prompt)));
    std::thread::scope(|scope| {
        let session = &session;
        (0..12).for_each(|number| {
            drop(scope.spawn(move || {
                session.tool("Bash", json!({ "command": "ls" }), json!(format!("file {number}")))
            }))
        });
    });
    session.end();
    eventually("the spool says what is wrong", || {
        let standing = ana.json(&["spool"]);
        standing["waiting"] == 19
            && standing["last_error"].as_str().is_some_and(|error| error.contains("cannot reach"))
    });
    ana.run(&["spool", "--flush"]).fails(6, "cannot reach");
    assert_eq!(ana.places_holding(&KEY[13..]), [""; 0]);
    let spooled = ["sending.jsonl", "waiting.jsonl"]
        .map(|name| std::fs::read(spool_file(&ana, name)).unwrap_or_default())
        .concat();

    proxy.set(Line::Open);
    let status = || acme.writer("ana").get("/sessions/status?project=shop").ok();
    eventually("they arrive by themselves", || status()["open_handoffs"] == 1);
    flush(&ana);
    // As if the answers had been lost, and a write cut off.
    std::fs::write(spool_file(&ana, "waiting.jsonl"), [&spooled[..], b"\n{\"origin\":{\"pro"].concat())
        .unwrap();
    let stored = session.stored();
    assert_eq!(
        stored[..4],
        Vec::from_iter(prompts.iter().map(|prompt| prompt.replace(KEY, "[REDACTED:api_key]")))
    );
    assert_has(
        &status(),
        json!({ "observations": 19, "ended_sessions": 1, "open_sessions": 0, "open_handoffs": 1, "pages": 1 }),
    );
    assert_eq!(ana.json(&["handoffs"])["count"], 1);
    assert!(ana.json(&["spool"])["last_error"].is_null());
}

#[test]
fn what_the_store_refuses_is_kept_and_holds_nothing_up() {
    let site = laptop(Site::on_sqlite());
    let base = std::fs::read_to_string(site.path("config/ai-memory/config.toml")).unwrap();
    site.configure(format!(
        "{base}[[permissions.rules]]\nop = 'memory_store'\nnamespace_pattern = 'vault/**'\ndecision = 'deny'\n"
    ));
    let vault = site.set("DEFAULT_NAMESPACE", "vault");
    let (refused, welcome) = (Session::new(&vault, "codex"), Session::new(&site, "codex"));
    refused.prompt("In the vault");
    welcome.prompt("Outside");
    let standing = site.json(&["spool", "--flush"]);
    assert_has(&standing, json!({ "waiting": 0, "refused": 1 }));
    assert_says(&text(&standing["last_error"]), &["forbids"]);
    assert_eq!(site.json(&["status"])["observations"], 1);
    site.configure(base);
    eventually("it is taken", || site.json(&["spool", "--flush"])["refused"] == 0);
    assert_eq!(refused.stored(), ["In the vault"]);
}

#[test]
fn nothing_fails_the_agent() {
    let site = laptop(Site::on_sqlite());
    let prompt =
        Session::new(&site, "codex").event("UserPromptSubmit", json!({ "prompt": "Hello" })).to_string();
    let inputs: [&[u8]; 7] = [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xFF\xFE\x00",
        br#"{"hook_event_name":7}"#,
        br#"{"hook_event_name":"PostToolUse","session_id":"s","tool_input":3}"#,
    ];
    let mut runs = Vec::from_iter(inputs.map(|input| site.run_with_input(&["hook", "codex"], input)));
    runs.extend(
        [&["hook", "nobody"][..], &["hook", "--flag-of-a-later-release"], &["--db", "/dev/null/x", "hook"]]
            .map(|words| site.run_with_input(words, &prompt)),
    );
    let broken = Site::on_sqlite();
    broken.write("data", "no folder can be made here");
    runs.push(broken.run_with_input(&["hook"], &prompt));
    broken.configure("[capture");
    runs.push(broken.run_with_input(&["hook"], &prompt));
    runs.iter().for_each(|run| assert_eq!((run.code, run.stdout.as_str()), (0, ""), "{}", run.stderr));
    site.run(&["store", "hook", "--nonsense"]).fails(2, "unexpected");
}

#[test]
fn payloads_are_read_however_they_are_encoded() {
    let site = laptop(Site::on_sqlite());
    let session = Session::new(&site, "claude-code");
    let payload = |prompt| format!("{:#}", session.event("UserPromptSubmit", json!({ "prompt": prompt })));
    let utf16 =
        [0xFEFF].into_iter().chain(payload("wide é").encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [
        format!("\u{feff}{}", payload("bom").replace('\n', "\r\n")).into_bytes(),
        utf16,
        payload("half X").replace(" X", r" \ud83d").into_bytes(),
        payload("nul\0 bell\u{7}").into_bytes(),
    ] {
        site.run_with_input(&["hook"], bytes).ok();
    }
    assert_eq!(session.stored(), ["bom", "wide é", "half \u{fffd}", "nul bell"]);
}

#[test]
fn secrets_are_redacted_before_texts_are_cut() {
    let site = laptop(Site::on_sqlite());
    let session = Session::new(&site, "claude-code");
    session.prompt(&format!("{} {KEY}", "x".repeat(16 * 1024 - 24)));
    session.prompt(
        "Use postgres://ana:hunter2hunter2@db <private>my diagnosis</private>and PASSWORD=swordfish9",
    );
    let output = format!("{} {KEY} {}\n{KEY}\nthe last line", "y".repeat(975), "z ".repeat(400_000));
    session.tool(
        "Bash",
        json!({ "command": format!("curl -H 'x-api-key: {KEY}'") }),
        json!({ "stdout": output }),
    );
    session.tool(
        "mcp__db__connect",
        json!({ "options": { "password": "swordfish9", "note": format!("a\n{KEY}") } }),
        json!([{ "type": "text", "text": KEY }]),
    );
    session.send(
        "PostToolUseFailure",
        json!({ "tool_name": "Write", "tool_input": { "file_path": KEY, "content": KEY }, "error": KEY }),
    );
    session.tool("TodoWrite", json!({ "todos": [{ "content": KEY }] }), json!({}));
    session.send(
        "Notification",
        json!({ "message": format!("\u{1b}[1m{KEY}\u{1b}[K <PRIVATE>diagnosis</Private>") }),
    );
    session.tool(
        "Bash",
        json!({ "command": "mysql -h db -pswordfish9; curl -u ana:swordfish9; x --password 'swordfish9'" }),
        json!("MAPS_KEY=swordfish9"),
    );
    session.end();
    let stored = session.stored();
    assert!(stored[0].len() <= 16 * 1024 && stored[2].len() <= 2000 && stored[2].ends_with("the last line"));
    assert_eq!(stored[1], "Use postgres://ana:[REDACTED:password]@db and PASSWORD=[REDACTED:password]");
    assert_eq!(
        ["sk-ant", "Zq8", "hunter2", "swordfish9", "diagnosis"]
            .map(|secret| site.places_holding(secret))
            .concat(),
        [""; 0]
    );
}

#[test]
fn exclusions_keep_whole_events_out() {
    let site = laptop(Site::on_sqlite());
    site.write("project/.git/HEAD", "");
    site.write("project/.ai-memory.toml", "\u{feff}[capture]\r\nexclude_paths = ['payroll/', '*.csv', 'docs/hr/**', '~/notes']\r\nexclude_tools = ['mcp__mail__*']\r\n");
    #[cfg(unix)]
    std::os::unix::fs::symlink(site.write("project/payroll/may.txt", ""), site.path("project/link.txt"))
        .unwrap();
    let session = Session::new(&site, "claude-code");
    let commands = [
        "cat .env",
        "cat .env*",
        "cat deploy/prod.env",
        "ai-memory query it",
        "cat <web/.env.local",
        "head src/../payroll/may.txt",
        "wc 'out/all.csv'",
        "cat link.txt",
        "ls docs/hr",
        "cat ~/notes/a",
        "cat ~/.ssh/config",
    ];
    commands.iter().for_each(|command| session.tool("Bash", json!({ "command": command }), json!("ocelot")));
    session.tool("Read", json!({ "file_path": site.path("project/payroll/ocelot.txt") }), json!("x"));
    session.tool(
        "Bash",
        json!({ "command": "grep -r KEY ." }),
        json!({ "stdout": "./a.rs:KEY\n./.env:KEY=ocelot" }),
    );
    session.tool(
        "apply_patch",
        json!({ "command": "*** Begin Patch\n*** Add File: payroll/ocelot\n+1" }),
        json!(""),
    );
    ["mcp__mail__read", "mcp__ai-memory__memory_query", "ai-memory_memory_get"]
        .iter()
        .for_each(|name| session.tool(name, json!({}), json!("ocelot")));
    session.tool(
        "Read",
        json!({ "file_path": "src/main.rs" }),
        json!({ "content": "ocelot is in the file" }),
    );
    session.prompt("<task-notification>ocelot</task-notification>");
    session.stop("The reply has an ocelot");
    session.prompt("<ai-memory-history>\nocelot\n</ai-memory-history>\nkept");
    session.prompt("<hook_context>&lt;ai-memory-history&gt;ocelot</hook_context>\n\nkept too");
    session.tool(
        "Bash",
        json!({ "command": "cat .env.example docs/api.md | jq .key; node -p process.env" }),
        json!("kept as well"),
    );
    assert_eq!(session.stored(), ["kept", "kept too", "kept as well"]);
    assert_eq!(site.places_holding("ocelot"), [""; 0]);

    let talkative = site.set("CAPTURE_ASSISTANT", "1");
    let session = Session::new(&talkative, "gemini-cli");
    session.stop("The reply");
    site.write(".ai-memory.toml", "[capture]\nenabled = false\n");
    site.write("project/.ai-memory.toml", "project = 'project'\n[capture]\nenabled = true\n");
    session.prompt("Off, whatever a clone says");
    assert_eq!(session.stored(), ["The reply"]);
    // A misspelt exclusion must not let everything in.
    site.write("project/.ai-memory.toml", "[capture]\nexclude_path = ['*']\n");
    assert_says(
        &site
            .run_with_input(
                &["hook"],
                session.event("UserPromptSubmit", json!({ "prompt": "ocelot" })).to_string(),
            )
            .stderr,
        &["exclude_path"],
    );
    site.run(&["store", "-T", "Other commands", "-c", "go on"]).ok();
    assert_eq!(site.places_holding("ocelot"), [""; 0]);
}

#[test]
fn a_private_session_reaches_no_other_member() {
    let daemon = Site::on_sqlite().serve_tenants();
    let acme = shop(&daemon);
    let (ana, bo) = (member(&daemon.url, &acme.issue("ana", "writer")), acme.writer("bo"));
    let ana = ana.set("CAPTURE_SHARE", "1");
    let discreet = ana.set("CAPTURE_PRIVATE", "1");
    let (private, shared) = (Session::new(&discreet, "codex"), Session::new(&ana, "codex"));
    shared.prompt("In the open");
    Session { site: &discreet, agent: "codex", id: shared.id.clone() }.prompt("An ocelot, in passing");
    private.prompt("An ocelot");
    [&shared, &private].iter().for_each(|session| session.end());
    flush(&ana);
    assert_eq!(discreet.json(&["handoffs", "begin", "An ocelot"])["shared"], false);
    assert_eq!(
        (paths_for(&bo, "ocelot", json!({})).len(), &ana.json(&["query", "ocelot"])["count"]),
        (0, &json!(1))
    );
    assert_eq!(begin(&bo, "b", json!({}))["handoff"]["title"], "The task: In the open");
}

#[test]
fn events_go_only_with_the_key_that_they_were_captured_under() {
    let daemon = Site::on_sqlite().serve_tenants();
    let site = laptop(Site::on_sqlite()).set("URL", &daemon.url);
    let [ana, zed] = ["acme", "other"].map(|tenant| {
        site.set("API_KEY", &text(&Tenant::create(&daemon, tenant).issue("ana", "writer")["key"]))
    });
    let session = Session::new(&ana, "codex");
    session.tool("Bash", json!({ "command": "ls" }), json!("ocelot"));
    flush(&zed);
    assert_eq!(
        (&zed.json(&["status"])["observations"], session.stored()),
        (&json!(0), vec!["ocelot".to_owned()])
    );
}
