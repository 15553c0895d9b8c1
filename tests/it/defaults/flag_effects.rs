//! The flags that act only on a real answer or a real file, whose effect the probes of `flags` cannot see.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::repositories::repository;
use crate::notes::converse;
use crate::support::models::{MINI_LM, with_models};
use crate::support::{Process, Site, Tenant, eventually, text};

const DECISION: &str = "We decided to send every invoice to ana@example.com at noon.";

/// What a command line without quotes prints.
#[track_caller]
fn said(site: &Site, line: &str) -> String {
    site.run(&Vec::from_iter(line.split(' '))).ok()
}

/// A site whose one conversation was held in another folder.
fn away_from_a_chat() -> Site {
    let site = Site::on_sqlite();
    converse(&site, "chat", &[DECISION, "Thanks."]);
    std::fs::create_dir(site.path("elsewhere")).unwrap();
    site.in_folder("elsewhere")
}

#[test]
fn the_readers_of_chats_heed_their_flags() {
    for (command, more) in [("mine", ""), ("extract", " --private")] {
        let site = away_from_a_chat();
        assert!(said(&site, "chats").contains("invoice") && !said(&site, "chats --here").contains("invoice"));
        said(&site, &format!("{command} --source claude-code"));
        assert_eq!(site.json(&["search", "invoice"])["count"], 0);
        said(&site, &format!("{command} --source claude-code --all-projects --no-redact{more}"));
        let found = site.json(&["search", "invoice"])["results"][0].take();
        assert!(text(&found["content"]).contains("ana@example.com"), "{found}");
        assert_eq!(found["metadata"]["scope"], "private");
    }
}

#[test]
fn watch_heeds_its_flags() {
    let site = away_from_a_chat()
        .set("LLM_BACKEND", "ollama")
        .set("LLM_MODEL", "none")
        .set("LLM_BASE_URL", "http://127.0.0.1:9");
    std::fs::rename(site.path(".claude/projects"), site.path("moved")).unwrap();
    let line =
        "watch --path ../moved --project shop --all-projects --no-llm --private --no-redact --interval 1";
    let mut command = site.command(&Vec::from_iter(line.split(' ')));
    let _watching = Process(command.stdout(std::process::Stdio::null()).spawn().unwrap());
    eventually("the note", || said(&site, "notes list --project shop").contains("ana@example.com"));
}

#[test]
fn link_commits_heeds_its_flags() {
    let site = repository(&Site::on_sqlite(), "shop", None);
    site.run(&["notes", "add", "shop-1", "--type", "decision", "-c", "shop-1", "-n", "other"]).ok();
    let shown = |flags: &str| said(&site, &format!("link-commits --dry-run --json{flags}"));
    let of_other = shown(" --project other");
    assert!(of_other.contains("shop-1") && !shown("").contains("shop-1"), "{of_other}");
    for flags in ["--max-commits 1", "--auto-threshold 1 --suggest-threshold 1"] {
        assert_ne!(shown(&format!(" --project other {flags}")), of_other, "{flags}");
    }
}

#[test]
fn what_is_written_goes_where_the_flag_says() {
    let site = Site::on_sqlite();
    let id = text(&site.json(&["store", "A fact"])["id"]);
    let skill = "---\nname: tidy\ndescription: Tidies up\n---\nRun the formatter.\n";
    let skill_id = text(&site.json(&["skill", "register", "--inline-skill", skill])["id"]);
    for line in [
        "backup --to kept".to_owned(),
        format!("export-forensic-bundle --memory-id {id} --output bundle.tar"),
        format!("skill export --skill-id {skill_id} --target-folder tidy"),
    ] {
        said(&site, &line);
        assert!(site.folder().join(line.rsplit(' ').next().unwrap()).exists(), "{line}");
    }
    let temporary = site.path("temporary");
    std::fs::create_dir(&temporary).unwrap();
    for (line, left) in [("try", 0), ("try --keep", 1)] {
        said(&site.env("TMPDIR", temporary.to_str().unwrap()), line);
        assert_eq!(temporary.read_dir().unwrap().count(), left);
    }
}

#[test]
fn what_is_printed_is_what_the_flag_says() {
    let site = Site::on_sqlite();
    said(&site, "store Quince -n other");
    let id = text(&site.json(&["store", "Medlar"])["id"]);
    for line in ["boot --format json", "session-start --format json", "openapi --json"] {
        assert!(said(&site, line).starts_with('{'), "{line}");
    }
    let inside = repository(&site, "shop", None);
    assert!(
        !said(&inside, "query quince").contains("Quince")
            && said(&inside, "query quince --global").contains("Quince")
    );

    let told =
        |line: &str| site.run_with_input(&Vec::from_iter(line.split(' ')), r#"{"session_id":"s"}"#).ok();
    site.configure("[capture]\nstart_timeout_ms = 60000\n");
    assert!(
        told("hook claude-code --event SessionStart").contains(&id)
            && !told("hook claude-code").contains(&id)
    );
    assert!(
        said(&site, "wrap echo").contains(&id) && !said(&site, "wrap --budget-tokens 1 echo").contains(&id)
    );
}

#[test]
fn a_token_may_be_given_as_a_flag() {
    let site = Site::on_sqlite();
    site.configure("[capabilities]\nenabled = true\n[capabilities.issuers.ops]\nmax_op = 'write'\n");
    said(&site, "capability keygen ops");
    let token = text(&site.json(&["capability", "mint", "ops", "--expires-in-secs", "600"])["token"]);
    for line in ["capability attenuate --op-ceiling read", "capability inspect", "capability verify"] {
        site.run(&Vec::from_iter(line.split(' '))).fails(4, "is no `cap1:` token");
        let given = site.run(&Vec::from_iter(format!("{line} --token {token}").split(' ')));
        assert!(!given.stderr.contains("is no `cap1:` token"), "{line}: {}", given.stderr);
    }
}

#[test]
fn serve_heeds_its_metrics_host_and_its_grace() {
    let flags = "--metrics-port 0 --metrics-host 127.0.0.2 --shutdown-grace-secs 600";
    let daemon = Site::on_sqlite().serve_with(&Vec::from_iter(flags.split(' ')));
    assert!(daemon.monitor().address().starts_with("127.0.0.2:"));

    // With no grace, a request that never ends holds nothing up.
    let daemon = Site::on_sqlite().serve_with(&["--metrics-port", "0", "--shutdown-grace-secs", "0"]);
    let mut unfinished = TcpStream::connect(daemon.address()).unwrap();
    write!(unfinished, "POST /api/v1/recall HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n")
        .unwrap();
    daemon.get("/memories").ok();
    daemon.signal("TERM");
    eventually("it has gone", || TcpStream::connect(daemon.monitor().address()).is_err());
    let mut answer = String::new();
    drop(unfinished.read_to_string(&mut answer));
    assert_eq!(answer, "", "the request was not waited for");
}

#[test]
fn the_dashboard_opens_no_browser_if_told_so() {
    let site = Site::on_sqlite().set("URL", "http://127.0.0.1:9").env("BROWSER", "no-such-browser");
    let tries = |arguments: &[&str]| site.run(arguments).stderr.contains("no browser could be started");
    assert!(tries(&["dashboard"]) && !tries(&["dashboard", "--no-open"]));
}

#[test]
fn a_login_by_browser_leaves_a_key_unused() {
    let site = Site::on_sqlite();
    let daemon = site.serve_tenants();
    let key = text(&Tenant::create(&daemon, "acme").issue("ana", "writer")["key"]);
    let login = |more: &[&str]| {
        Site::on_sqlite().set("API_KEY", &key).run(&[&["login", "--url", &daemon.url], more].concat()).code
    };
    assert!(login(&[]) == 0 && login(&["--oidc"]) != 0);
}

#[test]
fn bench_embed_heeds_its_flags() {
    let Some(site) = with_models(&Site::on_sqlite(), &[MINI_LM]) else { return };
    assert_eq!(site.json(&["bench", "embed", "--text", "A quince", "--runs", "3"])["runs"], 3);
}

#[test]
fn the_key_folder_is_the_one_that_is_named() {
    let site = Site::on_sqlite();
    let sign = ["store", "Signed", "--sign", "--agent-id", "ana"];
    site.run(&["identity", "generate", "--agent-id", "ana", "--bind", "--key-dir", "keys"]).ok();
    assert_ne!(site.run(&sign).code, 0);
    let id = text(&site.json(&[&sign[..], &["--key-dir", "keys"]].concat())["id"]);
    assert_eq!(site.json(&["get", &id])["signed_by"], json!("ana"));
}
