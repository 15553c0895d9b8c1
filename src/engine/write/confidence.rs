//! Confidence that the server works out, and that fades.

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
use crate::app::{App, Call};
use crate::recall::filters::Filters;
use crate::recall::hits::best;
use crate::write;

const HALF_LIFE_DAYS: f64 = 30.0;
const NEUTRAL: f64 = 0.5;
/// So many of the best matches are compared, and those that share this much of their words corroborate.
const COMPARED: usize = 20;
const SAYS_THE_SAME: f32 = 0.55;
const BASELINE_ROWS: usize = 200;
/// Its key in `confidence_signals`.
pub const SHADOW: &str = "shadow";

/// What the server would have said, beside what the memory was given.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub derived: f64,
    pub given: f64,
}

#[derive(Serialize)]
struct Signals {
    /// Since its newest citation was read.
    source_age_days: f64,
    atom_derivation: bool,
    prior_corroboration_count: usize,
    baseline_per_source: f64,
}

pub fn rounded(share: f64) -> f64 {
    (share * 1e4).round() / 1e4
}

fn left_after(days: f64) -> f64 {
    (-days / HALF_LIFE_DAYS).exp2()
}

impl Signals {
    async fn of(call: &Call, fields: &Fields) -> Result<Self> {
        let here = || Filters::in_namespace(Some(fields.namespace.clone()));
        let alike = best(call, &Query::any_word(&fields.content), &here().for_index(call)?, COMPARED).await?;
        let corroborates = |other: &Fields| {
            other.title != fields.title && similar::overlap(&other.content, &fields.content) >= SAYS_THE_SAME
        };
        let read_at = fields.citations.iter().map(|citation| citation.accessed_at.instant).max();
        let age = read_at.map_or(0.0, |time| Time::now().days_since(time).max(0.0));
        let mut given = Vec::new();
        if age > 0.0 {
            let query = here().for_database(call)?.push(" ORDER BY priority DESC, updated_at DESC LIMIT ?");
            given = call.read().await?.map(query.bind(BASELINE_ROWS), memories::decode).await?;
            given.retain(|it| {
                it.fields().source == fields.source
                    && it.fields().confidence_source == ConfidenceSource::CallerProvided
            });
        }
        let sum: f64 = given.iter().map(|memory| memory.fields().confidence).sum();
        Ok(Self {
            source_age_days: rounded(age),
            atom_derivation: fields.metadata.contains_key("atom_source_id"),
            prior_corroboration_count: alike
                .iter()
                .filter(|found| corroborates(found.memory.fields()))
                .count(),
            baseline_per_source: if given.is_empty() { NEUTRAL } else { rounded(sum / given.len() as f64) },
        })
    }

    fn confidence(&self) -> f64 {
        let base = NEUTRAL
            + if self.atom_derivation { 0.1 } else { 0.0 }
            + 0.05 * (1.0 + self.prior_corroboration_count as f64).log10()
            - 0.02 * self.source_age_days * std::f64::consts::LN_2 / HALF_LIFE_DAYS;
        let freshness = left_after(self.source_age_days);
        rounded(
            (freshness * base.clamp(0.0, 1.0) + (1.0 - freshness) * self.baseline_per_source).clamp(0.0, 1.0),
        )
    }
}

/// Gives a new memory a confidence if it came with none, and takes a sample, as the settings say.
pub async fn assess(call: &Call, fields: &mut Fields) -> Result<()> {
    let settings = call.app.config.confidence;
    let derives = settings.auto && fields.confidence_source == ConfidenceSource::Default;
    let samples = settings.shadow && rand::random_bool(settings.shadow_sample_rate);
    if !(derives || samples) {
        return Ok(());
    }
    let signals = Signals::of(call, fields).await?;
    let sample = Sample { derived: signals.confidence(), given: fields.confidence };
    let noted = fields.confidence_signals.get_or_insert_default();
    noted.extend(samples.then(|| (SHADOW.to_owned(), json!(sample))));
    if derives {
        noted.extend(ai_memory_core::model::members(json!(signals)));
        (fields.confidence, fields.confidence_source) = (sample.derived, ConfidenceSource::AutoDerived);
    }
    Ok(())
}

/// A revision a day at most, however often it is recalled.
fn days_to_decay(memory: &Memory, now: Time) -> Option<f64> {
    let fields = memory.fields();
    let days = now.days_since(fields.confidence_decayed_at.unwrap_or(fields.created_at.instant));
    (days >= 1.0 && fields.confidence > 0.0).then_some(days)
}

pub(crate) fn note_access(call: &Call, memory: &Memory) {
    if call.app.config.confidence.decay && days_to_decay(memory, Time::now()).is_some() {
        call.app.decaying.note(call.caller.tenant, &memory.id);
    }
}

pub async fn decay_the_recalled(app: &Arc<App>) -> Result<()> {
    let mut outcome = Ok(());
    for (tenant, ids) in app.decaying.take() {
        outcome = outcome.and(decay(app, tenant, &ids).await);
    }
    outcome
}

async fn decay(app: &Arc<App>, tenant: TenantId, ids: &[String]) -> Result<()> {
    let (call, now) = (Call::of_the_curator(app, tenant).await?, Time::now());
    let mut recalled = memories::load(&mut call.read().await?, ids).await?;
    if app.mesh.is_enabled() {
        // Two sites that each decayed one memory would leave its owner a conflict.
        let heads = Vec::from_iter(recalled.iter().map(|memory| (&memory.id, &memory.revision)));
        let mut heads = revisions::shown(&mut call.read().await?, &heads).await?;
        heads.retain(|head| head.revision.site == app.db.site());
        recalled.retain(|memory| heads.iter().any(|head| head.memory_id == memory.id));
    }
    let fade = |memory: &Memory| {
        let (days, owner) = (days_to_decay(memory, now)?, call.caller.for_owner(&memory.state.owner));
        Some(MemoryChange::amend(&owner, memory, ("decay", Authorship::of_copy()), |fields| {
            fields.confidence = rounded(fields.confidence * left_after(days));
            (fields.confidence_source, fields.confidence_decayed_at) = (ConfidenceSource::Decayed, Some(now));
        }))
    };
    // What governance refuses keeps its confidence.
    write::commit_all(&call, recalled.iter().filter_map(fade).collect()).await.map(drop)
}
