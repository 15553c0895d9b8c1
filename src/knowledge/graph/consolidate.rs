//! Replaces several memories with one. The sources are archived, and remain in the new memory's lineage.

use std::collections::{BTreeMap, BTreeSet};

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::rules::{self, MAX_CITATIONS, MAX_CONTENT_BYTES, MAX_TAGS};
use ai_memory_core::model::{
    Act, Audience, DEFAULT_PRIORITY, Family, Kind, Memory, MemoryView, Object, OnConflict, Relation, Scope,
    Source, Tier, Time, into_object, metadata, title_for,
};
use ai_memory_engine::app::{EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op, RequestContext};
use ai_memory_engine::assistant::{self, Assistant, LlmOutcome, Prompt};
use ai_memory_engine::governance::{self, hooks};
use ai_memory_engine::ops::remove_field;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, ChangeSet};
use ai_memory_engine::write::draft::{Draft, StoreRequest};
use ai_memory_engine::write::patch::MemoryPatch;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

pub(super) const MAX_SOURCES: usize = 100;
/// Metadata keys that describe one memory only, and are not copied to the consolidated memory.
const NON_INHERITED_KEYS: [&str; 5] = ["scope", "target_agent_id", "kind", "aliases", "governance"];

/// Declares everything about the `consolidate` operation except its handler. That is in `sessions`, because
/// the operation also accepts a session.
pub fn configure_op(op: Op) -> Op {
    op
            .route(Method::Post, "/consolidate")
            .created()
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Power).tool_response(|answer, _| ["summary", "content", "memory"].into_iter().fold(answer, |answer, it| remove_field(it, answer)))
            .command("consolidate", &["ids"])
            .shorts(&[('s', "summary")])
            .example(json!({ "ids": [EXAMPLE_ID, OTHER_EXAMPLE_ID], "title": "Money", "summary": "All amounts are integer cents." }))
}

#[derive(Deserialize, ToSchema)]
pub struct ConsolidateRequest {
    /// The ids, or unique id prefixes, of 2 to 100 memories to merge.
    ids: Vec<String>,
    /// The new memory's title. The default is the start of `summary`, or else the first source's title.
    title: Option<String>,
    /// The new memory's text. By default the LLM writes it, or else the sources' texts are joined.
    summary: Option<String>,
    /// The new memory's namespace. The default is the sources' namespace, or `global` if they differ.
    namespace: Option<String>,
    /// The new memory's tier. The default is `long`.
    tier: Option<Tier>,
    /// The id of the calling agent.
    agent_id: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[schema(as = Consolidated)]
pub struct ConsolidatedMemory {
    pub id: String,
    /// How many memories the new memory replaces.
    pub consolidated: usize,
    pub title: String,
    pub namespace: String,
    /// The new memory's scope, which is the narrowest of its sources' scopes.
    pub scope: Scope,
    /// When the new memory expires. Absent if it never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Time>,
    /// The new memory's text. `content` repeats it, as in ai-memory 0.10.
    pub summary: String,
    pub content: String,
    pub memory: MemoryView,
    #[serde(flatten)]
    pub llm_outcome: LlmOutcome,
}

pub async fn consolidate(mut ctx: RequestContext, input: ConsolidateRequest) -> Result<ConsolidatedMemory> {
    ctx.caller = ctx.caller.acting_as(&ctx.app.config, "agent_id", input.agent_id.as_deref())?;
    let count = || Error::invalid("ids", format_args!("takes from 2 to {MAX_SOURCES} different memories"));
    (2..=MAX_SOURCES).contains(&input.ids.len()).then_some(()).ok_or_else(count)?;
    input.summary.iter().try_for_each(|summary| rules::text("summary", summary, MAX_CONTENT_BYTES))?;
    let authorship = Authorship::verify_composed(&ctx).await?;
    let sources = derivation::load_sources(&ctx, "ids", &input.ids).await?;
    sources.iter().try_for_each(|source| rules::no_attachments("ids", source))?;
    (sources.len() > 1).then_some(()).ok_or_else(count)?;
    let first = sources[0].fields();
    let title =
        input.title.unwrap_or_else(|| input.summary.as_deref().map_or(first.title.clone(), title_for));
    let are_together = sources.iter().all(|source| source.fields().namespace == first.namespace);
    let namespace = input.namespace.or(are_together.then(|| first.namespace.clone()));
    let namespace = namespace.unwrap_or_else(|| ctx.app.config.storage.namespace().to_owned());
    let assistant = Assistant::if_configured(&ctx).filter(|_| input.summary.is_none());
    let mut llm_outcome = LlmOutcome::default();
    let mut content = input.summary.map_or_else(|| join_sections(&sources), Ok)?;
    if let Some(assistant) = assistant {
        rules::title(&title)?;
        content = llm_outcome.ok_or_record(summarise(&assistant, &title, &sources).await).unwrap_or(content);
    }
    let plan = ConsolidationPlan {
        sources,
        title,
        content,
        namespace,
        tier: input.tier.unwrap_or(Tier::Long),
        on_conflict: OnConflict::Keep,
    };
    Ok(ConsolidatedMemory { llm_outcome, ..plan.run(&ctx, authorship).await? })
}

/// Whether a consolidated memory inherits this kind when all its sources have it. The other kinds mean more
/// than their text, so they are not inherited.
fn is_inherited_kind(kind: Kind) -> bool {
    matches!(kind, Kind::Decision | Kind::Instruction | Kind::Concept | Kind::Claim | Kind::Event)
}

/// Formats one source as a section of the text that `join_sections` builds.
pub(super) fn section(source: &Memory) -> String {
    format!("## {}\n{}\n\n", source.fields().title.trim(), source.fields().content.trim())
}

pub(super) fn join_sections(sources: &[Memory]) -> Result<String> {
    let text = sources.iter().map(section).collect::<String>().trim_end().to_owned();
    let fits = text.len() <= MAX_CONTENT_BYTES;
    rules::require(
        fits,
        "summary",
        format_args!("is required, since their texts come to more than {MAX_CONTENT_BYTES} bytes"),
    )?;
    Ok(text)
}

async fn summarise(assistant: &Assistant<'_>, title: &str, sources: &[Memory]) -> Result<String> {
    sources.iter().try_for_each(|source| assistant::require_unredacted("ids", &source.fields().content))?;
    sources.iter().try_for_each(|source| assistant.require_may_read(source.fields()))?;
    let note =
        |source: &Memory| json!({ "title": source.fields().title, "content": source.fields().content });
    let prompt = Prompt {
        task: "consolidate",
        role: "You merge notes into one, which keeps every fact and repeats none.",
        data: json!({ "title": title, "notes": Vec::from_iter(sources.iter().map(note)) }),
        request: r#"Write the merged note, as {"text": "..."}."#,
    };
    assistant.ask_for_text(prompt).await
}

/// The sources of a consolidation, and the fields of the memory that will replace them.
pub(super) struct ConsolidationPlan {
    pub sources: Vec<Memory>,
    pub title: String,
    pub content: String,
    pub namespace: String,
    pub tier: Tier,
    pub on_conflict: OnConflict,
}

impl ConsolidationPlan {
    pub async fn run(self, ctx: &RequestContext, authorship: Authorship) -> Result<ConsolidatedMemory> {
        let RequestContext { app, caller, .. } = ctx;
        let Self { sources, namespace, .. } = &self;
        rules::namespace("namespace", namespace)?;
        for namespace in
            BTreeSet::from_iter(sources.iter().map(|source| &source.fields().namespace).chain([namespace]))
        {
            governance::check_permission_rules(&app.config, caller, Act::Consolidate, namespace)?;
        }
        let source_ids: Vec<String> = sources.iter().map(|source| source.id.clone()).collect();
        let payload = || json!({ "source_ids": source_ids, "title": self.title, "content": self.content, "namespace": namespace });
        let mut request = self.store_request(&source_ids, self.scope(caller)?)?;
        let delta =
            hooks::run_pre_hooks(app, caller, HookEvent::PreConsolidate, &["title", "content"], payload)
                .await?;
        let MemoryPatch { title, content, .. } = hooks::decode_delta(&delta)?;
        request.title = title.or(request.title);
        request.content = content.unwrap_or(request.content);
        let inherited_accesses = sources.iter().map(|source| source.usage.access_count).sum();
        let draft = Draft {
            inherited_accesses,
            on_conflict: self.on_conflict,
            allows_duplicate_title: self.on_conflict == OnConflict::Keep,
            ..Draft::from_request(ctx, request, authorship)?
        };
        // Archive the sources first, so that the new memory may reuse the title of one.
        let mut change_set = ChangeSet::from_sources(sources);
        for source in sources.iter() {
            change_set.archive(caller, source, "consolidated");
        }
        let memory = change_set.derive(ctx, draft, Relation::DerivedFrom).await?;
        let scope = memory.fields().scope();
        let fields = memory.fields().clone();
        let payload = || json!({ "id": memory.id, "source_ids": source_ids, "title": fields.title, "namespace": fields.namespace });
        hooks::run_post_hooks(app, caller, HookEvent::PostConsolidate, payload).await;
        Ok(ConsolidatedMemory {
            id: memory.id.clone(),
            consolidated: sources.len(),
            title: fields.title,
            namespace: fields.namespace,
            scope,
            expires_at: fields.expires_at,
            summary: fields.content.clone(),
            content: fields.content,
            memory: memory.into(),
            llm_outcome: LlmOutcome::default(),
        })
    }

    /// The narrowest scope among the sources. Fails if a source's owner could not read the result, unless the
    /// caller is the operator.
    fn scope(&self, caller: &Caller) -> Result<Scope> {
        let scope =
            derivation::widest_scope_for(&Audience::intersect_all(&self.sources), caller, &self.namespace);
        match self.sources.iter().find(|source| source.state.owner != caller.principal) {
            Some(Memory { id, state, .. }) if scope == Scope::Private && !caller.sees_all() => {
                Err(Error::forbidden(format!(
                    "`{}` owns memory `{id}`, and could not read the result; consolidate memories that are shared in one namespace, and leave them there",
                    state.owner
                )))
            }
            _ => Ok(scope),
        }
    }

    fn store_request(&self, source_ids: &[String], scope: Scope) -> Result<StoreRequest> {
        let all = || self.sources.iter().map(Memory::fields);
        let mut metadata: Object = all().flat_map(|fields| fields.metadata.clone()).collect();
        metadata.retain(|key, _| !NON_INHERITED_KEYS.contains(&key.as_str()));
        let agents: BTreeSet<&str> = all().map(|fields| fields.agent_id()).collect();
        metadata.extend(into_object(
            json!({ (metadata::DERIVED_FROM.name): source_ids, "consolidated_from_agents": agents }),
        ));
        let fits = rules::object("metadata", &metadata).is_ok();
        rules::require(fits, "ids", "their metadata is too large together; consolidate fewer")?;
        let readers = Audience::intersect_all(&self.sources);
        let citations: BTreeMap<_, _> =
            all().flat_map(|fields| &fields.citations).map(|it| (&it.uri, it)).collect();
        let citations = Vec::from_iter(citations.into_values().take(MAX_CITATIONS).cloned());
        let tags = BTreeSet::from_iter(all().flat_map(|fields| &fields.tags))
            .into_iter()
            .take(MAX_TAGS)
            .cloned()
            .collect();
        let kind = all().next().map(|first| first.memory_kind);
        Ok(StoreRequest {
            title: Some(self.title.clone()),
            content: self.content.clone(),
            namespace: Some(self.namespace.clone()),
            citations,
            tier: Some(self.tier),
            tags,
            priority: Some(all().map(|fields| fields.priority).fold(DEFAULT_PRIORITY, u8::max).into()),
            kind: kind.filter(|kind| is_inherited_kind(*kind) && all().all(|it| it.memory_kind == *kind)),
            source: Some(Source::Consolidation),
            metadata,
            scope: Some(scope),
            classification: all()
                .any(|fields| fields.classification.is_some())
                .then_some(readers.classification),
            ..StoreRequest::default()
        })
    }
}
