//! Every flag in every command's help has an effect or is refused. The commands are read from the help, so a
//! new one is covered as soon as it exists.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use regex::Regex;

use crate::support::{Run, Site};

/// These listen, stay, take long or start another program, so no made-up value is given to their own flags.
const NOT_PROBED: [&str; 8] = ["serve", "dashboard", "wrap", "run", "watch", "sync-daemon", "bench", "try"];

/// For these, made-up values would be refused before any other flag is read.
const GOOD_LINES: [&str; 12] = [
    "install claude-code",
    r#"rules add --id R1 --kind bash --matcher {"command_substring":"x"} --reason no"#,
    r#"rules check --kind bash --payload {"command":"ls"}"#,
    "forget --namespace shop",
    "sync other.db",
    "restore --from backups",
    "import pages",
    "mine --source claude-code",
    "spool --flush",
    "reindex --dedup",
    "identity register-recovery-key --output recovery.key",
    "wiki sync pages",
];

struct Flag {
    name: String,
    /// The values to try. A switch has one, which is `None`.
    values: Vec<Option<String>>,
}

struct Help {
    words: Vec<String>,
    /// The words, with a value for each required argument.
    line: Vec<String>,
    own: Vec<Flag>,
    shared: Vec<String>,
}

impl Help {
    fn of_every_command(site: &Site, words: &[String]) -> Vec<Self> {
        let asking: &[&str] = if words.is_empty() { &["help", "--all"] } else { &["-h"] };
        let arguments = Vec::from_iter(words.iter().map(String::as_str).chain(asking.iter().copied()));
        let text = site.env("COLUMNS", "2000").run(&arguments).ok();
        let section = |heading: &str| {
            let rest = text.split_once(&format!("\n{heading}:\n")).map_or("", |(_, rest)| rest);
            rest.split("\n\n").next().unwrap().to_owned()
        };
        let inner = Regex::new(r"(?m)^  ([a-z][\w-]*)").unwrap();
        let commands = if words.is_empty() { text.clone() } else { section("Commands") };
        let names = Vec::from_iter(inner.captures_iter(&commands).map(|it| it[1].to_owned()));
        let mut all: Vec<Self> = (names.par_iter().filter(|name| *name != "help"))
            .flat_map(|name| Self::of_every_command(site, &[words, std::slice::from_ref(name)].concat()))
            .collect();
        let usage = text.lines().find_map(|line| line.strip_prefix("Usage: ")).unwrap();
        if !usage.ends_with("<COMMAND>") {
            let own = flags_in(&section("Options"));
            let line = required_by(usage, &own, &section("Arguments"));
            let shared =
                Vec::from_iter(flags_in(&section("Store and identity")).into_iter().map(|it| it.name));
            let good = GOOD_LINES.iter().find(|good| good.starts_with(&format!("{} ", words.join(" "))));
            let line =
                good.map_or([words, &line].concat(), |good| good.split(' ').map(String::from).collect());
            all.push(Self { words: words.to_vec(), line, own, shared });
        }
        all
    }

    fn name(&self) -> String {
        self.words.join(" ")
    }
}

fn flags_in(section: &str) -> Vec<Flag> {
    let start = Regex::new(r"(?m)^ {2,6}(?:-\w, )?(--[\w-]+)( <)?").unwrap();
    let found = Vec::from_iter(start.captures_iter(section));
    let ends = found.iter().skip(1).map(|it| it.get_match().start()).chain([section.len()]);
    let flag = |(found, end): (&regex::Captures<'_>, usize)| {
        let choices = choices_in(&section[found.get_match().end()..end]);
        let values = match found.get(2) {
            None => vec![None],
            Some(_) if choices.is_empty() => vec![Some("7".to_owned())],
            Some(_) => choices.into_iter().map(Some).collect(),
        };
        Flag { name: found[1].to_owned(), values }
    };
    found.iter().zip(ends).map(flag).filter(|flag| flag.name != "--help").collect()
}

fn choices_in(text: &str) -> Vec<String> {
    let listed = Regex::new(r"\[possible\s+values:([^\]]*)\]").unwrap().captures(text);
    listed.map_or(Vec::new(), |it| it[1].split(',').map(|word| word.trim().to_owned()).collect())
}

fn required_by(usage: &str, own: &[Flag], positionals: &str) -> Vec<String> {
    let required = Regex::new(r"(?:(--[\w-]+) )?<[^>]+>").unwrap();
    let value = |flag: Option<&str>| match own.iter().find(|it| Some(&*it.name) == flag) {
        Some(flag) => flag.values[0].clone().filter(|value| value != "7"),
        None => choices_in(positionals).into_iter().next(),
    };
    let mut line = Vec::new();
    for found in required.captures_iter(usage) {
        let flag = found.get(1).map(|it| it.as_str());
        line.extend(flag.map(str::to_owned).into_iter().chain([value(flag).unwrap_or("5".to_owned())]));
    }
    // `store` takes its text in either of two ways, so its usage requires neither.
    line.extend(usage.contains(" store ").then(|| "5".to_owned()).filter(|_| line.is_empty()));
    line
}

/// A daemon that notes what it is asked, and refuses it.
struct Recorder {
    url: String,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Recorder {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let recorder =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), heard: Arc::default() };
        let heard = Arc::downgrade(&recorder.heard);
        std::thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                let Some(heard) = heard.upgrade() else { return };
                let mut reader = BufReader::new(&connection);
                let lines = (&mut reader).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
                let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
                reader.read_exact(&mut body).unwrap();
                heard.lock().unwrap().push(format!("{:?} {}", head.first(), String::from_utf8_lossy(&body)));
                let refusal = r#"{"code":"FORBIDDEN","error":"only recording"}"#;
                let head =
                    format!("HTTP/1.1 403 X\r\ncontent-length: {}\r\nconnection: close", refusal.len());
                write!(connection, "{head}\r\ncontent-type: application/json\r\n\r\n{refusal}").unwrap();
            }
        });
        recorder
    }
}

/// With a time limit, for a command that would stay if it ignored a flag.
fn run(site: &Site, line: &[String], more: &[&str]) -> Run {
    let head = ["20", env!("CARGO_BIN_EXE_ai-memory")].into_iter();
    let arguments = Vec::from_iter(head.chain(line.iter().map(String::as_str)).chain(more.iter().copied()));
    let input = match line[0].as_str() {
        "mcp" => r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"memory_list"}}"#,
        "hook" => r#"{"hook_event_name":"SessionStart","session_id":"s"}"#,
        "shell" => "list",
        _ => "",
    };
    Run::of(&mut site.program(Path::new("timeout"), &arguments), format!("{input}\n").trim_start().as_bytes())
}

/// A site with the files that commands are given to read.
fn with_files() -> Site {
    let site = Site::on_sqlite();
    site.write("project/5", r#"{"content":"A row"}"#);
    site.write("project/pages/Page.md", "A page");
    crate::notes::converse(&site, "chat", &["We decided to keep prices in cents.", "Thanks."]);
    site
}

/// The command's own flags that change neither what it says nor what it asks of a daemon.
fn without_a_visible_effect(help: &Help) -> Vec<&Flag> {
    let recorder = Recorder::start();
    let outcome = |more: &[&str]| {
        let site = with_files().set("URL", &recorder.url);
        let (run, home) =
            (run(&site, &help.line, more), site.path("").file_name().unwrap().display().to_string());
        let asked = std::mem::take(&mut *recorder.heard.lock().unwrap()).join("\n");
        format!("{} {} {} {asked}", run.code, run.stdout, run.stderr).replace(&home, "")
    };
    let flags = help.own.iter().filter(|flag| !help.line.contains(&flag.name));
    if NOT_PROBED.contains(&&*help.words[0]) {
        return flags.filter(|flag| flag.name != "--json").collect();
    }
    let plain = outcome(&[]);
    let is_repeatable = outcome(&[]) == plain;
    let changes_it = |flag: &Flag| {
        let with = |value: &Option<String>| {
            outcome(&Vec::from_iter([&*flag.name].into_iter().chain(value.as_deref())))
        };
        is_repeatable && flag.values.iter().any(|value| with(value) != plain)
    };
    flags.filter(|flag| !changes_it(flag)).collect()
}

/// A flag that acts only on a real answer or a real file cannot be probed, so a test must pass it to its command.
#[test]
#[ignore = "slow: .ci/full runs it"]
fn each_flag_of_a_command_changes_the_outcome_or_has_its_own_test() {
    let commands = Help::of_every_command(&Site::on_sqlite(), &[]);
    assert!(commands.len() > 200 && commands.iter().map(|it| it.own.len()).sum::<usize>() > 1000);
    let files = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests")).into_iter();
    let is_a_test = |path: &Path| path.extension().is_some_and(|it| it == "rs" || it == "py");
    let tests = Vec::from_iter(
        files
            .flatten()
            .filter(|it| is_a_test(it.path()))
            .map(|it| std::fs::read_to_string(it.path()).unwrap()),
    );
    let untested: Vec<String> = (commands.par_iter())
        .flat_map_iter(|help| {
            let is_tested = |flag: &Flag| {
                let passed = Regex::new(&format!(r#"[" ]{}[" =]"#, flag.name)).unwrap();
                let command = help.words.last().unwrap().trim_start_matches("write-");
                tests.iter().any(|test| passed.is_match(test) && test.contains(command))
            };
            let unseen = without_a_visible_effect(help).into_iter().filter(move |flag| !is_tested(flag));
            unseen.map(|flag| format!("{} {}", help.name(), flag.name))
        })
        .collect();
    assert_eq!(untested, [""; 0]);
}

#[test]
#[ignore = "slow: .ci/full runs it"]
fn no_command_ignores_a_bad_store_or_identity() {
    let commands = Help::of_every_command(&Site::on_sqlite(), &[]);
    let ignored_by = |help: &Help| {
        let (site, recorder) = (with_files(), Recorder::start());
        site.run(&["store", "A first memory", "--kind", "decision"]).ok();
        let preparation: &[&str] = match &*help.name() {
            "sync" => &["store", "Elsewhere", "--db", "other.db"],
            "restore" => &["backup"],
            "link-commits" => {
                super::repositories::repository(&site, "project", None);
                &["--version"]
            }
            "identity enroll-lineage" | "identity register-recovery-key" => {
                &["identity", "generate", "--bind"]
            }
            _ => &["--version"],
        };
        site.run(preparation).ok();
        let (folder, file) = (site.folder().display().to_string(), site.write("plain", "x"));
        let bad_value = |flag: &str| match flag {
            "--db" => Some(&*folder),
            "--ca-cert" | "--config" => Some(&*file),
            "--store-url" | "--agent-id" | "--tenant" => Some("no such thing"),
            "--url" => Some(&*recorder.url),
            // `--tier` takes only good values, and a folder without keys is no fault. Both have own tests.
            "--tier" | "--key-dir" => None,
            _ => panic!("{flag} needs a bad value here"),
        };
        let plain = (!NOT_PROBED.contains(&&*help.words[0])).then(|| run(&site, &help.line, &[]));
        let is_ignored = |flag: &&String| {
            // Once `init` has named the project, it needs no store.
            if help.name() == "init" {
                drop(std::fs::remove_file(site.path("project/.ai-memory.toml")));
                drop(std::fs::remove_dir_all(site.path("project/.git")));
                super::repositories::repository(&site, "project", None);
            }
            let Some(value) = bad_value(flag) else { return false };
            // What follows a program's name is that program's.
            let line =
                [&help.words[..], &[(*flag).clone(), value.to_owned()], &help.line[help.words.len()..]];
            let Run { code, stdout, stderr } = run(&site, &line.concat(), &[]);
            let is_heard = !std::mem::take(&mut *recorder.heard.lock().unwrap()).is_empty();
            let is_shown = [value.to_owned(), value.replace(' ', "+")].iter().any(|value| {
                (stdout.contains(value) || stderr.contains(value))
                    && plain.as_ref().is_none_or(|plain| !plain.stdout.contains(value))
            });
            let is_refused = (code != 124 || stderr.contains("agent_id"))
                && (stdout.contains(r#""isError":true"#)
                    || (!stderr.is_empty() && plain.as_ref().is_none_or(|plain| plain.stderr != stderr)));
            !(is_heard || is_shown || is_refused)
        };
        Vec::from_iter(help.shared.iter().filter(is_ignored).map(|flag| format!("{} {flag}", help.name())))
    };
    assert!(commands.iter().all(|help| help.shared.len() >= 7));
    // These choose among spools or logins, or are for a daemon, of which the probed site has none.
    let unseen = [
        "hook --ca-cert",
        "spool --url",
        "spool --agent-id",
        "spool --tenant",
        "projects use --agent-id",
        "projects use --tenant",
        "identity export-pub --url",
    ];
    assert_eq!(commands.par_iter().flat_map_iter(ignored_by).collect::<Vec<_>>(), unseen);
}

#[test]
#[ignore = "slow: .ci/full runs it"]
fn every_command_refuses_an_unknown_flag() {
    let site = Site::on_sqlite();
    let takes_it =
        |help: &&Help| !run(&site, &help.words, &["--no-such-flag"]).stderr.contains("--no-such-flag");
    let commands = Help::of_every_command(&site, &[]);
    // `run` hands the flags that it does not know to its agent.
    assert_eq!(commands.par_iter().filter(takes_it).map(Help::name).collect::<Vec<_>>(), ["run"]);
    assert!(site.files().is_empty());
}
