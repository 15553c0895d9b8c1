//! Looks up and writes pages, which are memories that are addressed by a path.

use ai_memory_core::model::Marks;
use std::sync::LazyLock;

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{
    DEFAULT_PRIORITY, Fields, MAX_PRIORITY, Memory, PAGE_FAMILY_PREFIX, Page, PageKind, PageTier, Relation,
    Scope, Signal, Tier, Time, digest, into_object, one_line, rules, validate_attachment_path,
};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::lookup::find_live;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_store::db::Sql;
use ai_memory_store::tables::{links, memories};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::sessions::project_ref::Project;
use crate::sessions::record;

const EXTENSION: &str = ".md";
/// The most bytes that one user's slots in one namespace may have in total.
const MAX_SLOT_BYTES: usize = 2000;
const MAX_LINKS: usize = 50;
const MAX_TITLE_BYTES: usize = 200;

/// Validates a page's path, and normalizes it to forward slashes and the `.md` extension.
pub fn normalize_path(field: &str, path: &str) -> Result<String> {
    let path = path.trim().replace('\\', "/");
    let path = path.trim_start_matches("./");
    let stem = path.strip_suffix(EXTENSION).unwrap_or(path);
    validate_attachment_path(field, stem)?;
    rules::require(
        !stem.starts_with("_pending/"),
        field,
        "`_pending/` holds no pages; `proposals` lists what waits",
    )?;
    Ok(format!("{stem}{EXTENSION}"))
}

/// Builds a query for the live pages of a namespace that the caller can see and whose paths start with
/// `prefix`.
pub fn prefix_query(ctx: &RequestContext, namespaces: &[&str], prefix: &str) -> Sql {
    let query = memories::of_families(
        record::restrict_to_visible(ctx, memories::select()),
        &format!("{PAGE_FAMILY_PREFIX}{prefix}"),
    );
    query.and_in_unindexed("namespace", namespaces.iter().copied())
}

fn path_query(ctx: &RequestContext, project: &Project, path: &str) -> Sql {
    let query = memories::of_family(
        record::restrict_to_visible(ctx, memories::select()),
        &format!("{PAGE_FAMILY_PREFIX}{path}"),
    );
    query.and_in_unindexed("namespace", [&project.0])
}

/// Whether each user has a separate page at this path, as they do for slots and reports.
fn is_personal(path: &str) -> bool {
    matches!(PageKind::from_path(path), PageKind::Slot | PageKind::Report)
}

/// Finds the page at a path. If there are several, the caller's own is preferred, and then the newest.
pub async fn find_by_path(ctx: &RequestContext, project: &Project, path: &str) -> Result<Option<Memory>> {
    let mut found = ctx.read().await?.map(path_query(ctx, project, path), memories::decode).await?;
    let is_own = |memory: &Memory| ctx.caller.counts_as_own(memory);
    found.retain(|memory| {
        is_own(memory) || (!is_personal(path) && record::is_own_or_shared(&ctx.caller, memory))
    });
    Ok(found.into_iter().max_by_key(|memory| (is_own(memory), memory.updated_at)))
}

/// Loads the page whose path is `name`, or else any memory whose id is `name`.
pub async fn get_by_path_or_id(ctx: &RequestContext, project: &Project, name: &str) -> Result<Memory> {
    let path = normalize_path("path", name)?;
    match find_by_path(ctx, project, &path).await? {
        Some(page) => Ok(page),
        None if name.parse::<uuid::Uuid>().is_ok() => find_live(ctx, "path", name).await,
        None => Err(Error::not_found(format_args!("the page `{path}` of `{}`", project.0))),
    }
}

pub async fn load_slots(ctx: &RequestContext, namespace: &str) -> Result<Vec<Memory>> {
    let query = prefix_query(ctx, &[namespace], PageKind::Slot.folder()).push(" ORDER BY family");
    let mut slots = ctx.read().await?.map(query, memories::decode).await?;
    slots.retain(|slot| ctx.caller.counts_as_own(slot));
    Ok(slots)
}

/// Returns the version id of a page's text. It changes when the title or content does, but not with the tags
/// or metadata.
pub fn version_of(memory: &Memory) -> String {
    let parts = [&memory.id, &memory.fields().title, &memory.fields().content].map(String::as_bytes);
    digest("ai-memory/page-version/v1", &parts).to_hex()[..32].to_owned()
}

/// Returns the paths that a page's `[[links]]` name within its project.
pub fn linked_paths(body: &str) -> Vec<String> {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[\[([\w./-]+)(?:[#|][^\]\n]*)?\]\]").expect("it is valid"));
    let paths = LINK.captures_iter(body).filter_map(|link| normalize_path("body", &link[1]).ok());
    std::collections::BTreeSet::from_iter(paths).into_iter().take(MAX_LINKS).collect()
}

/// Returns a page's priority, chosen so that `list` and briefings show pinned pages and rules first, and
/// sessions last.
pub fn priority_of(page: &Page, fields: &Fields) -> u8 {
    match page.kind(fields) {
        _ if page.pinned => MAX_PRIORITY,
        PageKind::Rule => 9,
        PageKind::Decision | PageKind::Gotcha => 6,
        PageKind::Session | PageKind::Report => 3,
        _ => DEFAULT_PRIORITY,
    }
}

/// A page to create or replace. A field that is `None` keeps its existing value.
pub struct PageWrite {
    pub path: String,
    pub body: String,
    /// Used only when the page is created.
    pub scope: Scope,
    pub id: Option<String>,
    pub title: Option<String>,
    pub tier: Option<PageTier>,
    pub tags: Option<Vec<String>>,
    pub entities: Option<Vec<String>>,
    pub pinned: Option<bool>,
    pub expires_at: Option<Time>,
    /// The memory tier of a new page, which decides how long it lives. `tier` is how it fades.
    pub lifetime: Tier,
    pub session: Option<String>,
}

impl PageWrite {
    pub fn new(path: String, body: String, scope: Scope) -> Self {
        Self {
            path,
            body,
            scope,
            id: None,
            title: None,
            tier: None,
            tags: None,
            entities: None,
            pinned: None,
            expires_at: None,
            lifetime: Tier::Long,
            session: None,
        }
    }

    /// Adds this write to the bundle, and returns the index of its change. `existing` is the page that it
    /// replaces, if any.
    pub async fn stage(
        self,
        ctx: &RequestContext,
        project: &Project,
        existing: Option<&Memory>,
        authorship: &Authorship,
        change_set: &mut ChangeSet,
    ) -> Result<usize> {
        let kind = PageKind::from_path(&self.path);
        let old = existing.map(Memory::fields);
        rules::text("body", &self.body, rules::MAX_CONTENT_BYTES)?;
        let heading =
            self.body.lines().find(|line| !line.trim().is_empty()).and_then(|line| line.strip_prefix("# "));
        let stem = self.path.trim_end_matches(EXTENSION).rsplit('/').next().unwrap_or_default();
        let default_title = heading
            .map(|it| one_line(it, MAX_TITLE_BYTES))
            .filter(|it| !it.is_empty())
            .or(old.map(|old| old.title.clone()));
        let mut page = old.map(Page::from_fields).unwrap_or_default();
        if old.is_none_or(|old| old.content != self.body) {
            // Feedback that the old text was stale or wrong does not apply to the new text.
            if page.is_stale_or_wrong() {
                page.salience = None;
                page.signal = None::<Signal>;
                page.reason = None;
            }
            page.written_at = Some(Time::now());
        }
        page.path = Some(self.path.clone());
        page.tier = self.tier.or(page.tier).or(Some(kind.default_tier()));
        page.pinned = kind == PageKind::Slot || self.pinned.unwrap_or(page.pinned);
        page.entities = self.entities.unwrap_or(page.entities);
        page.session = self.session.or(page.session);
        rules::at_most("entities", page.entities.len(), rules::MAX_TAGS)?;
        page.entities.iter().try_for_each(|name| rules::short_text("entities", name))?;
        let request = StoreRequest {
            title: Some(self.title.or(default_title).unwrap_or_else(|| stem.to_owned())),
            content: self.body.clone(),
            namespace: Some(project.0.clone()),
            tier: Some(self.lifetime),
            kind: Some(kind.as_memory_kind()),
            tags: self.tags.or(old.map(|old| old.tags.clone())).unwrap_or_default(),
            expires_at: self.expires_at,
            scope: Some(if is_personal(&self.path) { Scope::Private } else { self.scope }),
            metadata: into_object(json!({ Page::KEY: page })),
            ..StoreRequest::default()
        };
        let mut draft = Draft {
            id: self.id,
            allows_duplicate_title: true,
            ..Draft::from_request(ctx, request, authorship.clone())?
        };
        // The page's metadata is read back from the draft, because secret screening may have changed it.
        let page = Page::from_fields(&draft.fields);
        if kind == PageKind::Slot {
            require_room_for_slot(ctx, project, existing, &draft.fields).await?;
        }
        let id = match existing {
            Some(existing) => {
                change_set.changes.push(MemoryChange::amend(
                    &ctx.caller,
                    existing,
                    "rewrite",
                    authorship.clone(),
                    |fields| {
                        let Fields { title, content, tags, .. } = draft.fields;
                        fields.title = title;
                        fields.content = content;
                        fields.tags = tags;
                        fields.expires_at = self.expires_at.or(fields.expires_at);
                        if page.pinned != Page::from_fields(fields).pinned {
                            fields.priority = priority_of(&page, fields);
                        }
                        page.write_to(fields);
                    },
                ));
                existing.id.clone()
            }
            None => {
                draft.fields.priority = priority_of(&page, &draft.fields);
                let scope = draft.fields.scope();
                page.write_to(&mut draft.fields);
                draft.fields.set_scope(scope);
                if draft.id.is_none() {
                    let rivals = " AND (owner = ? OR (scope <> 'private' AND ? = 0))";
                    change_set.conflict_checks.push(
                        path_query(ctx, project, &self.path)
                            .push(rivals)
                            .bind(&ctx.caller.principal)
                            .bind(u8::from(is_personal(&self.path))),
                    );
                }
                change_set.create(&ctx.caller, draft)
            }
        };
        for path in linked_paths(&self.body) {
            let Some(target) = find_by_path(ctx, project, &path).await?.filter(|target| target.id != id)
            else {
                continue;
            };
            if links::between(&mut ctx.read().await?, &id, &target.id).await?.is_empty() {
                change_set.link(&id, Relation::RelatedTo, &target.id);
            }
        }
        Ok(change_set.changes.len() - 1)
    }
}

async fn require_room_for_slot(
    ctx: &RequestContext,
    project: &Project,
    replaced: Option<&Memory>,
    new: &Fields,
) -> Result<()> {
    let others = load_slots(ctx, &project.0).await?;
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

/// A page's summary fields. Other memories are shown in the same form.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct PageHead {
    /// The id of the memory that holds the page.
    pub id: String,
    /// The page's path. Null for a memory that is not a page; use its id in place of a path.
    pub path: Option<String>,
    pub project: String,
    pub title: String,
    pub kind: PageKind,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub pinned: bool,
    /// Whether another site has made a conflicting edit. `conflicts` shows both versions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    pub in_conflict: bool,
    /// The latest feedback on this version of the page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedback: Option<Signal>,
    pub updated_at: Time,
}

impl PageHead {
    pub fn marks(&self) -> Marks<'_> {
        Marks { feedback: self.feedback, is_in_conflict: self.in_conflict, ..Marks::default() }
    }
}

impl From<&Memory> for PageHead {
    fn from(memory: &Memory) -> Self {
        let fields = memory.fields();
        let page = Page::from_fields(memory.fields());
        Self {
            id: memory.id.clone(),
            project: Project::from_namespace(&fields.namespace).0,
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
