//! Reads a wiki of akitaonrails/ai-memory, or any other folder of Markdown files, as pages to import.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ai_memory_agents::notes::document::{self, string_list, title_of};
use ai_memory_agents::notes::keyed::KeyedRow;
use ai_memory_core::model::{
    Page, PageKind, Relation, Scope, Time, digest, into_object, validate_attachment_path,
};
use anyhow::Result;
use serde_json::Value;

use super::adr::{self, Standing};

const META_FILE: &str = "_meta.md";

pub struct WikiProject {
    pub folder: PathBuf,
    /// The project's name, or `None` for a plain folder of Markdown files.
    pub name: Option<String>,
    pub pages: Vec<String>,
}

/// Groups the Markdown files below `root` by project. akitaonrails/ai-memory keeps each project in
/// `<workspace id>/<project id>/`.
pub fn projects_in(root: &Path) -> Result<Vec<WikiProject>> {
    let mut by_folder = BTreeMap::<String, Vec<String>>::new();
    for path in super::list_files(root)? {
        let parts = Vec::from_iter(path.split('/'));
        let mut ids = parts.iter().enumerate().take(3).filter(|(_, part)| part.parse::<uuid::Uuid>().is_ok());
        let depth = ids.next_back().map_or(0, |(place, _)| place + 1);
        let page = parts[depth..].join("/");
        let name = parts[parts.len() - 1];
        let is_a_log = parts.len() == depth + 1 && (name == "log.md" || name.starts_with("log-2"));
        // akitaonrails/ai-memory generates these files, so they are skipped in its wikis. In any other
        // folder, files with these names are the user's notes.
        let is_generated =
            page.starts_with("_pending/") || name == META_FILE || name == "index.md" || is_a_log;
        if !(is_generated && (depth > 0 || root.join(META_FILE).exists())) {
            by_folder.entry(parts[..depth].join("/")).or_default().push(page);
        }
    }
    let project = |(below, pages): (String, _)| {
        let folder = root.join(&below);
        let front = super::read(&folder.join(META_FILE))
            .and_then(|text| document::split(&text))
            .unwrap_or_default()
            .0;
        let name = ["project", "name", "title"].iter().find_map(|key| front.get(*key)?.as_str());
        let name = name.or(below.rsplit('/').next().filter(|id| !id.is_empty()));
        WikiProject { name: name.map(|it| Vec::from_iter(it.split_whitespace()).join("-")), folder, pages }
    };
    Ok(by_folder.into_iter().map(project).collect())
}

pub fn is_foreign_wiki(root: &Path) -> bool {
    projects_in(root).is_ok_and(|projects| projects.iter().any(|project| project.name.is_some()))
}

/// Returns a digest of a folder's path, which distinguishes its pages from pages at the same paths in another
/// folder.
pub fn origin_of(folder: &Path) -> Result<String> {
    Ok(digest("ai-memory/folder/v1", &[folder.canonicalize()?.as_os_str().as_encoded_bytes()]).to_string())
}

/// Reads a file as a row for `import_keyed`. Also returns its links, whose targets are not yet resolved to
/// ids.
pub fn read_page(folder: &Path, path: &str) -> Result<(KeyedRow, Vec<(Relation, String)>)> {
    validate_attachment_path("path", path)?;
    let (mut front, mut body) = document::split(&super::read(&folder.join(path))?)?;
    if body.is_empty() {
        body = document::text_of_properties(&front);
    }
    let origin = origin_of(folder)?;
    let mut take = |key: &str| front.remove(key).unwrap_or_default();
    let [title, tags, entities, tier, pinned, expiry] =
        ["title", "tags", "entities", "tier", "pinned", "expires_at"].map(&mut take);
    let front = Value::from(front);
    let record = adr::Record::read(folder, path);
    let mut tags = string_list(&tags);
    tags.extend(record.iter().filter(|it| it.standing == Standing::Dropped).map(|_| "historical".to_owned()));
    let kind = front["kind"]
        .as_str()
        .and_then(|it| it.to_lowercase().parse().ok())
        .or(record.as_ref().filter(|it| it.standing == Standing::Decided).map(|_| PageKind::Decision))
        .unwrap_or(PageKind::from_path(path));
    let created_at = [&front["generated"]["at"], &front["created_at"], &front["date"]]
        .iter()
        .find_map(|it| it.as_str()?.parse().ok())
        .or(record.and_then(|it| it.date));
    let page = Page {
        path: Some(path.to_owned()),
        tier: tier.as_str().and_then(|it| it.to_lowercase().parse().ok()).or(Some(kind.default_tier())),
        pinned: kind == PageKind::Slot || pinned == true,
        entities: string_list(&entities),
        written_at: created_at,
        ..Page::default()
    };
    // An expiry date without a time means the end of that day.
    let end_of =
        |text: &str| Some(text.parse::<Time>().ok()?.plus_seconds(if text.len() == 10 { 86_399 } else { 0 }));
    let expires_at = expiry.as_str().and_then(end_of);
    anyhow::ensure!(expires_at.is_some() || expiry.is_null(), "its `expires_at` is no date");
    let has_expired = expires_at.is_some_and(|time| time <= Time::now());
    let mut metadata = document::page_metadata(&page);
    metadata[document::OTHER_KEYS] = front.clone();
    let row = KeyedRow {
        key: format!("page:{path}"),
        origin: Some(origin),
        title: Some(title_of(&title, &body, path)),
        content: body.clone(),
        tags,
        kind: Some(kind.as_memory_kind()),
        metadata: into_object(metadata),
        created_at,
        resolved: has_expired,
        expires_at: expires_at.filter(|_| !has_expired),
        priority: page.pinned.then_some(ai_memory_core::model::MAX_PRIORITY.into()),
        scope: matches!(kind, PageKind::Slot | PageKind::Report).then_some(Scope::Private),
        ..KeyedRow::default()
    };
    let relations = [
        ("contradicts", Relation::Contradicts),
        ("causes", Relation::RelatedTo),
        ("fixes", Relation::RelatedTo),
    ];
    let named = relations
        .into_iter()
        .flat_map(|(key, it)| string_list(&front["relations"][key]).into_iter().map(move |to| (it, to)));
    Ok((
        row,
        named
            .chain(document::links_in(&body, path).into_iter().map(|to| (Relation::RelatedTo, to)))
            .collect(),
    ))
}
