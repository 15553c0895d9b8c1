//! Registers a skill or a new version of one, from files or from a reflection.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Attachment, AttachmentKind, Kind, MAX_FILES, Memory, Object, OnConflict, Relation, Scope, Tier,
    front_matter, rules,
};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, ChangeSet};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::write::files;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Label;
use super::document::{self, MANIFEST, PARAMETERS, RESOURCES, SkillDocument, SkillFile};
use crate::attachments::common;
use crate::derive::reflection;

const PREVIEW_BYTES: usize = 8 << 10;

#[derive(Serialize, ToSchema)]
pub(super) struct Version {
    namespace: String,
    #[serde(flatten)]
    label: Label,
    /// Whether the request that registered this version was signed.
    signed: bool,
    /// The id of the previous version, which stays readable.
    superseded_id: Option<String>,
}

struct NewSkill {
    /// The name of the request field to report when the text is invalid.
    field: &'static str,
    text: String,
    resources: Vec<SkillFile>,
    namespace: Option<String>,
    scope: Option<Scope>,
    /// For a promoted skill, the reflection that it is made from, followed by that reflection's sources.
    sources: Vec<Memory>,
}

impl NewSkill {
    async fn register(self, ctx: &RequestContext, authorship: Authorship) -> Result<(String, Version)> {
        rules::require(
            self.resources.len() < MAX_FILES,
            "resources",
            format_args!("takes fewer than {MAX_FILES} files"),
        )?;
        let mut files = files::validate_and_screen(
            ctx,
            self.field,
            vec![Attachment::pack(MANIFEST, self.text.as_bytes())?],
        )?;
        let document = SkillDocument::parse(self.field, &files[0].text()?)?;
        files.extend(files::validate_and_screen(
            ctx,
            "resources",
            self.resources.iter().map(SkillFile::to_attachment).collect::<Result<_>>()?,
        )?);
        Attachment::validate_all("resources", &files)?;

        let known = &document.known;
        let default = ctx.app.config.storage.namespace();
        let namespace = self.namespace.or(known.namespace.clone()).unwrap_or_else(|| default.to_owned());
        let previous = find_current_version(ctx, &namespace, &known.name).await?;
        let version = previous.as_ref().map_or(1, |(_, label)| label.version.saturating_add(1));
        let label = Label {
            name: known.name.clone(),
            description: known.description.clone(),
            digest: document.digest(&files)?,
            version,
        };
        let previous = previous.map(|(memory, _)| memory);
        let request = StoreRequest {
            title: Some(format!("skill:{}", label.name)),
            content: common::preview(&label.description, &document.body, PREVIEW_BYTES),
            namespace: Some(namespace.clone()),
            tier: Some(Tier::Long),
            kind: Some(Kind::Instruction),
            scope: self.scope.or(previous.as_ref().map(|it| it.fields().scope())),
            classification: previous.as_ref().and_then(|it| it.fields().classification),
            ..StoreRequest::default()
        };
        let signed = authorship.is_signed();
        let mut draft = match &self.sources[..] {
            [] => Draft {
                grants: previous.iter().flat_map(|it| it.state.grants.clone()).collect(),
                ..Draft::from_request(ctx, request, authorship)?
            },
            sources => derivation::derived_draft(ctx, sources, request, authorship)?,
        };
        // If two callers register the same skill concurrently, the title conflict rejects one of them.
        draft.on_conflict = OnConflict::Error;
        common::attach(&mut draft, AttachmentKind::Skill, &label, files)?;

        let mut change_set = ChangeSet::from_sources(&self.sources);
        for old in previous.iter() {
            change_set.archive(&ctx.caller, old, "superseded");
        }
        let id = change_set.create(&ctx.caller, draft);
        for old in previous.iter() {
            change_set.link(&id, Relation::Supersedes, &old.id);
        }
        for reflection in self.sources.iter().take(1) {
            change_set.link(&id, Relation::DerivedFrom, &reflection.id);
        }
        change_set.commit(ctx).await?;
        Ok((id, Version { namespace, label, signed, superseded_id: previous.map(|old| old.id) }))
    }
}

/// Finds the current version of a skill, which a new version would supersede. Fails if it is another agent's
/// and the caller may not replace it.
async fn find_current_version(
    ctx: &RequestContext,
    namespace: &str,
    name: &str,
) -> Result<Option<(Memory, Label)>> {
    let namespace_only = Some(namespace.to_owned());
    let named = format!(r#""name":"{name}""#);
    let found = common::find_containing::<Label>(ctx, AttachmentKind::Skill, namespace_only, &named).await?;
    let current = found
        .into_iter()
        .filter(|(_, label)| label.name == name)
        .max_by_key(|(it, _)| it.state.owner == ctx.caller.principal);
    match current {
        Some((other, _)) if !ctx.caller.may_merge_into(&other, other.fields()) => {
            let message =
                format!("`{namespace}` has a skill `{name}` that is another agent's; choose another name");
            Err(Error::conflict(message).with("existing_id", other.id))
        }
        own => Ok(own),
    }
}

#[derive(Deserialize, ToSchema)]
pub struct SkillRegisterRequest {
    /// A folder with a SKILL.md. Only the CLI and `ai-memory mcp` can read one.
    folder_path: Option<String>,
    /// The text of a SKILL.md.
    inline_skill: Option<String>,
    /// The skill's other files, each with `path`, `content`, and optionally `encoding: "base64"` and
    /// `executable`.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    resources: Vec<SkillFile>,
    /// A JSON Schema for the skill's parameters.
    #[schema(value_type = Option<Object>)]
    parameters_schema: Option<Object>,
    /// The skill's namespace, overriding the one in its front matter.
    namespace: Option<String>,
    /// The skill's scope. The default is the previous version's, or else as for any memory.
    scope: Option<Scope>,
}

#[derive(Serialize, ToSchema)]
pub struct SkillRegisterResponse {
    registered: bool,
    id: String,
    #[serde(flatten)]
    version: Version,
}

pub(super) async fn register(
    ctx: RequestContext,
    input: SkillRegisterRequest,
) -> Result<SkillRegisterResponse> {
    let SkillRegisterRequest { folder_path, inline_skill, resources, parameters_schema, namespace, scope } =
        input;
    let field = "inline_skill";
    rules::require(
        folder_path.is_none(),
        "folder_path",
        "a server opens no folder for its callers; send `inline_skill` and `resources`",
    )?;
    let mut text =
        inline_skill.ok_or_else(|| Error::invalid(field, "is required, unless `folder_path` is given"))?;
    if let Some(schema) = parameters_schema.map(Value::from) {
        document::check_parameters(&schema)?;
        let (mut about, body) = front_matter::split(field, &text)?;
        about.insert(PARAMETERS.to_owned(), schema);
        text = front_matter::join(&about.into(), &body)?;
    }
    let skill = NewSkill { field, text, resources, namespace, scope, sources: Vec::new() };
    let (id, version) = skill.register(&ctx, Authorship::verify_composed(&ctx).await?).await?;
    Ok(SkillRegisterResponse { registered: true, id, version })
}

#[derive(Deserialize, ToSchema)]
pub struct SkillPromoteRequest {
    reflection_id: String,
    /// The skill's name: words of a-z and 0-9, joined by hyphens.
    skill_name: String,
    /// When to use the skill.
    skill_description: String,
    /// A JSON Schema for the skill's parameters.
    #[schema(value_type = Option<Object>)]
    parameters_schema: Option<Object>,
}

#[derive(Serialize, ToSchema)]
pub struct SkillPromoteResponse {
    promoted: bool,
    skill_id: String,
    #[serde(flatten)]
    version: Version,
    sources_attached: usize,
    derived_from_reflection_id: String,
    original_reflection_depth: u32,
}

pub(super) async fn promote(ctx: RequestContext, input: SkillPromoteRequest) -> Result<SkillPromoteResponse> {
    let field = "reflection_id";
    document::check_name("skill_name", &input.skill_name)?;
    document::check_description("skill_description", &input.skill_description)?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let reflection = derivation::load_sources(&ctx, field, &[input.reflection_id]).await?.remove(0);
    reflection::require_reflection(field, &reflection)?;
    let fields = reflection.fields();
    let derived_from_reflection_id = reflection.id.clone();
    let depth = fields.reflection_depth;
    let least = ctx.caller.acl.standards.features(&fields.namespace).skill_promotion_min_depth;
    rules::require(depth >= least, field, format_args!("has the depth {depth}, and a skill needs {least}"))?;

    let sources = reflection::load_sources(&ctx, &reflection.id).await?;
    let reference = |(place, source): (usize, &Memory)| {
        let text = format!("# {}\n\n{}\n", source.fields().title, source.fields().content);
        SkillFile::new(format!("{RESOURCES}references/source_{place}.md"), text.into(), false)
    };
    let mut about = json!({
        "namespace": fields.namespace, "name": input.skill_name, "description": input.skill_description,
        "derived_from_reflection_id": reflection.id, "original_reflection_depth": depth,
    });
    if let Some(schema) = input.parameters_schema.map(Value::from) {
        document::check_parameters(&schema)?;
        about[PARAMETERS] = schema;
    }
    let text = front_matter::join(&about, &fields.content)?;
    let sources_attached = sources.len();
    let resources = sources.iter().enumerate().map(reference).collect();
    let skill = NewSkill {
        field,
        text,
        resources,
        namespace: None,
        scope: None,
        sources: [vec![reflection], sources].concat(),
    };
    let (skill_id, version) = skill.register(&ctx, authorship).await?;
    Ok(SkillPromoteResponse {
        promoted: true,
        skill_id,
        version,
        sources_attached,
        derived_from_reflection_id,
        original_reflection_depth: depth,
    })
}
