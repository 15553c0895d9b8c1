//! Each source's files, whole and damaged.

use std::io::Write;

use super::*;

fn turns(site: &Site, path: &str, flags: &[&str]) -> (Vec<Value>, usize) {
    let run = site.run(&[&["chats", "--turns", "--json", "--path", path], flags].concat());
    let unreadable = run
        .stderr
        .split_once("skipped ")
        .map_or(0, |(_, rest)| rest.split(' ').next().unwrap().parse().unwrap());
    (serde_json::from_str(&run.ok()).unwrap(), unreadable)
}

fn texts(chats: &[Value]) -> Vec<Vec<String>> {
    chats.iter().map(|chat| column(&chat["turns"], "text")).collect()
}

fn zip(site: &Site, name: &str, entries: &[(&str, &[u8])]) -> String {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    site.write(name, zip.finish().unwrap().into_inner())
}

#[test]
fn every_sample_gives_what_is_expected_of_it() {
    let site = Site::on_sqlite();
    let database = site.write("state.vscdb", "");
    run_sql(
        &format!("sqlite://{database}"),
        &std::fs::read_to_string(sample("windsurf/make-db.sql")).unwrap(),
    )
    .unwrap();
    let folders = std::fs::read_dir(sample("")).unwrap().map(|entry| entry.unwrap().file_name());
    let sources: Vec<String> = folders.map(|name| name.into_string().unwrap()).collect();
    assert!(sources.len() >= 8);
    for source in sources.iter().map(String::as_str) {
        let expected: Value =
            serde_json::from_slice(&std::fs::read(sample(&format!("{source}/expected.json"))).unwrap())
                .unwrap();
        let listed = |field: &str| Vec::from_iter(expected[field].as_array().unwrap().iter().map(text));
        for input in listed("inputs") {
            let path =
                if source == "windsurf" { database.clone() } else { sample(&format!("{source}/{input}")) };
            let (chats, unreadable) = turns(&site, &path, &["--source", source]);
            assert_eq!(turns(&site, &path, &[]).0, chats, "{source} is recognised");
            let roles = Vec::from_iter(chats.iter().flat_map(|chat| column(&chat["turns"], "role")));
            let [user, assistant] =
                ["user", "assistant"].map(|role| roles.iter().filter(|it| *it == role).count());
            assert_has(
                &expected,
                json!({ "conversations": chats.len(), "bad_lines": unreadable, "turns": { "user": user, "assistant": assistant } }),
            );
            let holders =
                |phrase: &String| texts(&chats).concat().iter().filter(|said| said.contains(phrase)).count();
            listed("must_contain")
                .iter()
                .for_each(|phrase| assert_eq!(holders(phrase), 1, "{source}: {phrase}"));
            listed("must_not_contain")
                .iter()
                .for_each(|phrase| assert_eq!(holders(phrase), 0, "{source}: {phrase}"));
            assert!(
                listed("titles").iter().all(|title| chats.iter().any(|chat| chat["title"] == *title)),
                "{source}"
            );
            let has_them_in_order = |said: &Vec<String>| {
                let places: Option<Vec<usize>> =
                    listed("in_order").iter().map(|phrase| said.join("\n").find(phrase)).collect();
                places.is_some_and(|places| places.is_sorted())
            };
            assert!(texts(&chats).iter().any(has_them_in_order), "{source}");
        }
    }
    assert_eq!(site.files().len(), 1, "reading leaves no file behind");
}

#[test]
fn any_text_survives_any_layout_and_a_damaged_record_costs_only_itself() {
    let (site, mut dice) = (Site::on_sqlite(), StdRng::seed_from_u64(11));
    for round in 0..72 {
        let said = Vec::from_iter((0..8).map(|_| format!("<{}>", awkward(&mut dice))));
        let record = |(id, text)| json!({ "uuid": format!("c{id}"), "chat_messages": [{ "sender": "human", "text": text }] });
        let records = said.iter().enumerate().map(record);
        let mut records =
            Vec::from_iter(records.map(|it| if round % 3 == 0 { format!("{it:#}") } else { it.to_string() }));
        let (damaged, mut expected) =
            (dice.random_range(0..8), Vec::from_iter(said.iter().map(|text| vec![text.clone()])));
        let is_lines = round % 3 == 1;
        let end = records[damaged].floor_char_boundary(dice.random_range(1..records[damaged].len()));
        records[damaged] = match round / 3 % 3 {
            0 => records[damaged].replacen(':', " ", 1),
            1 => records[damaged].replacen(':', "\":", 1),
            _ => records[damaged][..end].to_owned(),
        };
        expected.remove(damaged);
        let whole = if is_lines {
            records.join("\n")
        } else {
            format!("[{}]", records.join([",\n", ","][round / 9 % 2]))
        };
        let bytes = match round % 4 {
            0 => format!("\u{feff}{}", whole.replace('\n', "\r\n")).into_bytes(),
            1 => format!("\u{feff}{whole}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => whole.clone().into_bytes(),
        };
        let (chats, unreadable) = turns(&site, &site.write("conversations.json", bytes), &[]);
        assert_eq!((texts(&chats), unreadable), (expected, 1), "{whole}");
    }
}

#[test]
fn no_damage_crashes_a_reader() {
    let (site, mut dice) = (Site::on_sqlite(), StdRng::seed_from_u64(12));
    let files = walkdir::WalkDir::new(sample(""))
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter(|it| it.file_type().is_file());
    for file in files.filter(|it| it.metadata().unwrap().len() > 700) {
        let source = file.path().strip_prefix(sample("")).unwrap().iter().next().unwrap().to_str().unwrap();
        for _ in 0..3 {
            let mut bytes = std::fs::read(file.path()).unwrap();
            let at = dice.random_range(0..bytes.len() - 40);
            bytes.splice(at..at + dice.random_range(0..40), awkward(&mut dice).bytes());
            let path = site.write(file.file_name().to_str().unwrap(), bytes);
            let run = site.run(&["chats", "--turns", "--source", source, "--path", &path]);
            assert!(matches!(run.code, 0 | 2) && !run.stderr.contains("panicked"), "{path}: {}", run.stderr);
        }
    }
}

#[test]
fn forks_old_files_and_half_emoji_are_read_as_they_were_meant() {
    let site = Site::on_sqlite();
    let claude = |session: &str, id: u8, said: &str| json!({ "type": "user", "sessionId": session, "uuid": id.to_string(), "parentUuid": (id - 1).to_string(), "message": { "content": said } });
    site.write(
        "claude/a-fork.jsonl",
        lines([claude("a-fork", 1, "shared"), claude("a-fork", 2, "cut HALF")]).replace("HALF", r"\ud83d"),
    );
    site.write("claude/parent.jsonl", lines([claude("parent", 1, "shared")]));
    assert_eq!(
        texts(&turns(&site, site.path("claude").to_str().unwrap(), &[]).0),
        [["shared"], ["cut \u{fffd}"]]
    );

    let message = |said: &str| json!({ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": said }] });
    let rollout = |meta: Value, said: &[&str]| {
        let exchange = |said: &&str| {
            [
                json!({ "type": "turn_context", "payload": { "turn_id": said } }),
                json!({ "type": "response_item", "payload": message(said) }),
            ]
        };
        lines(
            [json!({ "type": "session_meta", "payload": meta })]
                .into_iter()
                .chain(said.iter().flat_map(exchange)),
        )
    };
    site.write(
        "codex/1.jsonl",
        rollout(json!({ "id": "fork", "forked_from_id": "parent" }), &["shared", "own"]),
    );
    site.write("codex/2.jsonl", rollout(json!({ "id": "parent" }), &["shared"]));
    site.write("codex/3.jsonl", rollout(json!({ "id": "orphan", "forked_from_id": "lost" }), &["shared"]));
    site.write(
        "codex/4.jsonl",
        lines([
            json!({ "id": "old", "timestamp": "2025-06-01T00:00:00Z" }),
            json!({ "record_type": "state" }),
            message("bare"),
        ]),
    );
    site.write(
        "codex/5.jsonl",
        rollout(json!({ "id": "child", "source": { "subagent": "review" } }), &["delegated"]),
    );
    assert_eq!(
        texts(&turns(&site, site.path("codex").to_str().unwrap(), &[]).0),
        [["own"], ["shared"], ["shared"], ["bare"]]
    );

    let image = json!({ "type": "message", "role": "user", "content": [{ "type": "input_image" }] });
    let undo = json!({ "type": "event_msg", "payload": { "type": "thread_rolled_back", "num_turns": 1.0 } });
    let undone = site.write("undone.jsonl", lines([message("kept"), image, undo]));
    assert_eq!(texts(&turns(&site, &undone, &[]).0), [["kept"]]);

    let node = |parent: &str, time: u8| json!({ "parent": parent, "message": { "author": { "role": "user" }, "create_time": time, "content": { "content_type": "text", "parts": [time.to_string()] } } });
    let cyclic = json!([{ "id": "c", "current_node": "lost", "mapping": { "a": node("b", 1), "b": node("a", 2), "old": node("b", 3), "new": node("b", 4) } }]).to_string();
    let wrapped = zip(
        &site,
        "export.zip",
        &[
            ("__MACOSX/x/._conversations.json", b"junk"),
            ("x/files/channels.json", b"[]"),
            ("x\\conversations.json", cyclic.as_bytes()),
        ],
    );
    let (chats, unreadable) = turns(&site, &wrapped, &[]);
    assert_eq!((texts(&chats).concat().join(""), unreadable), ("124".to_owned(), 0));
}

#[test]
fn bombs_climbing_paths_and_wrong_files_are_refused_by_name() {
    let site = Site::on_sqlite();
    let refuses =
        |path: &str, flags: &[&str], why: &str| site.run(&[&["mine", path], flags].concat()).fails(2, why);
    refuses(&zip(&site, "bomb.zip", &[("conversations.json", &vec![b' '; 24 << 20])]), &[], "zip bomb");
    for name in ["../conversations.json", "/etc/conversations.json", "a\\..\\..\\b.json"] {
        refuses(&zip(&site, "climb.zip", &[(name, b"[]")]), &[], "leads out of its folder");
    }
    let whole = std::fs::read(sample("slack/export.zip")).unwrap();
    refuses(&site.write("half.zip", &whole[..whole.len() / 2]), &[], "damaged or incomplete");
    refuses(&sample("chatgpt/export.zip"), &["-f", "claude"], "it is of chatgpt, and not of claude-ai");
    refuses(&sample("slack/export/tram-ops"), &["-f", "slack"], "no channels.json");
    refuses(&site.write("photo.png", b"\x89PNG\r\n"), &[], "no chat history or export");
    refuses(
        &site.write("notes.txt", "milk, eggs"),
        &["-f", "codex"],
        "nothing in it is a conversation of codex",
    );
    refuses("nowhere", &[], "No such file");
    assert_eq!(site.count("memories"), 0);
}

#[test]
fn histories_are_found_where_they_live() {
    let site = Site::on_sqlite();
    let homes = [
        ("claude-code/projects", ".claude/projects"),
        ("codex/home", ".codex"),
        ("cursor/projects", ".cursor/projects"),
        ("copilot/User", "config/Code/User"),
    ];
    for (from, to) in homes {
        for file in
            walkdir::WalkDir::new(sample(from)).into_iter().flatten().filter(|it| it.file_type().is_file())
        {
            let below = file.path().strip_prefix(sample(from)).unwrap().display();
            site.write(&format!("{to}/{below}"), std::fs::read(file.path()).unwrap());
        }
    }
    site.write(".codeium/windsurf/cascade/1.pb", "sealed");
    let run = site.run(&["chats", "--json"]);
    assert_says(&run.stderr, &["Windsurf has 1 encrypted chats"]);
    let mut sources = sorted(column(&serde_json::from_str(&run.ok()).unwrap(), "source"));
    assert_eq!(sources.len(), 9);
    sources.dedup();
    assert_eq!(sources, ["claude-code", "codex", "copilot", "cursor"]);
    assert_has(&site.json(&["extract"]), json!({ "conversations": 0, "passed_over": 9 }));
    assert_says(
        &site.run(&["doctor"]).ok(),
        &["claude-code, codex, cursor, copilot", "no client has our server", "`extract` uses rules"],
    );
}

#[test]
fn what_a_user_says_outside_a_prompt_is_read_too() {
    let site = Site::on_sqlite();
    let call = |id: &str, name: &str| json!([{ "type": "tool_use", "id": id, "name": name, "input": {} }]);
    let result = |id: &str, is_error: bool, text: &str| json!([{ "type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": text }]);
    let rejection =
        "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n";
    let messages = [
        ("user", json!("<command-name>/clear</command-name>\n<command-args></command-args>")),
        (
            "user",
            json!(
                "<command-message>plan</command-message>\n<command-name>/plan</command-name>\n<command-args>Add a cache</command-args>"
            ),
        ),
        ("assistant", call("t1", "AskUserQuestion")),
        (
            "user",
            result(
                "t1",
                false,
                r#"User has answered your questions: "Which cache?"="Valkey", "For how long?"="A day". You can now continue."#,
            ),
        ),
        ("assistant", call("t2", "Bash")),
        ("user", result("t2", true, &format!("{rejection}Use pnpm"))),
        ("assistant", call("t3", "WebFetch")),
        ("user", result("t3", false, &format!("{rejection}A page's imitation"))),
    ];
    let line = |(role, content)| json!({ "type": role, "sessionId": "s", "message": { "content": content } });
    let (chats, _) = turns(&site, &site.write("s.jsonl", lines(messages.map(line))), &[]);
    assert_eq!(
        texts(&chats),
        [["/plan Add a cache", "Which cache? → Valkey\nFor how long? → A day", "Use pnpm"]]
    );
}
