//! What the reflections on one entity come to, as one page that the LLM writes.

use std::cmp::Reverse;

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    AttestLevel, DEFAULT_NAMESPACE, Family, Kind, Memory, Relation, Tier, Time, rules,
};
use ai_memory_core::words;
use ai_memory_engine::app::{Call, Method, Op};
use ai_memory_engine::assistant::{Assistant, Prompt, gist};
use ai_memory_engine::ops::links;
use ai_memory_engine::recall::filters::Filters;
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::derivation::{self, Bundle};
use ai_memory_search::Query;
use ai_memory_store::auth::Access;
use ai_memory_store::auth::signing::attestation::Authoring;
use ai_memory_store::tables::memories;
use ai_memory_store::tables::way::{Heading, Way};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::reflection;

const FAMILY: &str = "_persona";
const MAX_SOURCES: usize = 20;

pub fn ops() -> Vec<Op> {
    let example = json!({ "entity_id": "prices", "namespace": "shop/billing" });
    vec![
        Op::new("persona", Access::Read, "Read an entity's persona", persona)
            .route(Method::Get, "/persona")
            .tool(Family::Power)
            .command("persona", &["entity_id"])
            .example(example.clone()),
        Op::new("persona_generate", Access::Write, "Have the LLM write an entity's persona", generate)
            .route(Method::Post, "/persona")
            .authoring(Authoring::Edits)
            .holdable()
            .tool(Family::Power)
            .example(example),
    ]
}

#[derive(Deserialize, ToSchema)]
struct Subject {
    /// Whom or what it is about.
    entity_id: String,
    /// Without it, all are read, and a new persona goes to `global`.
    namespace: Option<String>,
}

impl Subject {
    /// Of those that the caller sees.
    async fn latest(&self, call: &Call) -> Result<Option<Memory>> {
        rules::short_text("entity_id", &self.entity_id)?;
        let query =
            memories::of_family(Filters::in_namespace(self.namespace.clone()).for_database(call)?, FAMILY);
        let query = memories::mentioning(query, &format!(r#""entity_id":{}"#, json!(self.entity_id)));
        let mut found = call.read().await?.map(query, memories::decode).await?;
        found.retain(|it| {
            it.fields().persona_version.is_some() && it.fields().entity_id.as_ref() == Some(&self.entity_id)
        });
        Ok(found
            .into_iter()
            .max_by_key(|it| (it.state.owner == call.caller.principal, it.fields().created_at.instant)))
    }

    /// Those that are marked as its, or that name it. Newest first.
    async fn reflections(&self, call: &Call) -> Result<Vec<Memory>> {
        rules::short_text("entity_id", &self.entity_id)?;
        let mut found = reflection::matching(call, &Query::everything(), self.namespace.clone()).await?;
        found.retain(|it| it.fields().entity_id.as_ref() == Some(&self.entity_id));
        found.extend(
            reflection::matching(
                call,
                &Query::all_words_and_operators(&self.entity_id),
                self.namespace.clone(),
            )
            .await?,
        );
        found.sort_by_cached_key(|it| (Reverse(it.fields().created_at.instant), it.id.clone()));
        found.dedup_by(|a, b| a.id == b.id);
        Ok(found)
    }

    async fn generate(&self, call: &Call, authorship: Authorship) -> Result<Memory> {
        let (entity_id, mut sources) = (&self.entity_id, self.reflections(call).await?);
        sources.retain(|source| Assistant::of(call).is_none_or(|it| it.may_read(source.fields())));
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
        let body = Assistant::required(call)?.write(prompt).await?;
        let namespace = self.namespace.clone().unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
        let earlier =
            Self { entity_id: entity_id.clone(), namespace: Some(namespace.clone()) }.latest(call).await?;
        let version =
            earlier.as_ref().and_then(|it| it.fields().persona_version).unwrap_or(0).saturating_add(1);
        let write = json!({
            "title": format!("__persona_{entity_id}_v{version}"), "content": body, "namespace": namespace, "tier": Tier::Long,
            "kind": Kind::Persona, "entity_id": entity_id, "metadata": { "family": FAMILY },
        });
        let (mut draft, mut bundle) =
            (derivation::draft(call, &sources, write, authorship)?, Bundle::resting_on(&sources));
        draft.fields.persona_version = Some(version);
        if let Some(own) = earlier.filter(|it| it.state.owner == call.caller.principal) {
            bundle.archive(&call.caller, &own, "superseded");
        }
        bundle.derive(call, draft, Relation::DerivedFrom).await
    }
}

/// The id of the new persona, if this reflection completes the number that the policy waits for.
pub(crate) async fn renew_by_policy(
    call: &Call,
    reflection: &Memory,
    authorship: Authorship,
) -> Result<Option<String>> {
    let fields = reflection.fields();
    let every =
        call.caller.roster.standards.features(&fields.namespace).auto_persona_trigger_every_n_memories;
    let Some(entity_id) = fields.entity_id.clone().filter(|_| every > 0) else { return Ok(None) };
    let subject = Subject { entity_id, namespace: Some(fields.namespace.clone()) };
    let since = subject.latest(call).await?.map(|persona| persona.fields().created_at.instant);
    let fresh = subject
        .reflections(call)
        .await?
        .iter()
        .filter(|it| Some(it.fields().created_at.instant) > since)
        .count();
    if fresh < every {
        Ok(None)
    } else {
        subject.generate(call, authorship).await.map(|persona| Some(persona.id))
    }
}

#[derive(Serialize, ToSchema)]
struct Persona {
    id: String,
    entity_id: Option<String>,
    namespace: String,
    body_md: String,
    /// The ids of its reflections.
    sources: Vec<String>,
    generated_at: Time,
    version: Option<u32>,
    attest_level: AttestLevel,
}

impl Persona {
    async fn of(call: &Call, Memory { id, state, .. }: Memory) -> Result<Self> {
        let way = Way {
            relations: &[Relation::DerivedFrom],
            through_archived: true,
            ..Way::of(call.caller.viewer())
        };
        Ok(Self {
            sources: links::neighbours(call, &way, Heading::Out, &id)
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

#[derive(Serialize, ToSchema)]
struct LatestPersona {
    persona: Option<Persona>,
}

async fn persona(call: Call, subject: Subject) -> Result<LatestPersona> {
    let Some(latest) = subject.latest(&call).await? else { return Ok(LatestPersona { persona: None }) };
    Ok(LatestPersona { persona: Some(Persona::of(&call, latest).await?) })
}

words! {
    NamespaceScope { Single, CrossNamespace }
}

#[derive(Serialize, ToSchema)]
struct NewPersona {
    persona: Persona,
    regenerated: bool,
    namespace_scope: NamespaceScope,
}

async fn generate(call: Call, mut subject: Subject) -> Result<NewPersona> {
    subject.namespace.take_if(|namespace| namespace.is_empty());
    let made = subject.generate(&call, Authorship::of_composition(&call, "persona_generate").await?).await?;
    let namespace_scope =
        if subject.namespace.is_some() { NamespaceScope::Single } else { NamespaceScope::CrossNamespace };
    Ok(NewPersona { persona: Persona::of(&call, made).await?, regenerated: true, namespace_scope })
}
