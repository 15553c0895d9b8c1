//! Summarises the confidence samples that shadow mode has recorded, to compare derived confidence with the
//! confidence that callers gave.

use std::collections::BTreeMap;

use ai_memory_core::error::Result;
use ai_memory_core::model::{Family, Time, rules};
use ai_memory_core::string_enum;
use ai_memory_engine::app::{Method, Op, OpId, RequestContext};
use ai_memory_engine::write::confidence::{SHADOW_KEY, ShadowSample, round_confidence};
use ai_memory_store::auth::Access;
use ai_memory_store::tables::memories::{self, Pager};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const BUCKETS: usize = 10;
const MAX_DAYS: u32 = 3650;
const ROWS_PER_PAGE: usize = 512;

pub const CALIBRATE_CONFIDENCE: OpId<CalibrateConfidenceRequest, CalibrateConfidenceResponse> =
    OpId::new("calibrate_confidence");

pub fn ops() -> Vec<Op> {
    vec![
        Op::new(CALIBRATE_CONFIDENCE, Access::Read, "Compare derived and given confidence", calibrate)
            .route(Method::Post, "/memory_calibrate_confidence")
            .scans()
            .tool(Family::Power)
            .command("calibrate confidence", &[]),
    ]
}

string_enum! {
    #[derive(Default)]
    OutputFormat { #[default] Json, Table }
}

#[derive(Deserialize, ToSchema)]
pub struct CalibrateConfidenceRequest {
    /// How many days of memories to report on. The default is 30.
    days: Option<u32>,
    /// With `table`, the response also includes the report as text.
    #[serde(default)]
    output_format: OutputFormat,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Baseline {
    pub namespace: String,
    pub source: String,
    pub count: usize,
    /// The median of the derived confidence values, which `mean` and `buckets` also describe.
    pub median: f64,
    pub mean: f64,
    /// A histogram of the derived confidence values, in ten equal buckets from 0 to 1.
    pub buckets: Vec<usize>,
    /// The mean of the confidence values that the memories were stored with.
    pub given_mean: f64,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CalibrationReport {
    pub window_days: u32,
    pub total_observations: usize,
    pub baselines: Vec<Baseline>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct CalibrateConfidenceResponse {
    pub report: CalibrationReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
}

fn compute_baseline(((namespace, source), mut samples): ((String, String), Vec<ShadowSample>)) -> Baseline {
    samples.sort_by(|a, b| a.derived.total_cmp(&b.derived));
    let count = samples.len();
    let mut buckets = vec![0; BUCKETS];
    for sample in samples.iter() {
        buckets[((sample.derived * BUCKETS as f64) as usize).min(BUCKETS - 1)] += 1;
    }
    let mean = |value: fn(&ShadowSample) -> f64| {
        round_confidence(samples.iter().map(value).sum::<f64>() / count as f64)
    };
    let median = round_confidence((samples[(count - 1) / 2].derived + samples[count / 2].derived) / 2.0);
    Baseline {
        namespace,
        source,
        count,
        median,
        mean: mean(|it| it.derived),
        buckets,
        given_mean: mean(|it| it.given),
    }
}

async fn calibrate(
    ctx: RequestContext,
    CalibrateConfidenceRequest { days, output_format }: CalibrateConfidenceRequest,
) -> Result<CalibrateConfidenceResponse> {
    let window_days = days.unwrap_or(30);
    rules::require(
        (1..=MAX_DAYS).contains(&window_days),
        "days",
        format_args!("must be from 1 to {MAX_DAYS}"),
    )?;
    let query = ctx.caller.viewer().restrict(memories::select());
    let query = query.push(" AND created_at >= ?").bind(Time::now().minus_days(window_days));
    let mut pages =
        Pager::new(memories::state_contains(query, &format!(r#""{SHADOW_KEY}":"#)), ROWS_PER_PAGE);
    let mut samples = BTreeMap::<_, Vec<ShadowSample>>::new();
    while let Some(page) = pages.next(ctx.read().await?).await? {
        for fields in page.into_iter().map(|memory| memory.state.fields) {
            let noted = fields.confidence_signals.and_then(|mut signals| signals.remove(SHADOW_KEY));
            if let Some(sample) = noted.and_then(|noted| serde_json::from_value(noted).ok()) {
                samples.entry((fields.namespace, fields.source)).or_default().push(sample);
            }
        }
    }
    let baselines = Vec::from_iter(samples.into_iter().map(compute_baseline));
    let line = |Baseline { namespace, source, count, median, mean, given_mean, .. }: &Baseline| {
        format!("{namespace}\t{source}\t{count}\t{median}\t{mean}\t{given_mean}\n")
    };
    let table = || {
        "namespace\tsource\tcount\tmedian\tmean\tgiven_mean\n".to_owned()
            + &String::from_iter(baselines.iter().map(line))
    };
    Ok(CalibrateConfidenceResponse {
        table: (output_format == OutputFormat::Table).then(table),
        report: CalibrationReport {
            window_days,
            total_observations: baselines.iter().map(|it| it.count).sum(),
            baselines,
        },
    })
}
