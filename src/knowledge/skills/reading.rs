//! Operations that list skills, and read a skill's text, one of its files, or all of them.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Attachment, AttachmentKind, Memory, Object, Time, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{RequestContext, With};
use ai_memory_store::tables::memories::Pager;
use ai_memory_store::tables::recalls::RecallLogEntry;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::document::{RESOURCES, SkillFile};
use super::{Label, SkillIdRequest};
use crate::attachments::common;

const ROWS_PER_PAGE: usize = 256;

#[derive(Deserialize, ToSchema)]
pub struct SkillListRequest {
    /// Only skills in this namespace.
    namespace: Option<String>,
    /// Text that the skill's name or description must contain, ignoring case.
    filter: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ListedSkill {
    pub id: String,
    pub namespace: String,
    pub owner: String,
    #[serde(flatten)]
    pub label: Label,
}

impl ListedSkill {
    fn new(Memory { id, state, .. }: Memory, label: Label) -> Self {
        Self { id, namespace: state.fields.namespace, owner: state.owner, label }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SkillListResponse {
    pub count: usize,
    pub skills: Vec<ListedSkill>,
    /// Whether there are more skills than one page holds.
    pub truncated: bool,
}

pub(super) async fn list(
    ctx: RequestContext,
    SkillListRequest { namespace, filter }: SkillListRequest,
) -> Result<SkillListResponse> {
    let wanted = filter.unwrap_or_default().to_lowercase();
    let limit = ctx.app.config.limits.max_page_size;
    let fits = |label: &Label| {
        [&label.name, &label.description].iter().any(|text| text.to_lowercase().contains(&wanted))
    };
    let mut pages = Pager::for_selective_query(
        common::select_visible(&ctx, AttachmentKind::Skill, namespace)?,
        ROWS_PER_PAGE,
    );
    let mut skills = Vec::new();
    while skills.len() <= limit
        && let Some(page) = pages.next(ctx.read().await?).await?
    {
        let listed = |memory: Memory| {
            common::read_label(&memory, AttachmentKind::Skill)
                .filter(fits)
                .map(|label| ListedSkill::new(memory, label))
        };
        skills.extend(page.into_iter().filter_map(listed));
    }
    skills.sort_by(|a, b| (&a.namespace, &a.label.name).cmp(&(&b.namespace, &b.label.name)));
    let truncated = skills.len() > limit;
    skills.truncate(limit);
    Ok(SkillListResponse { count: skills.len(), skills, truncated })
}

string_enum! {
    /// The kind of a skill's file, by its folder: `script` in `scripts`, `reference` in `references`, and
    /// otherwise `asset`.
    ResourceKind { Script, Reference, Asset }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Resource {
    pub resource_path: String,
    pub resource_kind: ResourceKind,
    pub digest: String,
    pub size: usize,
}

impl Resource {
    fn from_attachment(file: &Attachment) -> Self {
        let path = file.path.strip_prefix(RESOURCES).unwrap_or(&file.path);
        let resource_kind = match path.split_once('/') {
            Some(("scripts", _)) => ResourceKind::Script,
            Some(("references", _)) => ResourceKind::Reference,
            _ => ResourceKind::Asset,
        };
        Self { resource_path: path.to_owned(), resource_kind, digest: file.sha256.clone(), size: file.size }
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Invocation {
    /// The id of this use of the skill. Pass it to `recall_observations` as `recall_id`.
    pub event_id: String,
    pub recorded_at: Time,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SkillGetResponse {
    #[serde(flatten)]
    pub listed: ListedSkill,
    pub body: String,
    /// Whether this is the skill's latest version.
    pub current: bool,
    /// The skill's front matter, including any `parameters_schema`.
    #[schema(value_type = Object)]
    pub metadata: Object,
    pub resources: Vec<Resource>,
    pub invocation_record: Invocation,
}

pub(super) async fn get(ctx: RequestContext, target: SkillIdRequest) -> Result<SkillGetResponse> {
    let skill = target.load(&ctx).await?;
    let tenant = ctx.caller.tenant;
    let invocation_record =
        Invocation { event_id: uuid::Uuid::new_v4().to_string(), recorded_at: Time::now() };
    ctx.app.recalls.record(
        tenant,
        RecallLogEntry {
            id: invocation_record.event_id.clone(),
            principal: ctx.caller.principal.clone(),
            observed_at: invocation_record.recorded_at,
            retriever: AttachmentKind::Skill.to_string(),
            hits: vec![(skill.memory.id.clone(), 1.0)],
        },
    );
    ctx.app.accesses.record(tenant, skill.is_current().then(|| skill.memory.id.clone()).into_iter());
    Ok(SkillGetResponse {
        current: skill.is_current(),
        resources: skill.resources().map(Resource::from_attachment).collect(),
        listed: ListedSkill::new(skill.memory, skill.label),
        body: skill.document.body,
        metadata: skill.document.front_matter,
        invocation_record,
    })
}

#[derive(Deserialize, ToSchema)]
pub struct SkillResourceRequest {
    /// The file's path, as `skill_get` lists it.
    resource_path: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SkillResourceResponse {
    #[serde(flatten)]
    pub resource: Resource,
    #[serde(flatten)]
    pub file: SkillFile,
    /// Always true, because a file that does not match its digest causes an error.
    pub digest_verified: bool,
}

pub(super) async fn resource(
    ctx: RequestContext,
    With(target, SkillResourceRequest { resource_path }): With<SkillIdRequest, SkillResourceRequest>,
) -> Result<SkillResourceResponse> {
    let skill = target.load(&ctx).await?;
    let at = |path: &String| skill.resources().find(|file| file.path == *path);
    let file = at(&format!("{RESOURCES}{resource_path}")).or_else(|| at(&resource_path));
    let file = file.ok_or_else(|| Error::not_found(format_args!("the resource `{resource_path:.255}`")))?;
    Ok(SkillResourceResponse {
        resource: Resource::from_attachment(file),
        file: SkillFile::from_attachment(file)?,
        digest_verified: true,
    })
}

#[derive(Deserialize, ToSchema)]
pub struct SkillExportRequest {
    /// A new or empty folder to export to. Only the CLI and `ai-memory mcp` support this.
    target_folder: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct SkillExportResponse {
    exported: bool,
    digest: String,
    resources_exported: usize,
    /// The paths of the exported files.
    files: Vec<String>,
    /// The exported files with their contents, unless they were written to `target_folder`.
    contents: Vec<SkillFile>,
}

pub(super) async fn export(
    ctx: RequestContext,
    With(target, SkillExportRequest { target_folder }): With<SkillIdRequest, SkillExportRequest>,
) -> Result<SkillExportResponse> {
    let advice =
        "a server writes no folder for its callers; leave this out, and take the files from `contents`";
    rules::require(target_folder.is_none(), "target_folder", advice)?;
    let skill = target.load(&ctx).await?;
    Ok(SkillExportResponse {
        exported: true,
        resources_exported: skill.resources().count(),
        files: skill.files.iter().map(|file| file.path.clone()).collect(),
        contents: skill.files.iter().map(SkillFile::from_attachment).collect::<Result<_>>()?,
        digest: skill.label.digest,
    })
}
