//! A new skill, or a new version: from files, or from a reflection.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Attachment, Carrier, Kind, MAX_FILES, Memory, Object, OnConflict, Relation, Scope, Tier, front_matter,
    rules,
};
use ai_memory_engine::app::Call;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, Bundle};
use ai_memory_engine::write::draft::Draft;
use ai_memory_engine::write::files;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Label;
use super::document::{self, Document, MANIFEST, PARAMETERS, RESOURCES, SkillFile};
use crate::attachments::carried;
use crate::derive::reflection;

const PREVIEW_BYTES: usize = 8 << 10;

#[derive(Serialize, ToSchema)]
pub(super) struct Version {
    namespace: String,
    #[serde(flatten)]
    label: Label,
    /// Whether the request was.
    signed: bool,
    /// The version before, which stays readable.
    superseded_id: Option<String>,
}

struct NewSkill {
    /// The input's field that a fault in the text is blamed on.
    field: &'static str,
    text: String,
    resources: Vec<SkillFile>,
    namespace: Option<String>,
    scope: Option<Scope>,
    /// The reflection that it is made of, and then that one's sources.
    sources: Vec<Memory>,
}

impl NewSkill {
    async fn register(self, call: &Call, authorship: Authorship) -> Result<(String, Version)> {
        rules::require(
            self.resources.len() < MAX_FILES,
            "resources",
            format_args!("takes fewer than {MAX_FILES} files"),
        )?;
        let mut files =
            files::screened(call, self.field, vec![Attachment::pack(MANIFEST, self.text.as_bytes())?])?;
        let document = Document::parse(self.field, &files[0].text()?)?;
        files.extend(files::screened(
            call,
            "resources",
            self.resources.iter().map(SkillFile::packed).collect::<Result<_>>()?,
        )?);
        Attachment::check_all("resources", &files)?;

        let (known, default) = (&document.known, call.app.config.storage.namespace());
        let namespace = self.namespace.or(known.namespace.clone()).unwrap_or_else(|| default.to_owned());
        let earlier = current(call, &namespace, &known.name).await?;
        let version = earlier.as_ref().map_or(1, |(_, label)| label.version.saturating_add(1));
        let label = Label {
            name: known.name.clone(),
            description: known.description.clone(),
            digest: document.digest(&files)?,
            version,
        };
        let earlier = earlier.map(|(memory, _)| memory);
        let write = json!({
            "title": format!("skill:{}", label.name), "content": carried::preview(&label.description, &document.body, PREVIEW_BYTES),
            "namespace": namespace, "tier": Tier::Long, "kind": Kind::Instruction,
            "scope": self.scope.or(earlier.as_ref().map(|it| it.fields().scope())),
            "classification": earlier.as_ref().and_then(|it| it.fields().classification),
        });
        let signed = authorship.is_signed();
        let mut draft = match &self.sources[..] {
            [] => Draft {
                grants: earlier.iter().flat_map(|it| it.state.grants.clone()).collect(),
                ..Draft::composed(call, write, authorship)?
            },
            sources => derivation::draft(call, sources, write, authorship)?,
        };
        // So that of two who register at once, one is refused.
        draft.on_conflict = OnConflict::Error;
        carried::attach(&mut draft, Carrier::Skill, &label, files)?;

        let mut bundle = Bundle::resting_on(&self.sources);
        earlier.iter().for_each(|old| bundle.archive(&call.caller, old, "superseded"));
        let id = bundle.create(&call.caller, draft);
        earlier.iter().for_each(|old| bundle.link(&id, Relation::Supersedes, &old.id));
        self.sources
            .iter()
            .take(1)
            .for_each(|reflection| bundle.link(&id, Relation::DerivedFrom, &reflection.id));
        bundle.commit(call).await?;
        Ok((id, Version { namespace, label, signed, superseded_id: earlier.map(|old| old.id) }))
    }
}

/// The version that a new one would follow.
async fn current(call: &Call, namespace: &str, name: &str) -> Result<Option<(Memory, Label)>> {
    let (namespace_only, named) = (Some(namespace.to_owned()), format!(r#""name":"{name}""#));
    let found = carried::mentioning::<Label>(call, Carrier::Skill, namespace_only, &named).await?;
    let current = found
        .into_iter()
        .filter(|(_, label)| label.name == name)
        .max_by_key(|(it, _)| it.state.owner == call.caller.principal);
    match current {
        Some((other, _)) if !call.caller.may_merge_into(&other, other.fields()) => {
            let message =
                format!("`{namespace}` has a skill `{name}` that is another agent's; choose another name");
            Err(Error::conflict(message).with("existing_id", other.id))
        }
        own => Ok(own),
    }
}

#[derive(Deserialize, ToSchema)]
pub(super) struct Registration {
    /// A folder with a SKILL.md. Only the CLI and `ai-memory mcp` can read one.
    folder_path: Option<String>,
    /// The text of a SKILL.md.
    inline_skill: Option<String>,
    /// Its other files, each with `path` and `content`, and maybe `encoding: "base64"` and `executable`.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    resources: Vec<SkillFile>,
    /// A JSON Schema for its parameters.
    #[schema(value_type = Option<Object>)]
    parameters_schema: Option<Object>,
    /// Instead of the one in its front matter.
    namespace: Option<String>,
    /// That of the version before by default, or else as for any memory.
    scope: Option<Scope>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct RegisteredSkill {
    registered: bool,
    id: String,
    #[serde(flatten)]
    version: Version,
}

pub(super) async fn register(call: Call, input: Registration) -> Result<RegisteredSkill> {
    let Registration { folder_path, inline_skill, resources, parameters_schema, namespace, scope } = input;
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
    let (id, version) =
        skill.register(&call, Authorship::of_composition(&call, "skill_register").await?).await?;
    Ok(RegisteredSkill { registered: true, id, version })
}

#[derive(Deserialize, ToSchema)]
pub(super) struct SkillPromotion {
    reflection_id: String,
    /// Words of a-z and 0-9, with hyphens between.
    skill_name: String,
    /// When to use it.
    skill_description: String,
    /// A JSON Schema for its parameters.
    #[schema(value_type = Option<Object>)]
    parameters_schema: Option<Object>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct PromotedSkill {
    promoted: bool,
    skill_id: String,
    #[serde(flatten)]
    version: Version,
    sources_attached: usize,
    derived_from_reflection_id: String,
    original_reflection_depth: u32,
}

pub(super) async fn promote(call: Call, input: SkillPromotion) -> Result<PromotedSkill> {
    let field = "reflection_id";
    document::check_name("skill_name", &input.skill_name)?;
    document::check_description("skill_description", &input.skill_description)?;
    let authorship = Authorship::of_composition(&call, "skill_promote_from_reflection").await?;
    let reflection = derivation::sources(&call, field, &[input.reflection_id]).await?.remove(0);
    reflection::require_one(field, &reflection)?;
    let (fields, derived_from_reflection_id) = (reflection.fields(), reflection.id.clone());
    let (depth, least) = (
        fields.reflection_depth,
        call.caller.roster.standards.features(&fields.namespace).skill_promotion_min_depth,
    );
    rules::require(depth >= least, field, format_args!("has the depth {depth}, and a skill needs {least}"))?;

    let sources = reflection::sources_of(&call, &reflection.id).await?;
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
    let (text, sources_attached) = (front_matter::join(&about, &fields.content)?, sources.len());
    let resources = sources.iter().enumerate().map(reference).collect();
    let skill = NewSkill {
        field,
        text,
        resources,
        namespace: None,
        scope: None,
        sources: [vec![reflection], sources].concat(),
    };
    let (skill_id, version) = skill.register(&call, authorship).await?;
    Ok(PromotedSkill {
        promoted: true,
        skill_id,
        version,
        sources_attached,
        derived_from_reflection_id,
        original_reflection_depth: depth,
    })
}
