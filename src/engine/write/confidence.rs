//! Confidence scores that the server derives for new memories, and their decay over time.

use std::sync::Arc;

use ai_memory_core::error::Result;
use ai_memory_core::model::{ConfidenceSource, Fields, Memory, TenantId, Time};
use ai_memory_search::Query;
use ai_memory_search::ranking::similar;
use ai_memory_store::tables::{memories, revisions};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::authorship::Authorship;
use super::change::MemoryChange;
use crate::app::{App, RequestContext};
use crate::recall::filters::FilterParams;
use crate::recall::hits::top_hits;
use crate::write;

const HALF_LIFE_DAYS: f64 = 30.0;
const NEUTRAL: f64 = 0.5;
/// How many of the best keyword matches are checked for corroboration. A match corroborates a memory if their
/// word overlap reaches `CORROBORATION_THRESHOLD`.
const MAX_COMPARED: usize = 20;
const CORROBORATION_THRESHOLD: f32 = 0.55;
const BASELINE_ROWS: usize = 200;
/// The key under which a [`ShadowSample`] is stored in `confidence_signals`.
pub const SHADOW_KEY: &str = "shadow";

/// The confidence that the server would have derived, recorded next to the one that the memory was given.
#[derive(Serialize, Deserialize)]
pub struct ShadowSample {
    pub derived: f64,
    pub given: f64,
}

#[derive(Serialize)]
struct ConfidenceSignals {
    /// Days since the memory's newest citation was accessed.
    source_age_days: f64,
    atom_derivation: bool,
    prior_corroboration_count: usize,
    baseline_per_source: f64,
}

pub fn round_confidence(share: f64) -> f64 {
    (share * 1e4).round() / 1e4
}

fn decay_factor(days: f64) -> f64 {
    (-days / HALF_LIFE_DAYS).exp2()
}

impl ConfidenceSignals {
    async fn gather(ctx: &RequestContext, fields: &Fields) -> Result<Self> {
        let here = || FilterParams::in_namespace(Some(fields.namespace.clone()));
        let alike =
            top_hits(ctx, &Query::any_word(&fields.content), &here().into_index_filter(ctx)?, MAX_COMPARED)
                .await?;
        let corroborates = |other: &Fields| {
            other.title != fields.title
                && similar::overlap(&other.content, &fields.content) >= CORROBORATION_THRESHOLD
        };
        let read_at = fields.citations.iter().map(|citation| citation.accessed_at.instant).max();
        let age = read_at.map_or(0.0, |time| Time::now().days_since(time).max(0.0));
        let mut given = Vec::new();
        if age > 0.0 {
            given =
                crate::ops::list::load_in_list_order(ctx, here().into_sql(ctx)?, BASELINE_ROWS, 0).await?;
            given.retain(|it| {
                it.fields().source == fields.source
                    && it.fields().confidence_source == ConfidenceSource::CallerProvided
            });
        }
        let sum: f64 = given.iter().map(|memory| memory.fields().confidence).sum();
        Ok(Self {
            source_age_days: round_confidence(age),
            atom_derivation: fields.metadata.contains_key(ai_memory_core::model::PIECE_SOURCE_KEY),
            prior_corroboration_count: alike
                .iter()
                .filter(|found| corroborates(found.memory.fields()))
                .count(),
            baseline_per_source: if given.is_empty() {
                NEUTRAL
            } else {
                round_confidence(sum / given.len() as f64)
            },
        })
    }

    fn confidence(&self) -> f64 {
        let base = NEUTRAL
            + if self.atom_derivation { 0.1 } else { 0.0 }
            + 0.05 * (1.0 + self.prior_corroboration_count as f64).log10()
            - 0.02 * self.source_age_days * std::f64::consts::LN_2 / HALF_LIFE_DAYS;
        let freshness = decay_factor(self.source_age_days);
        round_confidence(
            (freshness * base.clamp(0.0, 1.0) + (1.0 - freshness) * self.baseline_per_source).clamp(0.0, 1.0),
        )
    }
}

/// Derives a confidence for a new memory that has none, and records a shadow sample, if the settings enable
/// either.
pub async fn assess(ctx: &RequestContext, fields: &mut Fields) -> Result<()> {
    let settings = ctx.app.config.confidence;
    let derives = settings.auto && fields.confidence_source == ConfidenceSource::Default;
    let samples = settings.shadow && rand::random_bool(settings.shadow_sample_rate);
    if !(derives || samples) {
        return Ok(());
    }
    let signals = ConfidenceSignals::gather(ctx, fields).await?;
    let sample = ShadowSample { derived: signals.confidence(), given: fields.confidence };
    let noted = fields.confidence_signals.get_or_insert_default();
    noted.extend(samples.then(|| (SHADOW_KEY.to_owned(), json!(sample))));
    if derives {
        noted.extend(ai_memory_core::model::into_object(json!(signals)));
        fields.confidence = sample.derived;
        fields.confidence_source = ConfidenceSource::AutoDerived;
    }
    Ok(())
}

/// The days since the memory's last decay, or `None` if no decay is due. Waiting a full day limits decay to
/// one revision a day, however often the memory is recalled.
fn days_to_decay(memory: &Memory, now: Time) -> Option<f64> {
    let fields = memory.fields();
    let days = now.days_since(fields.confidence_decayed_at.unwrap_or(fields.created_at.instant));
    (days >= 1.0 && fields.confidence > 0.0).then_some(days)
}

pub(crate) fn queue_decay(ctx: &RequestContext, memory: &Memory) {
    if ctx.app.config.confidence.decay && days_to_decay(memory, Time::now()).is_some() {
        ctx.app.decay_queue.push(ctx.caller.tenant, &memory.id);
    }
}

/// Decays the confidence of the memories that recalls have queued, in every tenant.
pub async fn decay_queued(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for (tenant, ids) in app.decay_queue.drain() {
        outcome = outcome.and(decay(app, tenant, &ids).await);
    }
    outcome
}

async fn decay(app: &Arc<App>, tenant: TenantId, ids: &[String]) -> Result<()> {
    let ctx = RequestContext::for_curator(app, tenant).await?.with_all_users();
    let now = Time::now();
    let mut recalled = memories::load(&mut ctx.read().await?, ids).await?;
    if app.mesh.is_enabled() {
        // Only the site that wrote a memory's head decays it. If two sites did, the owner would get a
        // conflict.
        let heads = Vec::from_iter(recalled.iter().map(|memory| (&memory.id, &memory.revision)));
        let mut heads = revisions::load_decoded(&mut ctx.read().await?, &heads).await?;
        heads.retain(|head| head.revision.site == app.db.site());
        recalled.retain(|memory| heads.iter().any(|head| head.memory_id == memory.id));
    }
    let fade = |memory: &Memory| {
        let days = days_to_decay(memory, now)?;
        let owner = ctx.caller.on_behalf_of(&memory.state.owner);
        Some(MemoryChange::amend(&owner, memory, "decay", Authorship::unsigned(), |fields| {
            fields.confidence = round_confidence(fields.confidence * decay_factor(days));
            fields.confidence_source = ConfidenceSource::Decayed;
            fields.confidence_decayed_at = Some(now);
        }))
    };
    // Refusals are ignored: a memory whose change a policy refuses keeps its confidence.
    write::commit_all(&ctx, recalled.iter().filter_map(fade).collect()).await?;
    Ok(())
}
