//! One memory as one file: YAML front matter, and then its text.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use ai_memory_core::model::{
    Fields, NoteType, Object, PAGE_FAMILIES, Page, PageKind, Relation, check_path, digest, fill_in,
    front_matter, members, one_line,
};
use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

/// In the metadata: the front matter that means nothing to us, such as Obsidian's.
pub const OTHER_KEYS: &str = "front_matter";
pub const TEXT: [&str; 2] = ["title", "content"];
/// What an edit of the file changes.
const EDITABLE: [&str; 11] = [
    "title",
    "content",
    "tags",
    "priority",
    "confidence",
    "tier",
    "scope",
    "metadata",
    "expires_at",
    "classification",
    "lifecycle_state",
];
/// What is there so that the folder can rebuild the memory.
const KEPT: [&str; 14] = [
    "id",
    "expiry_source",
    "revision",
    "folder_namespace",
    "memory_kind",
    "created_at",
    "source",
    "source_uri",
    "source_span",
    "confidence_source",
    "citations",
    "entity_id",
    "reflection_depth",
    "persona_version",
];
/// The blanks before and after the text, and which of its lines end in CRLF. Editors would not keep them.
const BLANKS: &str = "blanks";

/// These are left out of the file.
fn usual() -> Object {
    members(json!({
        "tags": [], "priority": 5, "confidence": 1.0, "metadata": {}, "lifecycle_state": "open", "citations": [],
        "confidence_source": "default", "reflection_depth": 0, "folder_namespace": "",
    }))
}

pub struct Document {
    /// The one that it was written from.
    pub revision: Option<String>,
    /// By the names that a memory has for them.
    pub fields: Object,
    /// With their targets as they are written.
    pub links: BTreeSet<(Relation, String)>,
}

/// `memory` is as the store gives it, and `below` is its namespace from the folder's on.
pub fn render(memory: &Value, below: &str, links: &[(Relation, &str)]) -> Result<String> {
    let (mut about, usual) = (members(memory.clone()), usual());
    let mut metadata = members(memory["metadata"].clone());
    metadata.remove("attest_level");
    // Files are shared and committed, and an agent that gave no name is called after its machine.
    metadata.retain(|key, value| {
        !key.ends_with("agent_id") || !value.as_str().is_some_and(ai_memory_store::auth::is_default_agent)
    });
    let fit = |keys: &Object| {
        !keys.is_empty() && keys.keys().all(|key| !is_ours(key) && key != BLANKS && key != "links")
    };
    let do_fit = metadata.get(OTHER_KEYS).and_then(Value::as_object).is_some_and(fit);
    let (scope, others) = (metadata.remove("scope"), do_fit.then(|| metadata.remove(OTHER_KEYS)).flatten());
    about.extend(members(json!({ "metadata": metadata, "scope": scope.unwrap_or("private".into()), "folder_namespace": below })));
    about.retain(|key, value| is_ours(key) && key != "content" && usual.get(key) != Some(value));
    let content = memory["content"].as_str().unwrap_or_default();
    let (start, end) = (content.len() - content.trim_start().len(), content.trim_end().len());
    let lines = content.trim().split_inclusive('\n').enumerate();
    let in_crlf = Vec::from_iter(lines.filter(|(_, line)| line.ends_with("\r\n")).map(|(number, _)| number));
    if start > 0 || end < content.len() || !in_crlf.is_empty() {
        about.insert(BLANKS.to_owned(), json!([content[..start], content[end..], in_crlf]));
    }
    for (relation, path) in links {
        let targets = &mut about.entry("links").or_insert(json!({}))[relation.to_string()];
        let link = format!("[[{}]]", path.trim_end_matches(".md"));
        *targets = words_in(targets).into_iter().chain([link]).collect();
    }
    about.extend(members(others.unwrap_or_default()));
    Ok(front_matter::join(&about.into(), &content.trim().replace("\r\n", "\n"))?)
}

pub fn is_ours(key: &str) -> bool {
    EDITABLE.contains(&key) || KEPT.contains(&key)
}

/// Metadata without what the store adds to a memory that it makes of a file.
pub fn written_metadata(metadata: &Value) -> Object {
    const ADDED: [&str; 10] = [
        "agent_id",
        "attest_level",
        "family",
        "imported_digest",
        "imported_origin",
        ai_memory_core::model::RESTATED_AT,
        "kind_provenance",
        "scope",
        "type",
        Page::KEY,
    ];
    members(metadata.clone()).into_iter().filter(|(key, _)| !ADDED.contains(&key.as_str())).collect()
}

/// The text of a note that has only properties, as Obsidian's notes on people and things often do.
pub fn text_of_properties(properties: &Object) -> String {
    let line = |(key, value): (&String, &Value)| {
        let text = if value.is_object() {
            value.to_string()
        } else {
            scalar(value).unwrap_or_else(|| words_in(value).join(", "))
        };
        (!text.is_empty()).then(|| format!("{key}: {text}"))
    };
    Vec::from_iter(properties.iter().filter_map(line)).join("\n")
}

/// The front matter, if there is any, and the text.
pub fn split(text: &str) -> Result<(Object, String)> {
    let (text, is_a_fence) = (text.replace("\r\n", "\n"), |line: &str| line.trim_end() == "---");
    let mut lines = text.trim_start().lines();
    Ok(match (lines.next().is_some_and(is_a_fence), lines.next().is_some_and(is_a_fence)) {
        (true, true) => (Object::new(), Vec::from_iter(lines).join("\n").trim().to_owned()),
        (true, false) => front_matter::split("file", &text)?,
        _ => (Object::new(), text.trim().to_owned()),
    })
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let (mut others, mut body) = split(text)?;
        let mut fields = Object::new();
        others.retain(|key, value| !is_ours(key) || (fields.insert(key.clone(), value.take()), false).1);
        fields.retain(|_, value| !value.is_null());
        if let Some(blanks) = others.remove(BLANKS) {
            let (before, after, in_crlf) = <(String, String, BTreeSet<usize>)>::deserialize(blanks)
                .context("its `blanks` were changed")?;
            let ended = |(number, line): (usize, &str)| {
                line.replace('\n', if in_crlf.contains(&number) { "\r\n" } else { "\n" })
            };
            body = [before, body.split_inclusive('\n').enumerate().map(ended).collect(), after].concat();
        }
        if body.is_empty() {
            body = text_of_properties(&others);
        }
        fields.insert("content".to_owned(), body.into());
        let mut links = BTreeSet::new();
        if others.get("links").is_some_and(Value::is_object) {
            for (relation, targets) in members(others.remove("links").unwrap_or_default()) {
                let relation = relation
                    .parse()
                    .ok()
                    .with_context(|| format!("`{relation}` under `links` is no relation"))?;
                links.extend(
                    words_in(&targets).iter().map(|it| (relation, it.trim_matches(['[', ']']).to_owned())),
                );
            }
        }
        for (key, value) in &mut fields {
            match key.as_str() {
                "tags" => *value = words_in(value).into(),
                "id" | "title" => {
                    *value = scalar(value)
                        .with_context(|| format!("its `{key}` is no text; put it in quotes"))?
                        .into()
                }
                "confidence" => *value = value.as_f64().context("its `confidence` is no number")?.into(),
                "metadata" => ensure!(value.is_object(), "its `metadata` is no mapping"),
                _ => {}
            }
        }
        if !others.is_empty() {
            fields.entry("metadata").or_insert(json!({}))[OTHER_KEYS] = others.into();
        }
        // Without its id it has lost all of its front matter, and does not mean to reset anything.
        if fields.contains_key("id") {
            fill_in(&mut fields, usual());
        }
        Ok(Self { revision: fields.remove("revision").as_ref().and_then(scalar), fields, links })
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.as_str()
    }

    /// Of each field that can be edited.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let of = |value: &Value| {
            digest("ai-memory/wiki-field/v1", &[value.to_string().as_bytes()]).to_hex()[..16].to_owned()
        };
        EDITABLE.iter().filter_map(|key| Some(((*key).to_owned(), of(self.fields.get(*key)?)))).collect()
    }

    /// For `import_keyed`. It becomes the page at its path, and a note if it is in a type's folder.
    pub fn as_new(&self, path: &str, key: &str) -> Value {
        let (mut row, kind) = (Value::from(self.fields.clone()), PageKind::at(path));
        let r#type = path.rsplit('/').nth(1).and_then(NoteType::in_folder);
        let mut metadata = members(row["metadata"].take());
        metadata.retain(|key, _| key != Page::KEY && key != "family");
        // Slots are small and start every session, so only `pages write` makes one.
        if check_path("path", path).is_ok() && kind != PageKind::Slot {
            metadata.extend(members(page_metadata(&Page { path: Some(path.to_owned()), ..Page::default() })));
        }
        fill_in(&mut metadata, r#type.map(|it| ("type".to_owned(), json!(it))));
        let memory_kind = json!(r#type.map_or(kind.as_memory_kind(), NoteType::as_memory_kind));
        row["title"] = title_of(&row["title"], self.text("content").unwrap_or_default(), path).into();
        // It is stored in the project itself, where its scope would mean other readers.
        if self.text("folder_namespace").is_some_and(|below| !below.is_empty()) {
            row["scope"] = "private".into();
        }
        (row["key"], row["metadata"]) = (key.into(), metadata.into());
        row["kind"] = self.fields.get("memory_kind").cloned().unwrap_or(memory_kind);
        // Only a rebuilt memory can have these as they were.
        let is_kept = |key: &str| KEPT.contains(&key) && !["created_at", "source_uri"].contains(&key);
        row.as_object_mut().into_iter().for_each(|row| row.retain(|key, _| !is_kept(key)));
        row
    }
}

pub fn page_metadata(page: &Page) -> Value {
    json!({ Page::KEY: page, "family": page.path.as_ref().map(|path| format!("{PAGE_FAMILIES}{path}")) })
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or((value.is_number() || value.is_boolean()).then(|| value.to_string()))
}

/// A list, or one text with commas. To YAML, a bare `[[link]]` is a list in a list.
pub fn words_in(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => {
            items.iter().flat_map(|it| scalar(it).map_or_else(|| words_in(it), |it| vec![it])).collect()
        }
        one => scalar(one)
            .iter()
            .flat_map(|it| it.split(','))
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty())
            .collect(),
    }
}

/// The given one, else its first heading, else its file's name.
pub fn title_of(given: &Value, body: &str, path: &str) -> String {
    let heading =
        body.lines().take_while(|line| !line.starts_with("```")).find_map(|line| line.strip_prefix("# "));
    let name = path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map_or(path, |(stem, _)| stem);
    scalar(given).filter(|it| !it.trim().is_empty()).unwrap_or_else(|| one_line(heading.unwrap_or(name), 400))
}

/// The targets of its wiki links, and of its Markdown links to files, those from the root on.
pub fn links_in(body: &str, path: &str) -> Vec<String> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\[\[([^\[\]\n]+)\]\]|\]\(([^():\s#]+\.md)(?:#[^()\s]*)?\)").expect("it is valid")
    });
    let from_root = |relative: &str| {
        let mut parts = Vec::from_iter(path.split('/'));
        parts.pop();
        for part in relative.split('/').filter(|part| !matches!(*part, "." | "")) {
            if part == ".." { _ = parts.pop() } else { parts.push(part) }
        }
        parts.join("/").replace("%20", " ")
    };
    LINK.captures_iter(body)
        .map(|it| it.get(1).map_or_else(|| from_root(&it[2]), |it| it.as_str().to_owned()))
        .collect()
}

/// The ids of the files that links may name: by their paths, or as Obsidian allows, by their names alone.
#[derive(Default)]
pub struct Targets(HashMap<String, String>);

impl Targets {
    pub fn add(&mut self, path: &str, id: &str) {
        let path = comparable(path);
        self.0.entry(path.rsplit('/').next().unwrap_or_default().to_owned()).or_insert(id.to_owned());
        self.0.insert(path, id.to_owned());
    }

    pub fn find(&self, link: &str) -> Option<&String> {
        self.0.get(&comparable(link.split(['|', '#']).next()?.trim()))
    }
}

/// As the laxest file system sees it, and without its ending.
pub fn comparable(path: &str) -> String {
    path.to_lowercase().trim_end_matches(".md").nfc().collect()
}

/// Where a memory's file goes. `taken` has the [`comparable`] paths of the others, and then this one's too.
pub fn free_place_for(fields: &Fields, below: &str, taken: &mut HashSet<String>) -> String {
    let usual = place_for(fields, below);
    let mut names =
        (1..).map(|number| if number == 1 { format!("{usual}.md") } else { format!("{usual}-{number}.md") });
    names.find(|name| taken.insert(comparable(name))).unwrap_or_default()
}

fn place_for(fields: &Fields, below: &str) -> String {
    let folders = String::from_iter(below.split('/').filter(|it| !it.is_empty()).map(|it| slug(it) + "/"));
    let is_plain = |path: &String| {
        check_path("path", path).is_ok()
            && !path.split('/').any(|it| it.starts_with('.'))
            && !path.contains(['[', ']', '|', '#', '*', '?', '"', '<', '>'])
    };
    let folder = NoteType::of(fields).map_or_else(|| format!("{}s", fields.memory_kind), NoteType::folder);
    let own = Page::of(fields).path.filter(is_plain).map(|path| path.trim_end_matches(".md").to_owned());
    folders + &own.unwrap_or_else(|| format!("{folder}/{}", slug(&fields.title)))
}

/// A name that every file system takes.
pub fn slug(title: &str) -> String {
    let slug = ai_memory_core::model::slug(&String::from_iter(title.to_lowercase().nfc()));
    let is_a_device = matches!(
        slug.trim_end_matches(|c: char| c.is_ascii_digit()),
        "con" | "prn" | "aux" | "nul" | "com" | "lpt"
    );
    if slug.is_empty() || is_a_device { format!("{slug}_untitled") } else { slug }
}
