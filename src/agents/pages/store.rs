//! Pages: memories that are found by a path.

use std::sync::LazyLock;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    DEFAULT_PRIORITY, Fields, MAX_PRIORITY, Memory, PAGE_FAMILIES, Page, PageKind, PageTier, Relation, Scope,
    Signal, Tier, Time, check_path, digest, one_line, rules,
};
use ai_memory_engine::app::Call;
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::Bundle;
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::db::Sql;
use ai_memory_store::tables::{links, memories};
use regex::Regex;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::sessions::place::Project;
use crate::sessions::record;

const ENDING: &str = ".md";
/// Of one user's slots in one namespace, together.
const MAX_SLOT_BYTES: usize = 2000;
const MAX_LINKS: usize = 50;
const MAX_TITLE_BYTES: usize = 200;

/// With its ending, and however its slashes leaned.
pub fn checked_path(field: &str, path: &str) -> Result<String> {
    let path = path.trim().replace('\\', "/");
    let path = path.trim_start_matches("./");
    let stem = path.strip_suffix(ENDING).unwrap_or(path);
    check_path(field, stem)?;
    rules::require(
        !stem.starts_with("_pending/"),
        field,
        "`_pending/` holds no pages; `proposals` lists what waits",
    )?;
    Ok(format!("{stem}{ENDING}"))
}

/// The live pages of a namespace that the caller sees, and whose paths start so.
pub fn under(call: &Call, namespace: &str, start: &str) -> Sql {
    let query =
        memories::of_families(record::visible(call, memories::select()), &format!("{PAGE_FAMILIES}{start}"));
    query.and_among("namespace", [namespace])
}

fn at_path(call: &Call, project: &Project, path: &str) -> Sql {
    let query =
        memories::of_family(record::visible(call, memories::select()), &format!("{PAGE_FAMILIES}{path}"));
    query.and_among("namespace", [&project.0])
}

/// Slots and reports are each user's own.
fn is_personal(path: &str) -> bool {
    matches!(PageKind::at(path), PageKind::Slot | PageKind::Report)
}

/// The caller's own for preference.
pub async fn at(call: &Call, project: &Project, path: &str) -> Result<Option<Memory>> {
    let mut found = call.read().await?.map(at_path(call, project, path), memories::decode).await?;
    let is_own = |memory: &Memory| call.caller.counts_as_own(memory);
    found.retain(|memory| is_own(memory) || (!is_personal(path) && record::concerns(&call.caller, memory)));
    Ok(found.into_iter().max_by_key(|memory| (is_own(memory), memory.updated_at)))
}

/// By its path, or any memory by its id.
pub async fn named(call: &Call, project: &Project, name: &str) -> Result<Memory> {
    let path = checked_path("path", name)?;
    match at(call, project, &path).await? {
        Some(page) => Ok(page),
        None if name.parse::<uuid::Uuid>().is_ok() => find_live(call, "path", name).await,
        None => Err(Error::not_found(format_args!("the page `{path}` of `{}`", project.0))),
    }
}

pub async fn slots(call: &Call, namespace: &str) -> Result<Vec<Memory>> {
    let query = under(call, namespace, PageKind::Slot.folder()).push(" ORDER BY family");
    let mut slots = call.read().await?.map(query, memories::decode).await?;
    slots.retain(|slot| call.caller.counts_as_own(slot));
    Ok(slots)
}

/// It changes with the text, and with nothing else.
pub fn version_of(memory: &Memory) -> String {
    let parts = [&memory.id, &memory.fields().title, &memory.fields().content].map(String::as_bytes);
    digest("ai-memory/page-version/v1", &parts).to_hex()[..32].to_owned()
}

/// The paths in its `[[links]]` within the project.
pub fn linked_paths(body: &str) -> Vec<String> {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[\[([\w./-]+)(?:[#|][^\]\n]*)?\]\]").expect("it is valid"));
    let paths = LINK.captures_iter(body).filter_map(|link| checked_path("body", &link[1]).ok());
    std::collections::BTreeSet::from_iter(paths).into_iter().take(MAX_LINKS).collect()
}

/// So that `list` and a briefing lead with pins and rules, and end with sessions.
pub fn priority_of(page: &Page, fields: &Fields) -> u8 {
    match page.kind(fields) {
        _ if page.pinned => MAX_PRIORITY,
        PageKind::Rule => 9,
        PageKind::Decision | PageKind::Gotcha => 6,
        PageKind::Session | PageKind::Report => 3,
        _ => DEFAULT_PRIORITY,
    }
}

/// What is `None` stays as it was.
pub struct PageWrite {
    pub path: String,
    pub body: String,
    /// For a new one.
    pub scope: Scope,
    pub id: Option<String>,
    pub title: Option<String>,
    pub tier: Option<PageTier>,
    pub tags: Option<Vec<String>>,
    pub entities: Option<Vec<String>>,
    pub pinned: Option<bool>,
    pub expires_at: Option<Time>,
    pub session: Option<String>,
}

impl PageWrite {
    pub fn new(path: String, body: String, scope: Scope) -> Self {
        let (id, title, tier, tags, entities, pinned, expires_at, session) = Default::default();
        Self { path, body, scope, id, title, tier, tags, entities, pinned, expires_at, session }
    }

    /// Returns the place of its change in the bundle. `present` is the page that it replaces.
    pub async fn stage(
        self,
        call: &Call,
        project: &Project,
        present: Option<&Memory>,
        authorship: &Authorship,
        bundle: &mut Bundle,
    ) -> Result<usize> {
        let (kind, old) = (PageKind::at(&self.path), present.map(Memory::fields));
        rules::text("body", &self.body, rules::MAX_CONTENT_BYTES)?;
        let heading =
            self.body.lines().find(|line| !line.trim().is_empty()).and_then(|line| line.strip_prefix("# "));
        let stem = self.path.trim_end_matches(ENDING).rsplit('/').next().unwrap_or_default();
        let usual_title = heading
            .map(|it| one_line(it, MAX_TITLE_BYTES))
            .filter(|it| !it.is_empty())
            .or(old.map(|old| old.title.clone()));
        let mut page = old.map(Page::of).unwrap_or_default();
        if old.is_none_or(|old| old.content != self.body) {
            // What was said against the old text is not held against the new.
            if page.is_doubted() {
                (page.salience, page.signal, page.reason) = (None, None::<Signal>, None);
            }
            page.written_at = Some(Time::now());
        }
        page.path = Some(self.path.clone());
        page.tier = self.tier.or(page.tier).or(Some(kind.usual_tier()));
        page.pinned = kind == PageKind::Slot || self.pinned.unwrap_or(page.pinned);
        (page.entities, page.session) =
            (self.entities.unwrap_or(page.entities), self.session.or(page.session));
        rules::at_most("entities", page.entities.len(), rules::MAX_TAGS)?;
        page.entities.iter().try_for_each(|name| rules::short_text("entities", name))?;
        let write = json!({
            "title": self.title.or(usual_title).as_deref().unwrap_or(stem), "content": self.body, "namespace": project.0, "tier": Tier::Long,
            "kind": kind.as_memory_kind(), "tags": self.tags.or(old.map(|old| old.tags.clone())), "expires_at": self.expires_at,
            "scope": if is_personal(&self.path) { Scope::Private } else { self.scope }, "metadata": { Page::KEY: page },
        });
        let mut draft =
            Draft { id: self.id, shares_title: true, ..Draft::composed(call, write, authorship.clone())? };
        // As the screen for secrets has left it.
        let page = Page::of(&draft.fields);
        if kind == PageKind::Slot {
            require_room_for_slot(call, project, present, &draft.fields).await?;
        }
        let id = match present {
            Some(present) => {
                bundle.changes.push(MemoryChange::amend(
                    &call.caller,
                    present,
                    ("rewrite", authorship.clone()),
                    |fields| {
                        let Fields { title, content, tags, .. } = draft.fields;
                        (fields.title, fields.content, fields.tags) = (title, content, tags);
                        fields.expires_at = self.expires_at.or(fields.expires_at);
                        if page.pinned != Page::of(fields).pinned {
                            fields.priority = priority_of(&page, fields);
                        }
                        page.put_on(fields);
                    },
                ));
                present.id.clone()
            }
            None => {
                draft.fields.priority = priority_of(&page, &draft.fields);
                let scope = draft.fields.scope();
                page.put_on(&mut draft.fields);
                draft.fields.set_scope(scope);
                if draft.id.is_none() {
                    let rivals = " AND (owner = ? OR (scope <> 'private' AND ? = 0))";
                    bundle.vacancies.push(
                        at_path(call, project, &self.path)
                            .push(rivals)
                            .bind(&call.caller.principal)
                            .bind(u8::from(is_personal(&self.path))),
                    );
                }
                bundle.create(&call.caller, draft)
            }
        };
        for path in linked_paths(&self.body) {
            let Some(target) = at(call, project, &path).await?.filter(|target| target.id != id) else {
                continue;
            };
            if links::between(&mut call.read().await?, &id, &target.id).await?.is_empty() {
                bundle.link(&id, Relation::RelatedTo, &target.id);
            }
        }
        Ok(bundle.changes.len() - 1)
    }
}

async fn require_room_for_slot(
    call: &Call,
    project: &Project,
    replaced: Option<&Memory>,
    new: &Fields,
) -> Result<()> {
    let others = slots(call, &project.0).await?;
    let others = others.iter().filter(|slot| replaced.is_none_or(|it| it.id != slot.id)).map(Memory::fields);
    let bytes: usize = others.chain([new]).map(|slot| slot.title.len() + slot.content.len()).sum();
    let problem = format_args!(
        "every session starts with your slots, so they may have {MAX_SLOT_BYTES} bytes together, and would have {bytes}"
    );
    if bytes <= MAX_SLOT_BYTES {
        Ok(())
    } else {
        Err(Error::in_field(Code::ValidationFailed, "body", problem))
    }
}

/// A page, or another memory as one.
#[derive(Serialize, ToSchema)]
pub struct PageHead {
    /// The memory's.
    pub id: String,
    /// Null for a memory that is no page. Its id serves in place of a path.
    pub path: Option<String>,
    project: String,
    title: String,
    kind: PageKind,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pinned: bool,
    /// Whether another site has edited it differently. `conflicts` shows both.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    in_conflict: bool,
    /// The last feedback on this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<Signal>,
    updated_at: Time,
}

impl From<&Memory> for PageHead {
    fn from(memory: &Memory) -> Self {
        let (fields, page) = (memory.fields(), Page::of(memory.fields()));
        Self {
            id: memory.id.clone(),
            project: Project::behind(&fields.namespace).0,
            title: fields.title.clone(),
            kind: page.kind(fields),
            pinned: page.pinned,
            in_conflict: memory.rivals.is_some(),
            feedback: page.signal,
            updated_at: memory.updated_at,
            path: page.path,
        }
    }
}
