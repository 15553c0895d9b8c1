//! Personas: profiles that the LLM writes from the reflections on one entity.

use std::cmp::Reverse;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    AttestLevel, DEFAULT_NAMESPACE, Family, Kind, Memory, Relation, Tier, Time, into_object, metadata, rules,
};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::assistant::{Assistant, Prompt, gist};
use ai_memory_engine::ops::links;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, ChangeSet};
use ai_memory_engine::write::draft::StoreRequest;
use ai_memory_search::Query;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::reflection;

const FAMILY: &str = "_persona";
const MAX_SOURCES: usize = 20;

pub const PERSONA: OpId<PersonaRequest, PersonaResponse> = OpId::new("persona");
pub const PERSONA_GENERATE: OpId<PersonaRequest, PersonaGenerateResponse> = OpId::new("persona_generate");

pub fn ops() -> Vec<Op> {
    let example = json!({ "entity_id": "prices", "namespace": "shop/billing" });
    vec![
        Op::new(PERSONA, Access::Read, "Read an entity's persona", persona)
            .route(Method::Get, "/persona")
            .tool(Family::Power)
            .command("persona", &["entity_id"])
            .example(example.clone()),
        Op::new(PERSONA_GENERATE, Access::Write, "Have the LLM write an entity's persona", generate)
            .route(Method::Post, "/persona")
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Power)
            .example(example),
    ]
}

#[derive(Deserialize, ToSchema)]
pub struct PersonaRequest {
    /// The entity that the persona describes.
    entity_id: String,
    /// The namespace to read. By default all are read, and a new persona goes to `global`.
    namespace: Option<String>,
}

impl PersonaRequest {
    /// Finds the entity's newest persona that the caller can see, preferring the caller's own.
    async fn find_latest(&self, ctx: &RequestContext) -> Result<Option<Memory>> {
        rules::short_text("entity_id", &self.entity_id)?;
        let query =
            memories::of_family(FilterParams::in_namespace(self.namespace.clone()).into_sql(ctx)?, FAMILY);
        let query = memories::state_contains(query, &format!(r#""entity_id":{}"#, json!(self.entity_id)));
        let mut found = ctx.read().await?.map(query, memories::decode).await?;
        found.retain(|it| {
            it.fields().persona_version.is_some() && it.fields().entity_id.as_ref() == Some(&self.entity_id)
        });
        Ok(found
            .into_iter()
            .max_by_key(|it| (it.state.owner == ctx.caller.principal, it.fields().created_at.instant)))
    }

    /// Finds the reflections that have this entity's id or mention it, newest first.
    async fn find_reflections(&self, ctx: &RequestContext) -> Result<Vec<Memory>> {
        rules::short_text("entity_id", &self.entity_id)?;
        let mut found =
            reflection::search_reflections(ctx, &Query::everything(), self.namespace.clone()).await?;
        found.retain(|it| it.fields().entity_id.as_ref() == Some(&self.entity_id));
        found.extend(
            reflection::search_reflections(
                ctx,
                &Query::all_words_literal(&self.entity_id),
                self.namespace.clone(),
            )
            .await?,
        );
        found.sort_by_cached_key(|it| (Reverse(it.fields().created_at.instant), it.id.clone()));
        found.dedup_by(|a, b| a.id == b.id);
        Ok(found)
    }

    async fn generate(&self, ctx: &RequestContext, authorship: Authorship) -> Result<Memory> {
        let entity_id = &self.entity_id;
        let mut sources = self.find_reflections(ctx).await?;
        sources.retain(|source| Assistant::if_configured(ctx).is_none_or(|it| it.may_read(source.fields())));
        sources.truncate(MAX_SOURCES);
        if sources.is_empty() {
            return Err(Error::not_found(format_args!("a reflection on `{entity_id}`")));
        }
        let prompt = Prompt {
            task: "persona",
            role: "You write a profile from notes, and add nothing that they do not say.",
            data: json!({ "subject": entity_id, "notes": Value::from_iter(sources.iter().map(gist)) }),
            request: r#"Write a short profile of the subject in Markdown, as {"text": "..."}."#,
        };
        let body = Assistant::required(ctx)?.ask_for_text(prompt).await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
        let earlier = Self { entity_id: entity_id.clone(), namespace: Some(namespace.clone()) }
            .find_latest(ctx)
            .await?;
        let version =
            earlier.as_ref().and_then(|it| it.fields().persona_version).unwrap_or(0).saturating_add(1);
        let request = StoreRequest {
            title: Some(format!("__persona_{entity_id}_v{version}")),
            content: body,
            namespace: Some(namespace),
            tier: Some(Tier::Long),
            kind: Some(Kind::Persona),
            entity_id: Some(entity_id.clone()),
            metadata: into_object(json!({ (metadata::FAMILY.name): FAMILY })),
            ..StoreRequest::default()
        };
        let mut draft = derivation::derived_draft(ctx, &sources, request, authorship)?;
        let mut change_set = ChangeSet::from_sources(&sources);
        draft.fields.persona_version = Some(version);
        if let Some(own) = earlier.filter(|it| it.state.owner == ctx.caller.principal) {
            change_set.archive(&ctx.caller, &own, "superseded");
        }
        change_set.derive(ctx, draft, Relation::DerivedFrom).await
    }
}

/// Regenerates the entity's persona if, with this reflection, there are as many new reflections as the policy
/// requires. Returns the new persona's id.
pub(crate) async fn regenerate_by_policy(
    ctx: &RequestContext,
    reflection: &Memory,
    authorship: Authorship,
) -> Result<Option<String>> {
    let fields = reflection.fields();
    let every = ctx.caller.acl.standards.features(&fields.namespace).auto_persona_trigger_every_n_memories;
    let Some(entity_id) = fields.entity_id.clone().filter(|_| every > 0) else { return Ok(None) };
    let request = PersonaRequest { entity_id, namespace: Some(fields.namespace.clone()) };
    let since = request.find_latest(ctx).await?.map(|persona| persona.fields().created_at.instant);
    let fresh = request
        .find_reflections(ctx)
        .await?
        .iter()
        .filter(|it| Some(it.fields().created_at.instant) > since)
        .count();
    if fresh < every {
        Ok(None)
    } else {
        request.generate(ctx, authorship).await.map(|persona| Some(persona.id))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Persona {
    pub id: String,
    pub entity_id: Option<String>,
    pub namespace: String,
    pub body_md: String,
    /// The ids of the reflections that the persona was made from.
    pub sources: Vec<String>,
    pub generated_at: Time,
    pub version: Option<u32>,
    pub attest_level: AttestLevel,
}

impl Persona {
    async fn load(ctx: &RequestContext, Memory { id, state, .. }: Memory) -> Result<Self> {
        let traversal = Traversal {
            relations: &[Relation::DerivedFrom],
            include_archived: true,
            ..Traversal::new(ctx.caller.viewer())
        };
        Ok(Self {
            sources: links::neighbours(ctx, &traversal, LinkDirection::Out, &id)
                .await?
                .into_iter()
                .map(|it| it.id)
                .collect(),
            id,
            attest_level: state.attest_level(),
            entity_id: state.fields.entity_id,
            namespace: state.fields.namespace,
            body_md: state.fields.content,
            generated_at: state.fields.created_at.instant,
            version: state.fields.persona_version,
        })
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PersonaResponse {
    pub persona: Option<Persona>,
}

async fn persona(ctx: RequestContext, request: PersonaRequest) -> Result<PersonaResponse> {
    let Some(latest) = request.find_latest(&ctx).await? else {
        return Ok(PersonaResponse { persona: None });
    };
    Ok(PersonaResponse { persona: Some(Persona::load(&ctx, latest).await?) })
}

string_enum! {
    NamespaceScope { Single, CrossNamespace }
}

#[derive(Serialize, ToSchema)]
pub struct PersonaGenerateResponse {
    persona: Persona,
    regenerated: bool,
    namespace_scope: NamespaceScope,
}

async fn generate(ctx: RequestContext, mut request: PersonaRequest) -> Result<PersonaGenerateResponse> {
    request.namespace.take_if(|namespace| namespace.is_empty());
    let made = request.generate(&ctx, Authorship::verify_composed(&ctx).await?).await?;
    let namespace_scope =
        if request.namespace.is_some() { NamespaceScope::Single } else { NamespaceScope::CrossNamespace };
    Ok(PersonaGenerateResponse {
        persona: Persona::load(&ctx, made).await?,
        regenerated: true,
        namespace_scope,
    })
}
