//! The help and the manual: their size, their links, and the pages that are generated.

use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::Site;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(file: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(file)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let files =
        walkdir::WalkDir::new(root().join("docs")).into_iter().map(|entry| entry.unwrap().into_path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn the_help_is_short_and_help_all_has_the_rest() {
    let site = Site::on_sqlite().env("COLUMNS", "80");
    let (short, all) = (site.run(&["--help"]).ok(), site.run(&["help", "--all"]).ok());
    assert!(short.lines().count() <= 60, "{short}");
    assert_eq!(short, site.run(&["help"]).ok());
    let first = short.split_once("Common commands:\n").unwrap().1;
    assert!(first.starts_with("  store "), "{short}");
    assert!(!short.contains("subscription-replay") && all.contains("\n  subscription-replay "));
    assert!(site.run(&["help", "subscription-replay"]).ok().contains("--since"));
}

#[test]
fn the_generated_pages_are_current() {
    for page in ["settings", "commands", "tools"] {
        let file = format!("docs/reference/{page}.md");
        let is_current = Site::on_sqlite().run(&["reference", page]).ok() == read(&file);
        assert!(is_current, "run `cargo run -- reference {page} > {file}`");
    }
}

#[test]
fn the_readme_is_short_and_the_contents_list_every_page() {
    assert!(read("README.md").lines().count() <= 110);
    let contents = read("docs/README.md");
    for page in pages() {
        let path = page.strip_prefix(root().join("docs")).unwrap().display().to_string();
        assert!(path == "README.md" || contents.contains(&format!("]({path})")), "{path} is not listed");
    }
}

/// The anchor that GitHub gives a heading.
fn anchor_of(heading: &str) -> String {
    let kept =
        heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let code = Regex::new(r"(?s)```.*?```|`[^`\n]*`").unwrap();
    let mut broken = Vec::new();
    for page in pages().into_iter().chain(["README.md", "CHANGELOG.md"].map(|name| root().join(name))) {
        for found in link.captures_iter(&code.replace_all(&read(&page), "")) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&found[1]) };
            let has_heading = |anchor: regex::Match| {
                read(&target).lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.strip_prefix(root()).unwrap().display(), &found[0]));
            }
        }
    }
    assert_eq!(broken, Vec::<String>::new());
}
