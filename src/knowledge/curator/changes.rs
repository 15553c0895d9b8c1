//! Computes the changes that each kind of curator step makes.

use ai_memory_core::error::Result;
use ai_memory_core::model::{Act, Fields, Memory, Relation, Source, Time, title_for};
use ai_memory_engine::app::RequestContext;
use ai_memory_engine::assistant::{self, Assistant, Prompt, gist};
use ai_memory_engine::write::authorship::Authorship;
use ai_memory_engine::write::change::MemoryChange;
use ai_memory_engine::write::derivation::ChangeSet;
use ai_memory_engine::write::draft::StoreRequest;
use ai_memory_engine::write::invalidation;
use ai_memory_store::tables;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::merging::{self, Merger};
use super::planning;
use super::steps::StepKind;
use crate::add_to_metadata_list;
use crate::derive::{atoms, contradictions, reflection, tagging};

/// The metadata key for the ids of newer memories that contradict this one and have at least its confidence.
const CONTRADICTED_BY_KEY: &str = "contradicted_by";

impl StepKind {
    pub(super) fn needs_llm(self) -> bool {
        !matches!(self, Self::Merge | Self::Priority)
    }

    /// The acts that governance must allow for this kind of step, in addition to a store.
    pub(super) fn required_acts(self) -> &'static [Act] {
        match self {
            Self::Merge => &[Act::Consolidate, Act::Archive],
            Self::Atomise => &[Act::Archive],
            Self::Contradiction => &[Act::Link],
            Self::Tag | Self::Priority | Self::Reflect => &[],
        }
    }
}

/// The inputs of one curator step. `ctx` acts for the owner of the memories, which all have the same readers.
pub struct StepContext<'a> {
    pub ctx: &'a RequestContext,
    /// The LLM, or `None` if the step may not use one, as in a dry run.
    pub assistant: Option<Assistant<'a>>,
    pub memories: &'a [Memory],
}

impl StepContext<'_> {
    /// Computes the changes for a step of this kind. The result has no changes if there is nothing to do.
    pub async fn prepare(&self, kind: StepKind) -> Result<ChangeSet> {
        let mut change_set = ChangeSet::from_sources(self.memories);
        let first = &self.memories[0];
        let assistant = || self.assistant.as_ref().ok_or_else(assistant::no_llm_error);
        match kind {
            StepKind::Merge => self.merge(&mut change_set).await?,
            StepKind::Contradiction => self.mark_contradiction(assistant()?, &mut change_set).await?,
            StepKind::Reflect => self.reflect(assistant()?, &mut change_set).await?,
            StepKind::Atomise => {
                change_set =
                    atoms::split_by_policy(self.ctx, assistant()?, first, Authorship::unsigned()).await?.0
            }
            StepKind::Tag if !first.fields().tags.is_empty() => {}
            StepKind::Tag => {
                let tags = tagging::suggest(assistant()?, tagging::TAGGING_ROLE, gist(first)).await?;
                self.amend(&mut change_set, first, |fields| drop(tagging::add_tags(fields, tags)));
            }
            StepKind::Priority => {
                let (by, _) = planning::priority_adjustment(first, Time::now()).unwrap_or_default();
                self.amend(&mut change_set, first, |fields| {
                    fields.priority = fields.priority.saturating_add_signed(by)
                });
            }
        }
        Ok(change_set)
    }

    fn amend(&self, change_set: &mut ChangeSet, memory: &Memory, edit: impl FnOnce(&mut Fields)) {
        let mut fields = memory.fields().clone();
        edit(&mut fields);
        if fields != *memory.fields() {
            change_set.changes.push(MemoryChange::amend(
                &self.ctx.caller,
                memory,
                "curate",
                Authorship::unsigned(),
                |old| *old = fields,
            ));
        }
    }

    async fn merge(&self, change_set: &mut ChangeSet) -> Result<()> {
        let (mut merger, others) = Merger::choose_survivor(self.ctx, self.memories.to_vec()).await?;
        for other in others {
            let Some(fields) = merger.try_merge(self.ctx, &other).await? else { continue };
            // If the duplicate adds text, the LLM checks that it does not contradict the survivor. Without an
            // LLM, the merged memory keeps both wordings.
            let adds_words = !merging::contains_phrase(&merger.fields.content, &other.fields().content);
            if let Some(assistant) = self.assistant.as_ref().filter(|_| adds_words)
                && contradictions::check_contradiction(assistant, gist(&merger.survivor), gist(&other))
                    .await?
            {
                continue;
            }
            merger.fields = fields;
            merger.absorbed.push(other);
        }
        let Merger { survivor, mut fields, absorbed } = merger;
        for other in &absorbed {
            add_to_metadata_list(&mut fields, "merged_from", &other.id);
        }
        self.amend(change_set, &survivor, |old| *old = fields);
        for other in &absorbed {
            change_set.archive(&self.ctx.caller, other, "merged");
            change_set.link(&survivor.id, Relation::DerivedFrom, &other.id);
        }
        Ok(())
    }

    async fn mark_contradiction(&self, assistant: &Assistant<'_>, change_set: &mut ChangeSet) -> Result<()> {
        let mut pair = [&self.memories[0], &self.memories[1]];
        pair.sort_by_key(|memory| memory.fields().created_at.instant);
        let [older, newer] = pair;
        if !contradictions::check_contradiction(assistant, gist(older), gist(newer)).await? {
            return Ok(());
        }
        self.amend(change_set, newer, |fields| {
            add_to_metadata_list(fields, contradictions::CONFIRMED_KEY, &older.id)
        });
        self.amend(change_set, older, |fields| {
            add_to_metadata_list(fields, contradictions::CONFIRMED_KEY, &newer.id);
            if newer.fields().confidence >= fields.confidence {
                add_to_metadata_list(fields, CONTRADICTED_BY_KEY, &newer.id);
            }
        });
        let known = tables::links::between(&mut self.ctx.read().await?, &newer.id, &older.id).await?;
        if known.iter().all(|link| link.relation != Relation::Contradicts) {
            change_set.link(&newer.id, Relation::Contradicts, &older.id);
        }
        Ok(())
    }

    async fn reflect(&self, assistant: &Assistant<'_>, change_set: &mut ChangeSet) -> Result<()> {
        #[derive(Deserialize, ToSchema)]
        struct Reply {
            title: String,
            insight: String,
        }
        let as_the_owner = self.ctx.fork(self.ctx.caller.without_admin_view(), None);
        let mut fresh = 0;
        for memory in self.memories {
            fresh += usize::from(invalidation::dependents(&as_the_owner, &memory.id).await?.is_empty());
        }
        // A reflection is made only if most of the memories have none yet, so that one more note on a theme
        // does not cause another.
        if fresh * 2 <= self.memories.len() {
            return Ok(());
        }
        let prompt = Prompt {
            task: "reflect",
            role: "You find the lesson that related notes have in common, and add nothing that they do not support.",
            data: json!({ "notes": Value::from_iter(self.memories.iter().map(gist)) }),
            request: r#"State it in a few sentences, as {"title": "...", "insight": "..."}."#,
        };
        let Reply { title, insight } = assistant.ask(prompt).await?;
        let content = assistant::validate_content(&insight)?;
        let tier = self.memories.iter().map(|memory| memory.fields().tier).max();
        let title = title_for(if title.trim().is_empty() { &content } else { &title });
        let request = StoreRequest {
            title: Some(title),
            content,
            tier,
            namespace: Some(self.memories[0].fields().namespace.clone()),
            source: Some(Source::System),
            ..StoreRequest::default()
        };
        let id = change_set.create(
            &self.ctx.caller,
            reflection::draft(self.ctx, self.memories, request, Authorship::unsigned()).await?,
        );
        for source in self.memories.iter() {
            change_set.link(&id, Relation::ReflectsOn, &source.id);
        }
        Ok(())
    }
}
