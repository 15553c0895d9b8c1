//! Replaces several memories with one. They go to the archive, and stay in its lineage.

use std::collections::{BTreeMap, BTreeSet};

use ai_memory_core::config::HookEvent;
use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::rules::{self, MAX_CITATIONS, MAX_CONTENT_BYTES, MAX_TAGS};
use ai_memory_core::model::{
    Act, Audience, DEFAULT_PRIORITY, Family, Kind, Memory, MemoryView, Object, OnConflict, Relation, Scope,
    Source, Tier, Time, members, title_for,
};
use ai_memory_engine::app::{Call, EXAMPLE_ID, Method, OTHER_EXAMPLE_ID, Op};
use ai_memory_engine::assistant::{self, Assistant, Prompt, Setback};
use ai_memory_engine::governance::{self, hooks};
use ai_memory_engine::ops::without;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, Bundle};
use ai_memory_engine::write::draft::Draft;
use ai_memory_store::auth::Caller;
use ai_memory_store::auth::signing::attestation::Authoring;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

pub(super) const MAX_SOURCES: usize = 100;
/// Metadata that is true of one memory only.
const PARTICULAR_KEYS: [&str; 5] = ["scope", "target_agent_id", "kind", "aliases", "governance"];

/// All but the handler, which is that of `sessions`, since the operation takes a session too.
pub fn declared(op: Op) -> Op {
    op
            .route(Method::Post, "/consolidate")
            .created()
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Power).tool_answer(|answer, _| ["summary", "content", "memory"].into_iter().fold(answer, |answer, it| without(it, answer)))
            .command("consolidate", &["ids"])
            .shorts(&[('s', "summary")])
            .says("consolidated {consolidated} memories into {id}, in {namespace}")
            .example(json!({ "ids": [EXAMPLE_ID, OTHER_EXAMPLE_ID], "title": "Money", "summary": "All amounts are integer cents." }))
}

#[derive(Deserialize, ToSchema)]
pub struct Consolidate {
    /// From 2 to 100 ids, or unique prefixes.
    ids: Vec<String>,
    /// Of the new memory. By default, the start of `summary`, or else the title of the first.
    title: Option<String>,
    /// Its text. By default the LLM writes it, or else it is theirs, one after another.
    summary: Option<String>,
    /// By default theirs, or `global` if they have several.
    namespace: Option<String>,
    /// `long` by default.
    tier: Option<Tier>,
    /// Who is writing.
    agent_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Consolidated {
    pub id: String,
    /// How many memories it replaces.
    pub consolidated: usize,
    title: String,
    namespace: String,
    /// The narrowest of theirs.
    scope: Scope,
    /// Absent if it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Time>,
    /// These two repeat the memory's text, as in ai-memory 0.10.
    summary: String,
    content: String,
    memory: MemoryView,
    #[serde(flatten)]
    setback: Setback,
}

pub async fn consolidate(mut call: Call, input: Consolidate) -> Result<Consolidated> {
    call.caller = call.caller.acting_as(&call.app.config, "agent_id", input.agent_id.as_deref())?;
    let count = || Error::invalid("ids", format_args!("takes from 2 to {MAX_SOURCES} different memories"));
    (2..=MAX_SOURCES).contains(&input.ids.len()).then_some(()).ok_or_else(count)?;
    input.summary.iter().try_for_each(|summary| rules::text("summary", summary, MAX_CONTENT_BYTES))?;
    let authorship = Authorship::of_composition(&call, "consolidate").await?;
    let sources = derivation::sources(&call, "ids", &input.ids).await?;
    sources.iter().try_for_each(|source| rules::fileless("ids", source))?;
    (sources.len() > 1).then_some(()).ok_or_else(count)?;
    let first = sources[0].fields();
    let title =
        input.title.unwrap_or_else(|| input.summary.as_deref().map_or(first.title.clone(), title_for));
    let are_together = sources.iter().all(|source| source.fields().namespace == first.namespace);
    let namespace = input.namespace.or(are_together.then(|| first.namespace.clone()));
    let namespace = namespace.unwrap_or_else(|| call.app.config.storage.namespace().to_owned());
    let (assistant, mut setback) =
        (Assistant::of(&call).filter(|_| input.summary.is_none()), Setback::default());
    let mut content = input.summary.map_or_else(|| joined(&sources), Ok)?;
    if let Some(assistant) = assistant {
        rules::title(&title)?;
        content = setback.note(summarised(&assistant, &title, &sources).await).unwrap_or(content);
    }
    let merger = Merger {
        sources,
        title,
        content,
        namespace,
        tier: input.tier.unwrap_or(Tier::Long),
        on_conflict: OnConflict::Keep,
    };
    Ok(Consolidated { setback, ..merger.run(&call, authorship).await? })
}

/// Whether memories of this kind make one of the same. The others stand for more than their text.
fn is_carried(kind: Kind) -> bool {
    matches!(kind, Kind::Decision | Kind::Instruction | Kind::Concept | Kind::Claim | Kind::Event)
}

/// What `joined` makes of one.
pub(super) fn section(source: &Memory) -> String {
    format!("## {}\n{}\n\n", source.fields().title.trim(), source.fields().content.trim())
}

pub(super) fn joined(sources: &[Memory]) -> Result<String> {
    let text = sources.iter().map(section).collect::<String>().trim_end().to_owned();
    let fits = text.len() <= MAX_CONTENT_BYTES;
    rules::require(
        fits,
        "summary",
        format_args!("is required, since their texts come to more than {MAX_CONTENT_BYTES} bytes"),
    )
    .map(|()| text)
}

async fn summarised(assistant: &Assistant<'_>, title: &str, sources: &[Memory]) -> Result<String> {
    sources.iter().try_for_each(|source| assistant::require_read_whole("ids", &source.fields().content))?;
    sources.iter().try_for_each(|source| assistant.require_may_read(source.fields()))?;
    let note =
        |source: &Memory| json!({ "title": source.fields().title, "content": source.fields().content });
    let prompt = Prompt {
        task: "consolidate",
        role: "You merge notes into one, which keeps every fact and repeats none.",
        data: json!({ "title": title, "notes": Vec::from_iter(sources.iter().map(note)) }),
        request: r#"Write the merged note, as {"text": "..."}."#,
    };
    assistant.write(prompt).await
}

pub(super) struct Merger {
    pub sources: Vec<Memory>,
    pub title: String,
    pub content: String,
    pub namespace: String,
    pub tier: Tier,
    pub on_conflict: OnConflict,
}

impl Merger {
    pub async fn run(self, call: &Call, authorship: Authorship) -> Result<Consolidated> {
        let (Call { app, caller, .. }, Self { sources, namespace, .. }) = (call, &self);
        rules::namespace("namespace", namespace)?;
        for namespace in
            BTreeSet::from_iter(sources.iter().map(|source| &source.fields().namespace).chain([namespace]))
        {
            governance::permit(&app.config, caller, Act::Consolidate, namespace)?;
        }
        let source_ids: Vec<String> = sources.iter().map(|source| source.id.clone()).collect();
        let payload = || json!({ "source_ids": source_ids, "title": self.title, "content": self.content, "namespace": namespace });
        let mut write = self.write(&source_ids, self.scope(caller)?)?;
        write.extend(
            hooks::before(app, caller, HookEvent::PreConsolidate, &["title", "content"], payload).await?,
        );
        let accesses = sources.iter().map(|source| source.usage.access_count).sum();
        let draft = Draft {
            accesses,
            on_conflict: self.on_conflict,
            shares_title: self.on_conflict == OnConflict::Keep,
            ..Draft::composed(call, write.into(), authorship)?
        };
        // The sources go first, so that the new memory may take the title of one.
        let mut bundle = Bundle::resting_on(sources);
        sources.iter().for_each(|source| bundle.archive(caller, source, "consolidated"));
        let memory = bundle.derive(call, draft, Relation::DerivedFrom).await?;
        let (scope, fields) = (memory.fields().scope(), memory.fields().clone());
        let payload = || json!({ "id": memory.id, "source_ids": source_ids, "title": fields.title, "namespace": fields.namespace });
        hooks::after(app, caller, HookEvent::PostConsolidate, payload).await;
        Ok(Consolidated {
            id: memory.id.clone(),
            consolidated: sources.len(),
            title: fields.title,
            namespace: fields.namespace,
            scope,
            expires_at: fields.expires_at,
            summary: fields.content.clone(),
            content: fields.content,
            memory: memory.into(),
            setback: Setback::default(),
        })
    }

    /// The narrowest of theirs. It must not take a memory away from its owner, unless the operator asks.
    fn scope(&self, caller: &Caller) -> Result<Scope> {
        let scope = derivation::scope_within(&Audience::common_to(&self.sources), caller, &self.namespace);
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

    fn write(&self, source_ids: &[String], scope: Scope) -> Result<Object> {
        let all = || self.sources.iter().map(Memory::fields);
        let mut metadata: Object = all().flat_map(|fields| fields.metadata.clone()).collect();
        metadata.retain(|key, _| !PARTICULAR_KEYS.contains(&key.as_str()));
        let agents: BTreeSet<&str> = all().map(|fields| fields.agent_id()).collect();
        metadata.extend(members(json!({ "derived_from": source_ids, "consolidated_from_agents": agents })));
        let fits = rules::object("metadata", &metadata).is_ok();
        rules::require(fits, "ids", "their metadata is too large together; consolidate fewer")?;
        let readers = Audience::common_to(&self.sources);
        let citations: BTreeMap<_, _> =
            all().flat_map(|fields| &fields.citations).map(|it| (&it.uri, it)).collect();
        let citations = Vec::from_iter(citations.into_values().take(MAX_CITATIONS));
        let tags: Value = BTreeSet::from_iter(all().flat_map(|fields| &fields.tags))
            .into_iter()
            .take(MAX_TAGS)
            .cloned()
            .collect();
        Ok(members(json!({
            "title": self.title, "content": self.content, "namespace": self.namespace, "citations": citations, "tier": self.tier, "tags": tags,
            "priority": all().map(|fields| fields.priority).fold(DEFAULT_PRIORITY, u8::max),
            "kind": all().next().map(|first| first.memory_kind).filter(|kind| is_carried(*kind) && all().all(|it| it.memory_kind == *kind)),
            "source": Source::Consolidation, "metadata": metadata, "scope": scope,
            "classification": all().any(|fields| fields.classification.is_some()).then_some(readers.classification),
        })))
    }
}
