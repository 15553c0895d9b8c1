//! Converts between a memory and a Markdown file with YAML front matter.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use ai_memory_core::model::{
    Fields, NoteType, Object, PAGE_FAMILY_PREFIX, Page, PageKind, Relation, apply_defaults, digest,
    front_matter, into_object, one_line, validate_attachment_path,
};
use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

/// The metadata key that preserves front matter which is not ours, such as Obsidian's properties.
pub const OTHER_KEYS: &str = "front_matter";
pub const TEXT_FIELDS: [&str; 2] = ["title", "content"];
/// The fields of a memory that can be changed by editing its file.
const EDITABLE_FIELDS: [&str; 11] = [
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
/// The fields that are written to the file only so that the memory can be rebuilt from it.
const READ_ONLY_FIELDS: [&str; 14] = [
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
/// The front matter key that records the text's leading and trailing whitespace, and which of its lines end
/// in CRLF. Editors would not preserve these in the body.
const WHITESPACE_KEY: &str = "blanks";

/// The default values of fields. A field that has its default value is omitted from the file.
fn default_fields() -> Object {
    into_object(json!({
        "tags": [], "priority": 5, "confidence": 1.0, "metadata": {}, "lifecycle_state": "open", "citations": [],
        "confidence_source": "default", "reflection_depth": 0, "folder_namespace": "",
    }))
}

/// A parsed Markdown file.
pub struct Document {
    /// The revision of the memory that the file was written from.
    pub revision: Option<String>,
    /// The file's fields, under the names that a memory uses for them.
    pub fields: Object,
    /// The links in the front matter, with their targets as written and not yet resolved to ids.
    pub links: BTreeSet<(Relation, String)>,
}

/// Renders a memory, given as the store's JSON, as a Markdown file. `sub_namespace` is the memory's namespace
/// relative to the folder's project.
pub fn render(memory: &Value, sub_namespace: &str, links: &[(Relation, &str)]) -> Result<String> {
    let mut front = into_object(memory.clone());
    let default = default_fields();
    let mut metadata = into_object(memory["metadata"].clone());
    metadata.remove("attest_level");
    // Default agent ids are omitted, because they contain the machine's name and these files get shared and
    // committed.
    metadata.retain(|key, value| {
        !key.ends_with("agent_id") || !value.as_str().is_some_and(ai_memory_store::auth::is_default_agent)
    });
    let fit = |keys: &Object| {
        !keys.is_empty()
            && keys.keys().all(|key| !is_memory_field(key) && key != WHITESPACE_KEY && key != "links")
    };
    let do_fit = metadata.get(OTHER_KEYS).and_then(Value::as_object).is_some_and(fit);
    let scope = metadata.remove("scope");
    let others = do_fit.then(|| metadata.remove(OTHER_KEYS)).flatten();
    front.extend(into_object(json!({ "metadata": metadata, "scope": scope.unwrap_or("private".into()), "folder_namespace": sub_namespace })));
    front.retain(|key, value| is_memory_field(key) && key != "content" && default.get(key) != Some(value));
    let content = memory["content"].as_str().unwrap_or_default();
    let start = content.len() - content.trim_start().len();
    let end = content.trim_end().len();
    let lines = content.trim().split_inclusive('\n').enumerate();
    let in_crlf = Vec::from_iter(lines.filter(|(_, line)| line.ends_with("\r\n")).map(|(number, _)| number));
    if start > 0 || end < content.len() || !in_crlf.is_empty() {
        front.insert(WHITESPACE_KEY.to_owned(), json!([content[..start], content[end..], in_crlf]));
    }
    for (relation, path) in links {
        let targets = &mut front.entry("links").or_insert(json!({}))[relation.to_string()];
        let link = format!("[[{}]]", path.trim_end_matches(".md"));
        *targets = string_list(targets).into_iter().chain([link]).collect();
    }
    front.extend(into_object(others.unwrap_or_default()));
    Ok(front_matter::join(&front.into(), &content.trim().replace("\r\n", "\n"))?)
}

pub fn is_memory_field(key: &str) -> bool {
    EDITABLE_FIELDS.contains(&key) || READ_ONLY_FIELDS.contains(&key)
}

/// Returns the metadata without the keys that the store adds when it creates a memory from a file.
pub fn user_metadata(metadata: &Value) -> Object {
    const ADDED: [&str; 11] = [
        ai_memory_core::model::metadata::ENDORSED.name,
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
    into_object(metadata.clone()).into_iter().filter(|(key, _)| !ADDED.contains(&key.as_str())).collect()
}

/// Builds a body from the front matter, for a note that has only properties. Obsidian notes about people and
/// things are often like that.
pub fn text_of_properties(properties: &Object) -> String {
    let line = |(key, value): (&String, &Value)| {
        let text = if value.is_object() {
            value.to_string()
        } else {
            scalar(value).unwrap_or_else(|| string_list(value).join(", "))
        };
        (!text.is_empty()).then(|| format!("{key}: {text}"))
    };
    Vec::from_iter(properties.iter().filter_map(line)).join("\n")
}

/// Splits a file into its front matter, which is empty if there is none, and its body.
pub fn split(text: &str) -> Result<(Object, String)> {
    let text = text.replace("\r\n", "\n");
    let is_a_fence = |line: &str| line.trim_end() == "---";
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
        others.retain(|key, value| {
            !is_memory_field(key) || (fields.insert(key.clone(), value.take()), false).1
        });
        fields.retain(|_, value| !value.is_null());
        if let Some(blanks) = others.remove(WHITESPACE_KEY) {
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
            for (relation, targets) in into_object(others.remove("links").unwrap_or_default()) {
                let relation = relation
                    .parse()
                    .ok()
                    .with_context(|| format!("`{relation}` under `links` is no relation"))?;
                links.extend(
                    string_list(&targets).iter().map(|it| (relation, it.trim_matches(['[', ']']).to_owned())),
                );
            }
        }
        for (key, value) in &mut fields {
            match key.as_str() {
                "tags" => *value = string_list(value).into(),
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
        // Omitted fields get their defaults only if the file has an id. A file without one has lost all of
        // its front matter, and the user did not mean to reset every field.
        if fields.contains_key("id") {
            apply_defaults(&mut fields, default_fields());
        }
        Ok(Self { revision: fields.remove("revision").as_ref().and_then(scalar), fields, links })
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.as_str()
    }

    /// Returns a digest of each editable field, by which edits are detected.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let of = |value: &Value| {
            digest("ai-memory/wiki-field/v1", &[value.to_string().as_bytes()]).to_hex()[..16].to_owned()
        };
        EDITABLE_FIELDS
            .iter()
            .filter_map(|key| Some(((*key).to_owned(), of(self.fields.get(*key)?))))
            .collect()
    }

    /// Converts a new file into a row for `import_keyed`. The memory becomes the page at the file's path, and
    /// also a note if the file is in a note type's folder.
    pub fn to_import_row(&self, path: &str, key: &str) -> Value {
        let mut row = Value::from(self.fields.clone());
        let kind = PageKind::from_path(path);
        let r#type = path.rsplit('/').nth(1).and_then(NoteType::from_folder);
        let mut metadata = into_object(row["metadata"].take());
        metadata.retain(|key, _| key != Page::KEY && key != "family");
        // A file cannot become a slot. Slots have a size limit and start every session, so only `pages write`
        // creates them.
        if validate_attachment_path("path", path).is_ok() && kind != PageKind::Slot {
            metadata
                .extend(into_object(page_metadata(&Page { path: Some(path.to_owned()), ..Page::default() })));
        }
        apply_defaults(&mut metadata, r#type.map(|it| ("type".to_owned(), json!(it))));
        let memory_kind = json!(r#type.map_or(kind.as_memory_kind(), NoteType::as_memory_kind));
        row["title"] = title_of(&row["title"], self.text("content").unwrap_or_default(), path).into();
        // A file from a sub-namespace is stored in the project's own namespace, where the same scope would
        // give it different readers. It is therefore made private.
        if self.text("folder_namespace").is_some_and(|sub_namespace| !sub_namespace.is_empty()) {
            row["scope"] = "private".into();
        }
        row["key"] = key.into();
        row["metadata"] = metadata.into();
        row["kind"] = self.fields.get("memory_kind").cloned().unwrap_or(memory_kind);
        // Most read-only fields are dropped, because only a rebuilt memory may keep their original values.
        let is_kept =
            |key: &str| READ_ONLY_FIELDS.contains(&key) && !["created_at", "source_uri"].contains(&key);
        if let Some(row) = row.as_object_mut() {
            row.retain(|key, _| !is_kept(key));
        }
        row
    }
}

pub fn page_metadata(page: &Page) -> Value {
    json!({ Page::KEY: page, "family": page.path.as_ref().map(|path| format!("{PAGE_FAMILY_PREFIX}{path}")) })
}

fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(Into::into).or((value.is_number() || value.is_boolean()).then(|| value.to_string()))
}

/// Reads a YAML list, or a comma-separated string, as a list of strings. Nested lists are flattened, because
/// YAML parses a bare `[[link]]` as a list in a list.
pub fn string_list(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => {
            items.iter().flat_map(|it| scalar(it).map_or_else(|| string_list(it), |it| vec![it])).collect()
        }
        one => scalar(one)
            .iter()
            .flat_map(|it| it.split(','))
            .map(|it| it.trim().to_owned())
            .filter(|it| !it.is_empty())
            .collect(),
    }
}

/// Returns the given title, or else the body's first heading, or else the file's name.
pub fn title_of(given: &Value, body: &str, path: &str) -> String {
    let heading =
        body.lines().take_while(|line| !line.starts_with("```")).find_map(|line| line.strip_prefix("# "));
    let name = path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map_or(path, |(stem, _)| stem);
    scalar(given).filter(|it| !it.trim().is_empty()).unwrap_or_else(|| one_line(heading.unwrap_or(name), 400))
}

/// Returns the targets of a body's wiki links and of its Markdown links to `.md` files. Markdown links are
/// resolved to paths from the folder's root.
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

/// Resolves link targets to memory ids. A link may give a file's path or, as in Obsidian, only its name.
#[derive(Default)]
pub struct LinkTargets(HashMap<String, String>);

impl LinkTargets {
    pub fn add(&mut self, path: &str, id: &str) {
        let path = normalize_path(path);
        self.0.entry(path.rsplit('/').next().unwrap_or_default().to_owned()).or_insert(id.to_owned());
        self.0.insert(path, id.to_owned());
    }

    pub fn find(&self, link: &str) -> Option<&String> {
        self.0.get(&normalize_path(link.split(['|', '#']).next()?.trim()))
    }
}

/// Normalizes a path for comparison: lower case, NFC and no `.md`. Paths that some file system treats as the
/// same then compare equal.
pub fn normalize_path(path: &str) -> String {
    path.to_lowercase().trim_end_matches(".md").nfc().collect()
}

/// Chooses an unused path for a memory's file, and adds it to `taken`. That set holds paths as
/// [`normalize_path`] returns them.
pub fn unique_path_for(fields: &Fields, sub_namespace: &str, taken: &mut HashSet<String>) -> String {
    let default = default_path_for(fields, sub_namespace);
    let mut names = (1..)
        .map(|number| if number == 1 { format!("{default}.md") } else { format!("{default}-{number}.md") });
    names.find(|name| taken.insert(normalize_path(name))).unwrap_or_default()
}

fn default_path_for(fields: &Fields, sub_namespace: &str) -> String {
    let folders =
        String::from_iter(sub_namespace.split('/').filter(|it| !it.is_empty()).map(|it| slug(it) + "/"));
    let is_plain = |path: &String| {
        validate_attachment_path("path", path).is_ok()
            && !path.split('/').any(|it| it.starts_with('.'))
            && !path.contains(['[', ']', '|', '#', '*', '?', '"', '<', '>'])
    };
    let folder =
        NoteType::from_fields(fields).map_or_else(|| format!("{}s", fields.memory_kind), NoteType::folder);
    let own =
        Page::from_fields(fields).path.filter(is_plain).map(|path| path.trim_end_matches(".md").to_owned());
    folders + &own.unwrap_or_else(|| format!("{folder}/{}", slug(&fields.title)))
}

/// Converts a title into a file name that is valid on every file system, avoiding Windows' reserved device
/// names.
pub fn slug(title: &str) -> String {
    let slug = ai_memory_core::model::slug(&String::from_iter(title.to_lowercase().nfc()));
    let is_a_device = matches!(
        slug.trim_end_matches(|c: char| c.is_ascii_digit()),
        "con" | "prn" | "aux" | "nul" | "com" | "lpt"
    );
    if slug.is_empty() || is_a_device { format!("{slug}_untitled") } else { slug }
}
