//! Reflections: memories that draw conclusions from other memories, up to a depth that policy limits.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::{Family, Kind, Memory, Object, Relation, Scope, Tier, metadata, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::assistant::LlmOutcome;
use ai_memory_engine::lookup::find;
use ai_memory_engine::ops::links;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::top_hits;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, ChangeSet};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::write::{confidence, invalidation};
use ai_memory_search::{Filter, Query};
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::revisions;
use ai_memory_store::tables::traversal::{LinkDirection, Traversal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::{personas, reflection_files};
use crate::MemoryIdRequest;

const MAX_SOURCES: usize = 100;
/// The maximum number of reflections that are considered for a persona or a skill.
const MAX_SEARCHED: usize = 1000;

pub const REFLECT: OpId<With<ReflectSourcesParams, ReflectRequest>, ReflectResponse> = OpId::new("reflect");
pub const REFLECTION_ORIGIN: OpId<MemoryIdRequest, ReflectionOriginResponse> = OpId::new("reflection_origin");
pub const DEPENDENTS_OF_INVALIDATED: OpId<MemoryIdRequest, DependentsResponse> =
    OpId::new("dependents_of_invalidated");

pub fn ops() -> Vec<Op> {
    let of_one = json!({ "memory_id": EXAMPLE_ID });
    vec![
        Op::new(REFLECT, Access::Write, "Store an insight, linked to its sources", reflect)
            .route(Method::Post, "/memory_reflect")
            .for_users()
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Power)
            .command("reflect", &[])
            .prints("stored the reflection {id} in {namespace}, at depth {reflection_depth} ({scope})")
            .example(json!({ "source_ids": [EXAMPLE_ID], "title": "Money is exact", "content": "We never use floats for money." })),
        Op::new(REFLECTION_ORIGIN, Access::Read, "Say where a reflection was made", origin)
            .route(Method::Post, "/memory_reflection_origin")
            .tool(Family::Power)
            .command("reflection-origin", &[])
            .example(of_one.clone()),
        Op::new(DEPENDENTS_OF_INVALIDATED, Access::Read, "List the reflections on a memory", dependents)
            .route(Method::Post, "/memory_dependents_of_invalidated")
            .tool(Family::Power)
            .command("dependents-of-invalidated", &[])
            .example(of_one),
    ]
}

/// Searches the live reflections that the caller can see.
pub(crate) async fn search_reflections(
    ctx: &RequestContext,
    query: &Query,
    namespace: Option<String>,
) -> Result<Vec<Memory>> {
    let filter = Filter {
        kinds: vec![Kind::Reflection],
        ..FilterParams::in_namespace(namespace).into_index_filter(ctx)?
    };
    Ok(top_hits(ctx, query, &filter, MAX_SEARCHED).await?.into_iter().map(|found| found.memory).collect())
}

/// Loads the sources of a reflection that the caller can see, including archived ones.
pub(crate) async fn load_sources(ctx: &RequestContext, id: &str) -> Result<Vec<Memory>> {
    let traversal = Traversal {
        relations: &[Relation::ReflectsOn],
        include_archived: true,
        ..Traversal::new(ctx.caller.viewer())
    };
    links::neighbours(ctx, &traversal, LinkDirection::Out, id).await
}

pub(crate) fn require_reflection(field: &str, memory: &Memory) -> Result<()> {
    let kind = memory.fields().memory_kind;
    rules::require(
        kind == Kind::Reflection,
        field,
        format_args!("must be a reflection, and its kind is {kind}"),
    )
}

/// Drafts a reflection on `sources`, and fails if it would exceed the namespace's depth limit. `write` has
/// the same fields as the input of `store`.
pub(crate) async fn draft(
    ctx: &RequestContext,
    sources: &[Memory],
    mut request: StoreRequest,
    authorship: Authorship,
) -> Result<Draft> {
    request.kind = Some(Kind::Reflection);
    let mut draft = derivation::derived_draft(ctx, sources, request, authorship)?;
    let deepest = sources.iter().map(|it| it.fields().reflection_depth).max();
    let namespace = &draft.fields.namespace;
    let depth = deepest.unwrap_or(0).saturating_add(1);
    let cap = ctx.caller.acl.standards.features(namespace).max_reflection_depth;
    if depth > cap {
        let message = format!("this reflection would have the depth {depth}, and `{namespace}` allows {cap}");
        return Err(Error::new(Code::ReflectionDepthExceeded, message)
            .with("attempted", depth)
            .with("cap", cap));
    }
    draft.fields.reflection_depth = depth;
    confidence::assess(ctx, &mut draft.fields).await?;
    Ok(draft)
}

#[derive(Deserialize, ToSchema)]
pub struct ReflectSourcesParams {
    /// The ids of 1 to 100 memories to reflect on.
    source_ids: Vec<String>,
    /// The reflection's depth. If given, it must be the deepest source's depth plus 1.
    depth: Option<u32>,
    /// The id of the calling agent.
    agent_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReflectRequest {
    /// The reflection's title. The default is the start of `content`.
    title: Option<String>,
    content: String,
    /// The reflection's namespace. The default is the first source's namespace.
    namespace: Option<String>,
    tier: Option<Tier>,
    /// The reflection's scope, never wider than its sources'. It defaults as for any memory.
    scope: Option<Scope>,
    /// Words to filter by later.
    tags: Option<Vec<String>>,
    /// The priority, from 1 to 10.
    priority: Option<i64>,
    /// The confidence, from 0 to 1.
    confidence: Option<f64>,
    /// Any JSON object.
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    /// The entity that the reflection is about, used to build personas.
    entity_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReflectResponse {
    pub id: String,
    pub reflection_depth: u32,
    pub reflects_on: Vec<String>,
    pub namespace: String,
    /// The reflection's scope. Nobody can read the reflection who cannot read all of its sources.
    pub scope: Scope,
    /// When the reflection expires. Absent if it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<ai_memory_core::model::Time>,
    /// The id of the persona that was regenerated, if the namespace's policy triggered that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona_id: Option<String>,
    /// Why the reflection could not be exported to a file, if the namespace's policy asks for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub export_error: Option<String>,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

async fn reflect(
    mut ctx: RequestContext,
    With(params, mut insight): With<ReflectSourcesParams, ReflectRequest>,
) -> Result<ReflectResponse> {
    ctx.caller = ctx.caller.acting_as(&ctx.app.config, "agent_id", params.agent_id.as_deref())?;
    let fits = (1..=MAX_SOURCES).contains(&params.source_ids.len());
    rules::require(fits, "source_ids", format_args!("takes from 1 to {MAX_SOURCES} memories"))?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let alongside = authorship.for_same_request();
    let sources = derivation::load_sources(&ctx, "source_ids", &params.source_ids).await?;
    // A reflection is the caller's own text, so it does not inherit its sources' scope. By default it has the
    // project's scope, or else is private.
    let namespace = insight.namespace.get_or_insert_with(|| sources[0].fields().namespace.clone());
    if !metadata::SCOPE.is_in(&insight.metadata) {
        let in_a_project =
            ctx.caller.acl.projects_containing(namespace).next().map(|it| it.settings.default_scope);
        insight.scope = insight.scope.or(in_a_project).or(Some(Scope::Private));
    }
    let draft = draft(&ctx, &sources, insight.into(), authorship).await?;
    let depth = draft.fields.reflection_depth;
    rules::require(
        params.depth.is_none_or(|asked| asked == depth),
        "depth",
        format_args!("must be {depth}, by its sources"),
    )?;
    let reflection = ChangeSet::from_sources(&sources).derive(&ctx, draft, Relation::ReflectsOn).await?;

    let mut llm_outcome = LlmOutcome::default();
    Ok(ReflectResponse {
        export_error: reflection_files::export_by_policy(&ctx, &reflection)
            .await
            .err()
            .map(|error| error.message),
        persona_id: llm_outcome
            .ok_or_record(personas::regenerate_by_policy(&ctx, &reflection, alongside).await)
            .flatten(),
        reflection_depth: depth,
        reflects_on: sources.into_iter().map(|source| source.id).collect(),
        scope: reflection.fields().scope(),
        expires_at: reflection.fields().expires_at,
        namespace: reflection.state.fields.namespace,
        id: reflection.id,
        llm_outcome,
    })
}

#[derive(Serialize, ToSchema)]
pub struct ReflectionOriginResponse {
    memory_id: String,
    is_reflection: bool,
    /// The id of the site that created the reflection, if that was another site.
    peer_origin: Option<String>,
    /// The principal that created the reflection.
    signing_agent: String,
    original_depth: u32,
    /// The reflection's depth at this site, if it came from another site.
    local_depth_at_arrival: Option<u32>,
}

async fn origin(
    ctx: RequestContext,
    MemoryIdRequest { memory_id }: MemoryIdRequest,
) -> Result<ReflectionOriginResponse> {
    let memory = find(&ctx, "memory_id", &memory_id).await?;
    let history = revisions::load_history(&mut ctx.read().await?, &memory.id).await?;
    let first = history
        .into_iter()
        .min_by_key(|revision| revision.stamp)
        .ok_or_else(|| Error::not_found("its history"))?;
    let peer_origin = Some(first.site).filter(|site| *site != ctx.app.db.site());
    Ok(ReflectionOriginResponse {
        is_reflection: memory.fields().memory_kind == Kind::Reflection,
        local_depth_at_arrival: peer_origin.is_some().then_some(memory.fields().reflection_depth),
        peer_origin,
        signing_agent: first.principal,
        original_depth: first.state.fields.reflection_depth,
        memory_id: memory.id,
    })
}

#[derive(Serialize, ToSchema)]
struct Dependent {
    id: String,
    namespace: String,
}

#[derive(Serialize, ToSchema)]
pub struct DependentsResponse {
    memory_id: String,
    count: usize,
    dependents: Vec<Dependent>,
}

async fn dependents(
    ctx: RequestContext,
    MemoryIdRequest { memory_id }: MemoryIdRequest,
) -> Result<DependentsResponse> {
    let memory_id = find(&ctx, "memory_id", &memory_id).await?.id;
    let found = invalidation::dependents(&ctx, &memory_id).await?.into_iter();
    let dependents =
        Vec::from_iter(found.map(|it| Dependent { id: it.id, namespace: it.state.fields.namespace }));
    Ok(DependentsResponse { memory_id, count: dependents.len(), dependents })
}

impl From<ReflectRequest> for StoreRequest {
    fn from(request: ReflectRequest) -> Self {
        let ReflectRequest {
            title,
            content,
            namespace,
            tier,
            scope,
            tags,
            priority,
            confidence,
            metadata,
            entity_id,
        } = request;
        let tags = tags.unwrap_or_default();
        Self {
            title,
            content,
            namespace,
            tier,
            scope,
            tags,
            priority,
            confidence,
            metadata,
            entity_id,
            ..Self::default()
        }
    }
}
