//! Skills: versioned bundles of a SKILL.md and its files. Paths in this module are relative to the skill, and
//! never refer to the local file system.

mod composition;
pub mod document;
mod reading;
mod registration;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Attachment, AttachmentKind, Family, Memory, Time};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::lookup::find;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::revisions;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::attachments::common;
use composition::{SkillComposeRequest, SkillComposeResponse};
use document::SkillDocument;
use reading::{
    SkillExportRequest, SkillExportResponse, SkillGetResponse, SkillListRequest, SkillListResponse,
    SkillResourceRequest, SkillResourceResponse,
};
use registration::{SkillPromoteRequest, SkillPromoteResponse, SkillRegisterRequest, SkillRegisterResponse};

pub use document::{MANIFEST, SkillFile};

pub const SKILL_REGISTER: OpId<SkillRegisterRequest, SkillRegisterResponse> = OpId::new("skill_register");
pub const SKILL_LIST: OpId<SkillListRequest, SkillListResponse> = OpId::new("skill_list");
pub const SKILL_GET: OpId<SkillIdRequest, SkillGetResponse> = OpId::new("skill_get");
pub const SKILL_RESOURCE: OpId<With<SkillIdRequest, SkillResourceRequest>, SkillResourceResponse> =
    OpId::new("skill_resource");
pub const SKILL_EXPORT: OpId<With<SkillIdRequest, SkillExportRequest>, SkillExportResponse> =
    OpId::new("skill_export");
pub const SKILL_PROMOTE_FROM_REFLECTION: OpId<SkillPromoteRequest, SkillPromoteResponse> =
    OpId::new("skill_promote_from_reflection");
pub const SKILL_COMPOSITIONAL_CONTEXT: OpId<With<SkillIdRequest, SkillComposeRequest>, SkillComposeResponse> =
    OpId::new("skill_compositional_context");

pub fn ops() -> Vec<Op> {
    let by_id = json!({ "skill_id": EXAMPLE_ID });
    let old_id = &[("id", "skill_id")];
    let skill = "---\nname: round-prices\ndescription: Round an invoice\n---\nRound once, at the end.";
    vec![
        Op::new(SKILL_REGISTER, Access::Write, "Add a skill, or a version of one", registration::register)
            .route(Method::Post, "/skill/register")
            .authoring(Authoring::Edits)
            .holdable()
            .large_body()
            .aliases(&[("manifest", "folder_path"), ("inline", "inline_skill")])
            .tool(Family::Other)
            .command("skill register", &[])
            .prints("registered {name} as {id}, version {version}, in {namespace}")
            .example(json!({ "inline_skill": skill, "resources": [{ "path": "resources/rates.csv", "content": "vat,20" }] })),
        Op::new(SKILL_LIST, Access::Read, "List the current skills", reading::list)
            .reads_a_project()
.route(Method::Get, "/skill/list")
            .tool(Family::Other)
            .command("skill list", &[]),
        Op::new(SKILL_GET, Access::Read, "Read a skill", reading::get)
            .route(Method::Get, "/skill/{skill_id}")
            .aliases(old_id)
            .tool(Family::Other)
            .command("skill get", &[])
            .example(by_id.clone()),
        Op::new(SKILL_RESOURCE, Access::Read, "Read a skill's file", reading::resource)
            .route(Method::Get, "/skill/{skill_id}/resource")
            .aliases(&[("id", "skill_id"), ("path", "resource_path")])
            .tool(Family::Other)
            .command("skill resource", &[])
            .example(json!({ "skill_id": EXAMPLE_ID, "resource_path": "rates.csv" })),
        Op::new(SKILL_EXPORT, Access::Read, "Get all of a skill's files", reading::export)
            .route(Method::Post, "/skill/{skill_id}/export")
            .aliases(&[("id", "skill_id"), ("output", "target_folder")])
            .tool(Family::Other)
            .command("skill export", &[])
            .example(by_id.clone()),
        Op::new(SKILL_PROMOTE_FROM_REFLECTION, Access::Write, "Make a skill of a reflection", registration::promote)
            .route(Method::Post, "/skill/{reflection_id}/promote")
            .authoring(Authoring::Edits)
            .holdable()
            .aliases(&[("id", "reflection_id"), ("name", "skill_name"), ("description", "skill_description")])
            .tool(Family::Other)
            .command("skill promote", &[])
            .prints("made the skill {name} as {skill_id}, version {version}, in {namespace}")
            .example(json!({ "reflection_id": EXAMPLE_ID, "skill_name": "exact-money", "skill_description": "Keep money exact" })),
        Op::new(SKILL_COMPOSITIONAL_CONTEXT, Access::Read, "Read a skill with its reflections", composition::compose)
            .route(Method::Post, "/skill/{skill_id}/compose")
            .aliases(old_id)
            .tool(Family::Other)
            .command("skill compose", &[])
            .example(by_id),
    ]
}

/// The summary of a skill that a list shows without reading the skill's files.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct Label {
    pub name: String,
    pub description: String,
    /// The SHA-256 of the skill's front matter, body and files.
    pub digest: String,
    pub version: u32,
}

#[derive(Deserialize, ToSchema)]
pub struct SkillIdRequest {
    /// The id of any version of the skill, or a unique prefix of it.
    skill_id: String,
}

struct Skill {
    memory: Memory,
    label: Label,
    document: SkillDocument,
    /// All of the skill's files, including SKILL.md.
    files: Vec<Attachment>,
}

impl SkillIdRequest {
    async fn load(&self, ctx: &RequestContext) -> Result<Skill> {
        let memory = find(ctx, "skill_id", &self.skill_id).await?;
        let missing = || Error::not_found(format_args!("skill `{}`", self.skill_id));
        let mut label: Label = common::read_label(&memory, AttachmentKind::Skill).ok_or_else(missing)?;
        let files = revisions::files_of(&mut ctx.read().await?, &memory).await?;
        let document = SkillDocument::parse(
            "skill_id",
            &files.iter().find(|file| file.path == MANIFEST).ok_or_else(missing)?.text()?,
        )?;
        label.digest = document.digest(&files)?;
        Ok(Skill { memory, label, document, files })
    }
}

impl Skill {
    fn is_current(&self) -> bool {
        self.memory.is_live(Time::now())
    }

    fn resources(&self) -> impl Iterator<Item = &Attachment> {
        self.files.iter().filter(|file| file.path != MANIFEST)
    }
}
