//! The wiki of akitaonrails/ai-memory, and any other folder of Markdown, as pages.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ai_memory_agents::notes::document::{self, title_of, words_in};
use ai_memory_core::model::{Page, PageKind, Relation, Time, check_path, digest};
use anyhow::Result;
use serde_json::{Value, json};

const META: &str = "_meta.md";

pub struct Project {
    pub folder: PathBuf,
    /// `None` for a plain folder.
    pub name: Option<String>,
    pub pages: Vec<String>,
}

/// That tool keeps each project in `<workspace id>/<project id>/`.
pub fn projects_in(root: &Path) -> Result<Vec<Project>> {
    let mut by_folder = BTreeMap::<String, Vec<String>>::new();
    for path in super::files_in(root)? {
        let parts = Vec::from_iter(path.split('/'));
        let mut ids = parts.iter().enumerate().take(3).filter(|(_, part)| part.parse::<uuid::Uuid>().is_ok());
        let depth = ids.next_back().map_or(0, |(place, _)| place + 1);
        let (page, name) = (parts[depth..].join("/"), parts[parts.len() - 1]);
        let is_a_log = parts.len() == depth + 1 && (name == "log.md" || name.starts_with("log-2"));
        // That tool writes these by itself. In any other folder they are people's notes.
        let is_generated = page.starts_with("_pending/") || name == META || name == "index.md" || is_a_log;
        if !(is_generated && (depth > 0 || root.join(META).exists())) {
            by_folder.entry(parts[..depth].join("/")).or_default().push(page);
        }
    }
    let project = |(below, pages): (String, _)| {
        let folder = root.join(&below);
        let about =
            super::read(&folder.join(META)).and_then(|text| document::split(&text)).unwrap_or_default().0;
        let name = ["project", "name", "title"].iter().find_map(|key| about.get(*key)?.as_str());
        let name = name.or(below.rsplit('/').next().filter(|id| !id.is_empty()));
        Project { name: name.map(|it| Vec::from_iter(it.split_whitespace()).join("-")), folder, pages }
    };
    Ok(by_folder.into_iter().map(project).collect())
}

pub fn is_at(root: &Path) -> bool {
    projects_in(root).is_ok_and(|projects| projects.iter().any(|project| project.name.is_some()))
}

/// Tells this folder's pages from those of another at the same paths.
pub fn origin_of(folder: &Path) -> Result<String> {
    Ok(digest("ai-memory/folder/v1", &[folder.canonicalize()?.as_os_str().as_encoded_bytes()]).to_string())
}

/// A row for `import_keyed`, and its links with their targets as they are written.
pub fn page(folder: &Path, path: &str) -> Result<(Value, Vec<(Relation, String)>)> {
    check_path("path", path)?;
    let (mut about, mut body) = document::split(&super::read(&folder.join(path))?)?;
    if body.is_empty() {
        body = document::text_of_properties(&about);
    }
    let origin = origin_of(folder)?;
    let mut take = |key: &str| about.remove(key).unwrap_or_default();
    let [title, tags, entities, tier, pinned, expiry] =
        ["title", "tags", "entities", "tier", "pinned", "expires_at"].map(&mut take);
    let about = Value::from(about);
    let kind =
        about["kind"].as_str().and_then(|it| it.to_lowercase().parse().ok()).unwrap_or(PageKind::at(path));
    let created_at = [&about["generated"]["at"], &about["created_at"], &about["date"]]
        .iter()
        .find_map(|it| it.as_str()?.parse().ok());
    let page = Page {
        path: Some(path.to_owned()),
        tier: tier.as_str().and_then(|it| it.to_lowercase().parse().ok()).or(Some(kind.usual_tier())),
        pinned: kind == PageKind::Slot || pinned == true,
        entities: words_in(&entities),
        written_at: created_at,
        ..Page::default()
    };
    // A bare date means its end.
    let end_of =
        |text: &str| Some(text.parse::<Time>().ok()?.plus_seconds(if text.len() == 10 { 86_399 } else { 0 }));
    let expires_at = expiry.as_str().and_then(end_of);
    anyhow::ensure!(expires_at.is_some() || expiry.is_null(), "its `expires_at` is no date");
    let has_expired = expires_at.is_some_and(|time| time <= Time::now());
    let mut metadata = document::page_metadata(&page);
    metadata[document::OTHER_KEYS] = about.clone();
    let row = json!({
        "key": format!("page:{path}"), "origin": origin, "title": title_of(&title, &body, path), "content": body, "tags": words_in(&tags),
        "kind": kind.as_memory_kind(), "metadata": metadata, "created_at": created_at, "resolved": has_expired,
        "expires_at": expires_at.filter(|_| !has_expired), "priority": page.pinned.then_some(ai_memory_core::model::MAX_PRIORITY),
        "scope": matches!(kind, PageKind::Slot | PageKind::Report).then_some("private"),
    });
    let relations = [
        ("contradicts", Relation::Contradicts),
        ("causes", Relation::RelatedTo),
        ("fixes", Relation::RelatedTo),
    ];
    let named = relations
        .into_iter()
        .flat_map(|(key, it)| words_in(&about["relations"][key]).into_iter().map(move |to| (it, to)));
    Ok((
        row,
        named
            .chain(document::links_in(&body, path).into_iter().map(|to| (Relation::RelatedTo, to)))
            .collect(),
    ))
}
