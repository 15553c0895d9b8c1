use serde_json::{Value, json};

use super::contents;
use crate::support::{Site, assert_has, column, sorted, text};

on_both_databases!(
    two_exports_of_one_name_are_two_conversations,
    two_folders_files_of_one_name_are_two_memories,
    a_mined_answer_is_found_by_its_question,
    an_import_accounts_for_every_file_of_a_vault,
    a_sync_changes_only_what_it_must_in_peoples_files,
    a_sync_after_an_import_stores_nothing_twice,
    a_sync_keeps_the_comments_of_what_it_changes,
);

const NOTE: &str = "---\n# reviewed each spring\ntitle: Backups\ncreated: 2024-05-01 # or so\nauthors:\n  - Sam\ntags: ops, 'x'\n---\nBackups run nightly.\n";
const PERSON: &str = "---\nrole: Owner of billing\nteam: Payments\ntags: [people]\n---\n";

fn copilot_export(question: &str, answer: &str) -> String {
    let request = json!({ "timestamp": 1_772_442_000_000_u64, "message": { "text": question }, "response": [{ "value": answer }] });
    json!({ "requesterUsername": "dev", "responderUsername": "GitHub Copilot", "requests": [request] })
        .to_string()
}

fn two_exports_of_one_name_are_two_conversations(site: Site) {
    let files =
        ["a", "b"].map(|name| site.write(&format!("chats/{name}/chat.json"), copilot_export(name, "Noted.")));
    for (file, stored) in files.iter().zip([2, 2]).chain([(&files[0], 0)]) {
        assert_has(&site.json(&["mine", file]), json!({ "stored": stored, "updated": 0 }));
    }
    assert_has(
        &site.json(&["mine", site.path("chats").to_str().unwrap()]),
        json!({ "conversations": 2, "known": 4 }),
    );
}

fn two_folders_files_of_one_name_are_two_memories(site: Site) {
    let import = |folder: &str, text: &str| {
        site.write(&format!("{folder}/MEMORY.md"), text);
        site.json(&["import", site.path(folder).to_str().unwrap()])
    };
    assert_eq!(
        [&import("api/memory", "Use cargo")["stored"], &import("web/memory", "Use npm")["stored"]],
        [1, 1]
    );
    assert_eq!(import("web/memory", "Use pnpm")["updated"], 1);
    assert_eq!(import("copy/memory", "Use cargo")["known"], 1);
    assert_eq!(sorted(contents(&site.json(&["list"]))), ["Use cargo", "Use pnpm"]);
}

fn a_mined_answer_is_found_by_its_question(site: Site) {
    let mut export: Value = copilot_export("Which day do we deploy?", "Tuesday, at noon.").parse().unwrap();
    export["customTitle"] = "Chat".into();
    site.run(&["mine", &site.write("chat.json", export.to_string())]).ok();
    assert!(contents(&site.json(&["recall", "deploy day"])).contains(&"Tuesday, at noon.".to_owned()));
}

fn an_import_accounts_for_every_file_of_a_vault(site: Site) {
    let files = [
        ("Note.md", NOTE),
        ("People/Sam.md", PERSON),
        ("index.md", "Start here"),
        ("Untitled.md", ""),
        ("Templates/Meeting.md", "---\ncreated: {{date}}\n---\nAgenda\n"),
    ];
    files.iter().for_each(|(path, text)| drop(site.write(&format!("vault/{path}"), text)));
    let run = site.run(&["--json", "import", site.path("vault").to_str().unwrap()]);
    assert_has(&run.stdout.parse().unwrap(), json!({ "stored": 3, "empty": 1, "refused": 1 }));
    run.fails(2, "Templates/Meeting.md");
    assert_eq!(column(&site.json(&["recall", "who owns billing?"])["memories"], "title"), ["Sam"]);
}

fn a_sync_changes_only_what_it_must_in_peoples_files(site: Site) {
    let originals = [
        ("Note.md", NOTE.to_owned()),
        ("Sam.md", PERSON.replace('\n', "\r\n")),
        ("Bare.md", "# Bare\n\nText\n".into()),
    ];
    originals.iter().for_each(|(path, text)| drop(site.write(&format!("vault/{path}"), text)));
    let sync =
        |more: &[&str]| site.json(&[&["wiki", "sync", site.path("vault").to_str().unwrap()], more].concat());
    let read = |path: &str| std::fs::read_to_string(site.path(&format!("vault/{path}"))).unwrap();
    let as_written = |path: &str| {
        let is_ours = |line: &&str| line.starts_with("id: ") || line.starts_with("revision: ");
        String::from_iter(read(path).split_inclusive('\n').filter(|line| !is_ours(line)))
    };

    let preview = sync(&["--dry-run"]);
    assert_has(&preview, json!({ "created": 3, "files_written": 3, "dry_run": true }));
    assert!(
        site.count("memories") == 0
            && site.path("vault").read_dir().unwrap().count() == 3
            && read("Note.md") == NOTE
    );
    assert_has(&sync(&[]), json!({ "created": 3, "files_written": 3 }));
    assert_eq!([as_written("Note.md"), as_written("Sam.md")], [NOTE, &originals[1].1]);
    assert_eq!(as_written("Bare.md"), "---\n---\n# Bare\n\nText\n");
    assert_has(&sync(&[]), json!({ "updated": 0, "files_written": 0 }));

    let id = text(&site.json(&["search", "nightly"])["results"][0]["id"]);
    site.run(&["update", &id, "-T", "Backup plan", "-p", "8"]).ok();
    site.write("vault/Sam.md", read("Sam.md").replace("Payments", "Refunds"));
    site.run(&["store", "From the CLI"]).ok();
    let before = read("Note.md");
    assert_has(&sync(&["--dry-run"]), json!({ "updated": 1, "files_written": 3 }));
    assert!(read("Note.md") == before && site.json(&["search", "refunds"])["count"] == 0);
    assert_has(&sync(&[]), json!({ "updated": 1, "files_written": 3, "conflicts": [] }));
    assert_eq!(
        as_written("Note.md"),
        NOTE.replace("Backups\n", "Backup plan\n").replace("'x'\n", "'x'\npriority: 8\n")
    );
    assert_eq!(as_written("Sam.md"), originals[1].1.replace("Payments", "Refunds"));
    assert_eq!(site.json(&["search", "refunds"])["count"], 1);
    assert!(!read("observations/from-the-cli.md").contains("host:"));
    assert_has(&sync(&[]), json!({ "updated": 0, "files_written": 0 }));
}

fn a_sync_after_an_import_stores_nothing_twice(site: Site) {
    let files = [("Note.md", NOTE), ("People/Sam.md", PERSON), ("Ports.md", "We use 7001")];
    files.iter().for_each(|(path, text)| drop(site.write(&format!("vault/{path}"), text)));
    let vault = site.path("vault");
    site.run(&["import", vault.to_str().unwrap()]).ok();
    site.write("vault/Ports.md", "We use 7002");
    let sync = || site.json(&["wiki", "sync", vault.to_str().unwrap()]);
    assert_has(&sync(), json!({ "created": 0, "files_written": 3, "conflicts": [] }));
    assert_has(&sync(), json!({ "created": 0, "updated": 0, "files_written": 0 }));
    assert!(site.count("memories") == 3 && site.json(&["search", "7002"])["count"] == 1);
    let note = std::fs::read_to_string(vault.join("Note.md")).unwrap();
    let is_ours = |line: &&str| line.starts_with("id: ") || line.starts_with("revision: ");
    assert_eq!(String::from_iter(note.split_inclusive('\n').filter(|line| !is_ours(line))), NOTE);
}

fn a_sync_keeps_the_comments_of_what_it_changes(site: Site) {
    let keys =
        "title: 'Cert #1' # the first\nexpires_at: 2020-01-01\ntags:\n  # by topic\n  - a # why\n  - b\n";
    let file = site.write("vault/Cert.md", format!("---\n{keys}---\nAn old one\n"));
    let sync = || site.json(&["wiki", "sync", site.path("vault").to_str().unwrap()]);
    sync();
    let id = text(&site.json(&["list"])["memories"][0]["id"]);
    site.run(&["update", &id, "-T", "Cert", "--tags", "a,c"]).ok();
    sync();
    let written = std::fs::read_to_string(file).unwrap();
    assert!(written.contains(&keys.replace("'Cert #1'", "Cert").replace("- b", "- c")), "{written}");
    assert_has(&sync(), json!({ "updated": 0, "files_written": 0 }));
}

#[test]
fn a_fresh_clone_keeps_the_rules_that_were_committed() {
    let (author, newcomer) = (Site::on_sqlite(), Site::on_sqlite());
    author
        .run(&["notes", "add", "Cents", "--type", "convention", "-c", "Store cents", "--impact", "No floats"])
        .ok();
    author.run(&["rules", "--target", "agents-md"]).ok();
    let committed = std::fs::read_to_string(author.path("project/AGENTS.md")).unwrap();
    assert!(committed.contains("Impact: No floats"), "{committed}");
    let file = newcomer.write("project/AGENTS.md", &committed);
    newcomer.run(&["rules", "--target", "agents-md"]).fails(5, "nothing was written");
    assert_eq!(std::fs::read_to_string(file).unwrap(), committed);
}
