//! Reflections: memories that draw conclusions from other memories, up to a depth that policy limits.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::model::metadata;
use ai_memory_core::model::{Family, Kind, Memory, Object, Relation, Scope, Tier, rules};
use ai_memory_engine::app::{EXAMPLE_ID, Method, Op, OpId, RequestContext, With};
use ai_memory_engine::assistant::Setback;
use ai_memory_engine::lookup::find;
use ai_memory_engine::ops::links;
use ai_memory_engine::recall::filters::FilterParams;
use ai_memory_engine::recall::hits::top_hits;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, Bundle};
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
    /// From 1 to 100 memories.
    source_ids: Vec<String>,
    /// If given, it must be the deepest source's plus 1.
    depth: Option<u32>,
    /// Who is writing.
    agent_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReflectRequest {
    /// By default, the start of the text.
    title: Option<String>,
    content: String,
    /// The first source's by default.
    namespace: Option<String>,
    tier: Option<Tier>,
    /// As for any memory by default, and never wider than its sources'.
    scope: Option<Scope>,
    tags: Option<Vec<String>>,
    priority: Option<i64>,
    confidence: Option<f64>,
    #[serde(default)]
    #[schema(value_type = Object)]
    metadata: Object,
    /// Whom or what it is about, for personas.
    entity_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct ReflectResponse {
    pub id: String,
    pub reflection_depth: u32,
    pub reflects_on: Vec<String>,
    pub namespace: String,
    /// It has no reader whom a source keeps out.
    pub scope: Scope,
    /// Absent if it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<ai_memory_core::model::Time>,
    /// The persona that the policy had made anew.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub persona_id: Option<String>,
    /// Why there is no file, though the policy asks for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub export_error: Option<String>,
    #[serde(flatten)]
    pub setback: Setback,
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
    let reflection = Bundle::from_sources(&sources).derive(&ctx, draft, Relation::ReflectsOn).await?;

    let mut setback = Setback::default();
    Ok(ReflectResponse {
        export_error: reflection_files::export_by_policy(&ctx, &reflection)
            .await
            .err()
            .map(|error| error.message),
        persona_id: setback
            .ok_or_record(personas::regenerate_by_policy(&ctx, &reflection, alongside).await)
            .flatten(),
        reflection_depth: depth,
        reflects_on: sources.into_iter().map(|source| source.id).collect(),
        scope: reflection.fields().scope(),
        expires_at: reflection.fields().expires_at,
        namespace: reflection.state.fields.namespace,
        id: reflection.id,
        setback,
    })
}

#[derive(Serialize, ToSchema)]
pub struct ReflectionOriginResponse {
    memory_id: String,
    is_reflection: bool,
    /// The id of the site that made it, if that is another.
    peer_origin: Option<String>,
    /// The principal that made it.
    signing_agent: String,
    original_depth: u32,
    /// Its depth here, if it came from another site.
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
