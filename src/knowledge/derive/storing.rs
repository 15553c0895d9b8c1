//! What the LLM does when a memory is stored, as the settings and the namespace's policy say.

use ai_memory_core::error::Result;
use ai_memory_core::model::{
    AtomiseMode, Audience, ClassifyMode, Features, Fields, Memory, SynthesisFailureMode, is_internal,
};
use ai_memory_engine::app::Call;
use ai_memory_engine::assistant::{Assistant, gist};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::draft::Draft;
use ai_memory_engine::write::enrichment::{self, Enriched, Enricher};
use ai_memory_engine::write::{self, kinds};

use super::synthesis::{self, Plan};
use super::tagging::{self, FILING};
use super::{atoms, contradictions};
use crate::{MIN_CONTENT_BYTES, is_a_plain_note, note_in};

pub struct WithTheLlm {
    authorship: Authorship,
    compares: bool,
    /// Made before the write, where the policy would rather refuse that than go without.
    plan: Option<Plan>,
}

fn is_tended(call: &Call, fields: &Fields) -> bool {
    call.app.config.autonomous_hooks
        && fields.content.len() >= MIN_CONTENT_BYTES
        && !is_internal(&fields.namespace)
}

impl Enricher for WithTheLlm {
    async fn prepare(call: &Call, Draft { fields, authorship, .. }: &Draft, force: bool) -> Result<Self> {
        let mut prepared = Self {
            authorship: authorship.alongside(),
            compares: !force && is_tended(call, fields),
            plan: None,
        };
        if let Some(assistant) = Assistant::of(call).filter(|it| prepared.compares && it.may_read(fields)) {
            let features = call.caller.roster.standards.features(&fields.namespace);
            if features.synthesis_failure_mode == SynthesisFailureMode::BlockWrite
                && !features.legacy_per_pair_classifier
            {
                let plan = synthesis::plan(
                    call,
                    &assistant,
                    fields,
                    &Audience::of_new(fields, &call.caller.principal),
                )
                .await;
                prepared.plan = Some(
                    plan.map_err(|error| error.amid("nothing was stored, as the policy says block_write"))?,
                );
            }
        }
        Ok(prepared)
    }

    async fn enrich(mut self, call: &Call, memory: &mut Memory) -> Enriched {
        let mut report = Enriched::default();
        let Some(assistant) = Assistant::of(call)
            .filter(|it| is_a_plain_note(&call.caller, memory) && it.may_read(memory.fields()))
        else {
            return report;
        };
        let features = call.caller.roster.standards.features(&memory.fields().namespace);
        if self.compares && !features.legacy_per_pair_classifier {
            let outcome = self.synthesise(call, &assistant, memory).await;
            report.synthesis_failed = outcome.is_err().then_some(true);
            report.synthesis = report.setback.note(outcome).flatten();
        }
        let described = self.describe(call, &assistant, features, memory, &mut report).await;
        report.setback.note(described);
        match enrichment::atomise_mode(call, memory) {
            AtomiseMode::Off => {}
            AtomiseMode::Deferred => call.app.atomising.note(call.caller.tenant, &memory.id),
            AtomiseMode::Synchronous => {
                let outcome = atoms::split_if_long(call, &assistant, memory, &self.authorship).await;
                report.atom_ids = report.setback.note(outcome).flatten();
            }
        }
        report
    }
}

impl WithTheLlm {
    async fn synthesise(
        &mut self,
        call: &Call,
        assistant: &Assistant<'_>,
        new: &Memory,
    ) -> Result<Option<enrichment::Synthesised>> {
        let plan = match self.plan.take() {
            Some(plan) => plan,
            None => synthesis::plan(call, assistant, new.fields(), &Audience::of(new)).await?,
        };
        plan.apply(call, new, &self.authorship).await
    }

    /// Adds tags, a kind and contradictions, in one revision.
    async fn describe(
        &self,
        call: &Call,
        assistant: &Assistant<'_>,
        features: Features,
        memory: &mut Memory,
        report: &mut Enriched,
    ) -> Result<()> {
        let (mut fields, setback) = (memory.fields().clone(), &mut report.setback);
        let (mut tags, mut contradicted) = (Vec::new(), Vec::new());
        if is_tended(call, &fields) && fields.tags.is_empty() {
            let suggested = setback.note(tagging::suggest(assistant, FILING, gist(memory)).await);
            tags = tagging::add(&mut fields, suggested.unwrap_or_default());
        }
        if features.auto_classify_kind == ClassifyMode::RegexThenLlm && kinds::is_open(&fields) {
            let kind = setback.note(tagging::classify(assistant, FILING, gist(memory)).await);
            kinds::set(&mut fields, kind.unwrap_or_default(), "llm");
        }
        if self.compares && features.legacy_per_pair_classifier {
            contradicted =
                setback.note(synthesis::contradicted_by(call, assistant, memory).await).unwrap_or_default();
            contradicted.iter().for_each(|id| note_in(&mut fields, contradictions::CONFIRMED, id));
        }
        if fields != *memory.fields() {
            let kind = Some(fields.memory_kind).filter(|kind| *kind != memory.fields().memory_kind);
            let change =
                MemoryChange::amend(&call.caller, memory, ("describe", Authorship::of_copy()), |old| {
                    *old = fields
                });
            *memory = write::commit(call, change).await?.memory;
            let [tags, contradicted] =
                [tags, contradicted].map(|list| Some(list).filter(|list| !list.is_empty()));
            (report.auto_tags, report.classified_as, report.confirmed_contradictions) =
                (tags, kind, contradicted);
        }
        Ok(())
    }
}
