//! Enriches a memory with the LLM when it is stored, as far as the settings and the namespace's policy enable
//! that.

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    AtomiseMode, Audience, ClassifyMode, Features, Fields, Memory, SynthesisFailureMode, is_internal,
};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::assistant::{Assistant, gist};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::draft::Draft;
use ai_memory_engine::write::enrichment::{self, Enricher, EnrichmentReport};
use ai_memory_engine::write::{self, kinds};

use super::synthesis::{self, SynthesisPlan};
use super::tagging::{self, TAGGING_ROLE};
use super::{atoms, contradictions};
use crate::{MIN_CONTENT_BYTES, add_to_metadata_list, is_plain_note};

/// Runs synthesis, tagging, classification and splitting on a memory that is being stored.
pub struct LlmEnricher {
    authorship: Authorship,
    should_compare: bool,
    /// The synthesis plan. It is made before the write if the policy is `block_write`, so that an LLM failure
    /// rejects the write.
    plan: Option<SynthesisPlan>,
}

fn should_enrich(ctx: &RequestContext, fields: &Fields) -> bool {
    ctx.app.config.autonomous_hooks
        && fields.content.len() >= MIN_CONTENT_BYTES
        && !is_internal(&fields.namespace)
}

impl Enricher for LlmEnricher {
    async fn prepare(
        ctx: &RequestContext,
        Draft { fields, authorship, .. }: &Draft,
        force: bool,
    ) -> Result<Self> {
        let mut prepared = Self {
            authorship: authorship.for_same_request(),
            should_compare: !force && should_enrich(ctx, fields),
            plan: None,
        };
        if let Some(assistant) =
            Assistant::if_configured(ctx).filter(|it| prepared.should_compare && it.may_read(fields))
        {
            let features = ctx.caller.acl.standards.features(&fields.namespace);
            if features.synthesis_failure_mode == SynthesisFailureMode::BlockWrite
                && !features.legacy_per_pair_classifier
            {
                let plan = synthesis::plan(
                    ctx,
                    &assistant,
                    fields,
                    &Audience::from_fields(fields, &ctx.caller.principal),
                )
                .await;
                prepared.plan = Some(plan.map_err(|error| {
                    error.with_context_note("nothing was stored, as the policy says block_write")
                })?);
            }
        }
        Ok(prepared)
    }

    async fn enrich(mut self, ctx: &RequestContext, memory: &mut Memory) -> EnrichmentReport {
        let mut report = EnrichmentReport::default();
        let Some(assistant) = Assistant::if_configured(ctx)
            .filter(|it| is_plain_note(&ctx.caller, memory) && it.may_read(memory.fields()))
        else {
            return report;
        };
        let features = ctx.caller.acl.standards.features(&memory.fields().namespace);
        if self.should_compare && !features.legacy_per_pair_classifier {
            let outcome = self.synthesise(ctx, &assistant, memory).await;
            report.synthesis_failed = outcome.is_err().then_some(true);
            report.synthesis = report.llm_outcome.ok_or_record(outcome).flatten();
        }
        let described = self.annotate(ctx, &assistant, features, memory, &mut report).await;
        report.llm_outcome.ok_or_record(described);
        match enrichment::atomise_mode(ctx, memory) {
            AtomiseMode::Off => {}
            AtomiseMode::Deferred => ctx.app.atomise_queue.push(ctx.caller.tenant, &memory.id),
            AtomiseMode::Synchronous => {
                let outcome = atoms::split_if_long(ctx, &assistant, memory, &self.authorship).await;
                report.atom_ids = report.llm_outcome.ok_or_record(outcome).flatten();
            }
        }
        report
    }
}

impl LlmEnricher {
    async fn synthesise(
        &mut self,
        ctx: &RequestContext,
        assistant: &Assistant<'_>,
        new: &Memory,
    ) -> Result<Option<enrichment::SynthesisReport>> {
        let plan = match self.plan.take() {
            Some(plan) => plan,
            None => synthesis::plan(ctx, assistant, new.fields(), &Audience::from_memory(new)).await?,
        };
        plan.apply(ctx, new, &self.authorship).await
    }

    /// Adds tags, a kind and the ids of contradicted memories to `memory`, in one revision.
    async fn annotate(
        &self,
        ctx: &RequestContext,
        assistant: &Assistant<'_>,
        features: Features,
        memory: &mut Memory,
        report: &mut EnrichmentReport,
    ) -> Result<()> {
        let mut fields = memory.fields().clone();
        let llm_outcome = &mut report.llm_outcome;
        let mut tags = Vec::new();
        let mut contradicted = Vec::new();
        if should_enrich(ctx, &fields) && fields.tags.is_empty() {
            let suggested =
                llm_outcome.ok_or_record(tagging::suggest(assistant, TAGGING_ROLE, gist(memory)).await);
            tags = tagging::add_tags(&mut fields, suggested.unwrap_or_default());
        }
        if features.auto_classify_kind == ClassifyMode::RegexThenLlm && kinds::is_unclassified(&fields) {
            let kind =
                llm_outcome.ok_or_record(tagging::classify(assistant, TAGGING_ROLE, gist(memory)).await);
            kinds::set_inferred(&mut fields, kind.unwrap_or_default(), "llm");
        }
        if self.should_compare && features.legacy_per_pair_classifier {
            contradicted = llm_outcome
                .ok_or_record(synthesis::find_contradicted(ctx, assistant, memory).await)
                .unwrap_or_default();
            for id in contradicted.iter() {
                add_to_metadata_list(&mut fields, contradictions::CONFIRMED_KEY, id);
            }
        }
        if fields != *memory.fields() {
            let kind = Some(fields.memory_kind).filter(|kind| *kind != memory.fields().memory_kind);
            let change =
                MemoryChange::amend(&ctx.caller, memory, "describe", Authorship::unsigned(), |old| {
                    *old = fields
                });
            *memory = write::commit(ctx, change).await?.memory;
            let [tags, contradicted] =
                [tags, contradicted].map(|list| Some(list).filter(|list| !list.is_empty()));
            report.auto_tags = tags;
            report.classified_as = kind;
            report.confirmed_contradictions = contradicted;
        }
        Ok(())
    }
}
