//! The command line.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(commands_work_alike_on_a_store_and_on_a_daemon);

fn commands_work_alike_on_a_store_and_on_a_daemon(site: Site) {
    let daemon = site.serve_unsigned();
    // `--tier` chooses the models, which a daemon has chosen for itself. It is not `-t`.
    for (site, models) in [(site.clone(), &["--tier", "keyword"][..]), (site.set("URL", &daemon.url), &[])] {
        let flags = [
            "-n",
            "shop",
            "-t",
            "short",
            "-p",
            "8",
            "--tags",
            "a, b",
            "--kind",
            "plan",
            "--source-span",
            r#"{"start":0,"end":2}"#,
        ];
        let id = text(
            &site.json(&[&["store", "-T", "Tea & 100%", "-c", "- a list?"], &flags[..], models].concat())["id"],
        );
        let expected = json!({ "content": "- a list?", "tier": "short", "priority": 8, "tags": ["a", "b"], "memory_kind": "plan", "source": "cli" });
        assert_has(&site.json(&["get", &id[..8]])["memory"], expected);
        assert_eq!(
            site.json(&[
                "store",
                "-n",
                "shop",
                "-T",
                "Tea & 100%",
                "-c",
                "green",
                "-t",
                "mid",
                "--on-conflict",
                "merge"
            ])["action"],
            "merged"
        );
        assert_eq!(
            titles(&site.json(&["recall", "green", "tea", "-T", "keyword", "--kind", "observation"])),
            ["Tea & 100%"]
        );
        assert_eq!(site.json(&["search", "tea & 100%", "--since", "2020-01-01T00:00:00+02:00"])["count"], 1);
        assert!(site.run(&["list", "--format", "toon"]).ok().starts_with("count:1\nmemories[id|"));
        assert_eq!(site.json(&["promote", &id])["tier"], "long");
        assert_eq!(site.json(&["history", &id, "--limit", "2"])["count"], 2);

        site.run(&["store", "-T", "t", "-c", "c", "-p", "11"]).fails(2, "priority");
        site.run(&["get", "ffffffff-0"]).fails(3, "not found");
        site.run(&["get", ".."]).fails(2, "id");
        site.run(&["update", &id, "-c", "x", "--expected-version", "1"]).fails(5, "has changed");
        site.run(&["forget", "-p", "tea"]).fails(2, "--confirm-global");
        let refusal: Value =
            serde_json::from_str(&site.run(&["--json", "archive", "restore", &id]).fails(3, "")).unwrap();
        assert_eq!(refusal["code"], "NOT_FOUND");

        assert_eq!(site.json(&["forget", "-n", "shop"])["deleted"], 1);
        assert!(site.run(&["archive", "list"]).ok().contains("archived just now (forget)"));
        assert_eq!(site.run(&["archive", "purge", "--all"]).ok(), "erased 1 archived memories\n");
        site.run(&[
            "agents",
            "register",
            "--agent-id",
            "a/b",
            "--agent-type",
            "human",
            "--capabilities",
            "x,y",
        ])
        .ok();
        site.run(&[
            "agents",
            "bind-key",
            "--agent-id",
            "a/b",
            "--pubkey",
            &agent::Agent::new("a/b").public_key(),
        ])
        .ok();
        assert_eq!(site.json(&["agents", "revoke-key", "--agent-id", "a/b"])["revoked"], 1);
        assert!(site.run(&["agents"]).ok().contains("x, y"));
    }
    let url = daemon.url.clone();
    daemon.stop();
    site.run(&["--url", &url, "list"]).fails(6, "cannot reach the daemon");
}

#[test]
fn output_for_people_has_ages_and_colour_only_where_wanted() {
    let site = Site::on_sqlite();
    let id = text(
        &site.json(&["store", "-T", "Kettle", "-c", "Descale it\nmonthly", "--tags", "home", "-t", "mid"])["id"],
    );
    site.sql("UPDATE memories SET updated_at = updated_at - 7300000000");
    assert_eq!(
        site.run(&["list"]).ok(),
        format!("{} Kettle  mid · project · 2h ago · tags home\n    Descale it monthly\n", &id[..8])
    );
    assert!(site.run(&["get", &id]).ok().contains("expires_at       in 6d"));
    assert!(
        Run::of(site.command(&["list"]).env("CLICOLOR_FORCE", "1"), b"").ok().contains("\u{1b}[1mKettle")
    );
    assert_eq!(site.run(&["recall", "absent"]).ok(), "No memories found.\n");
}

#[test]
fn the_namespace_comes_from_the_config_the_git_remote_or_the_folder() {
    let site = Site::on_sqlite();
    let namespace = || site.json(&["store", "-T", "t", "-c", "c"])["namespace"].take();
    assert_eq!(namespace(), "project");
    for (remote, name) in [
        ("git@example.com:acme/seed-bank.git", "seed-bank"),
        ("https://example.com/acme/My Shop/", "My-Shop"),
        ("host:tram.git", "tram"),
    ] {
        let clone = site.in_folder(&format!("clone-of-{name}"));
        for arguments in [&["init", "-q"][..], &["config", "remote.origin.url", remote]] {
            Run::of(&mut clone.program(Path::new("git"), arguments), b"").ok();
        }
        assert_eq!(clone.json(&["store", "-T", "t", "-c", "c"])["namespace"], name);
    }
    site.configure("[storage]\ndefault_namespace = \"chosen\"");
    assert_eq!(namespace(), "chosen");
}

#[test]
fn content_and_rows_come_from_files_as_people_save_them() {
    let site = Site::on_sqlite();
    let utf16 = |text: &str| {
        [0xFF, 0xFE].into_iter().chain(text.encode_utf16().flat_map(u16::to_le_bytes)).collect::<Vec<u8>>()
    };
    for stdin in ["\u{feff}café\r\n".as_bytes(), &utf16("café\r\n")] {
        site.run_with_input(&["store", "-T", "Piped", "-c", "-"], stdin).ok();
        assert_eq!(site.json(&["search", "cafe"])["results"][0]["content"], "café\r\n");
    }
    site.run_with_input(&["store", "-T", "Latin-1", "-c", "-"], b"caf\xE9").fails(2, "not UTF-8");

    let (a, b) = (r#"{"title":"A","content":"x"}"#, r#"{"title":"B","content":"x"}"#);
    for file in [
        format!("[{a},{b}]").into_bytes(),
        format!("\u{feff}{a}\r\n\r\n{b}\r\n").into_bytes(),
        utf16(&format!("{{\"memories\":[{a},{b}]}}")),
    ] {
        let fresh = site.empty_like();
        assert_eq!(fresh.json(&["bulk", &fresh.write("rows.json", file)])["created"], 2);
    }
    site.run_with_input(&["bulk", "-"], format!("{a}\n{{\"title\":\"C\"}}"))
        .fails(2, "row 2: content: is required");
    site.run_with_input(&["bulk", "-"], format!("{a}\n{{oops")).fails(2, "line 2");
    site.run_with_input(&["bulk", "-"], "\r\n").fails(2, "holds no rows");

    let row = |number| format!("{{\"title\":{number},\"content\":\"x\",\"priority\":3.0}}\n");
    let run = site.run_with_input(&["bulk", "-"], (0..1200).map(row).collect::<String>() + a + "{}");
    assert!(
        run.stdout.contains("stored 1200 memories, 0 of them by merging; 1 were there"),
        "{}",
        run.stdout
    );
    run.fails(2, "row 1202: content: is required");
}

#[test]
fn the_shell_runs_commands_and_outlives_mistakes() {
    let site = Site::on_sqlite();
    let script = "store -T 'Two words' -c \"It's here\"\n\nnonsense\nget missing\nrecall what's here\nstats\nquit\nstore -T Never -c x\n";
    let run = site.run_with_input(&["shell"], script);
    assert!(run.stderr.contains("nonsense") && run.stderr.contains("not found"), "{}", run.stderr);
    assert!(run.ok().contains("Two words  long"));
    assert_eq!(site.count("memories"), 1);
}

#[test]
fn completions_and_the_manual_cover_the_commands() {
    let site = Site::on_sqlite();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(site.run(&["completions", shell]).ok().contains("budget-tokens"), "{shell}");
    }
    let manual = site.run(&["man"]).ok();
    assert!(
        manual.contains(".TH ai-memory 1")
            && manual.contains(".SH \"ai-memory archive restore\"")
            && manual.contains("budget\\-tokens")
    );
    assert_eq!(site.files(), Vec::<std::path::PathBuf>::new(), "neither needs a store");
}

#[test]
fn identities_are_kept_private_and_never_replaced_by_accident() {
    let site = Site::on_sqlite();
    let key = site.json(&["identity", "generate", "--agent-id", "acme/ana"])["public_key_b64"].take();
    site.run(&["identity", "generate", "--agent-id", "acme/ana"]).fails(5, "--force");
    site.run(&["identity", "generate", "--agent-id", "../escape"]).fails(2, "agent_id");
    assert_eq!(site.run(&["identity", "export-pub", "--agent-id", "acme/ana"]).ok().trim(), key);
    let private = site.path("config/ai-memory/keys/acme/ana.priv");
    assert_eq!(
        private.metadata().map(|file| (file.len(), file.permissions().mode() & 0o777)).unwrap(),
        (32, 0o600)
    );

    let seed = std::fs::read(&private).unwrap();
    let pkcs8 = [&hex::decode("302e020100300506032b657004220420").unwrap()[..], &seed].concat();
    let pem = format!(
        "-----BEGIN {0} KEY-----\r\n{1}\r\n-----END {0} KEY-----\r\n",
        "PRIVATE",
        base64::Engine::encode(&base64::engine::general_purpose::STANDARD, pkcs8)
    );
    for file in [seed.clone(), format!("{}\n", hex::encode(&seed)).into_bytes(), pem.into_bytes()] {
        let import =
            ["identity", "import", "--agent-id", "copy", "--force", "--priv", &site.write("key", file)];
        assert_eq!(site.json(&import)["public_key_b64"], key);
    }
    assert_eq!(column(&site.json(&["identity", "list"])["keys"], "agent_id"), ["acme/ana", "copy"]);

    let sign = ["store", "--agent-id", "acme/ana", "--sign", "-T", "t", "-c", "c"];
    site.run(&sign).fails(0, "not bound");
    std::fs::set_permissions(&private, PermissionsExt::from_mode(0o644)).unwrap();
    site.run(&sign).fails(1, "chmod 600");
}
