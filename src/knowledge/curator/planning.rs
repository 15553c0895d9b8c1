//! Plans a curator pass: scans a tenant's memories once, and lists the steps that may be needed.

use std::collections::{BTreeMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Kind, MAX_PRIORITY, Memory, Time, covers, digest};
use ai_memory_engine::app::RequestContext;
use ai_memory_store::auth::Caller;
use ai_memory_store::tables::memories::{self, Pager};

use super::merging::{self, MAX_MERGED};
use super::pass::PassOptions;
use super::similarity::{self, TextSketch, hash_of};
use super::steps::{self, StepKind};
use crate::derive::atoms;
use crate::{MIN_CONTENT_BYTES, is_plain_note};

const ROWS_PER_PAGE: usize = 512;
const ACCESSES_PER_RAISE: i64 = 10;
const IDLE_DAYS_PER_DROP: f64 = 30.0;
const RECENT_DAYS: f64 = 7.0;
const MIN_REFLECTION_SOURCES: usize = 3;

/// A step that a curator pass may run, with the memories that it concerns.
pub struct PlannedStep {
    pub kind: StepKind,
    pub subject: String,
    /// Each memory's id, with the fingerprint of its text and readers at planning time.
    pub memories: Vec<(String, Fingerprint)>,
}

pub type Fingerprint = [u8; 16];

/// Hashes a memory's title, content and readers, to detect later changes to them.
pub fn fingerprint(memory: &Memory) -> Fingerprint {
    let fields = memory.fields();
    let readers = borsh::to_vec(&Audience::from_memory(memory)).unwrap_or_default();
    let hash =
        digest("ai-memory/curated/v1", &[fields.title.as_bytes(), fields.content.as_bytes(), &readers]);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// Returns the change that a memory's priority is due for (+1 or -1), if any, and a generation number that
/// changes when the next adjustment is due.
pub fn priority_adjustment(memory: &Memory, now: Time) -> Option<(i8, i64)> {
    let fields = memory.fields();
    let usage = memory.usage;
    let is_in_use = usage.last_accessed_at.is_some_and(|last| now.days_since(last) <= RECENT_DAYS);
    let months = (now.days_since(fields.created_at.instant) / IDLE_DAYS_PER_DROP) as i64;
    match usage.access_count {
        ACCESSES_PER_RAISE.. if is_in_use && fields.priority < MAX_PRIORITY => {
            Some((1, usage.access_count / ACCESSES_PER_RAISE))
        }
        0 if months > 0 && fields.priority > 1 => Some((-1, -months)),
        _ => None,
    }
}

/// The data that the planner keeps about each memory during the scan, to compare memories afterwards.
struct MemorySummary {
    memory: (String, Fingerprint),
    sketch: TextSketch,
    created_at: Time,
    is_recalled_observation: bool,
}

struct Planner {
    options: PassOptions,
    subjects_to_skip: HashSet<String>,
    /// The planned steps by kind. Each list holds at most `max_ops + 1`, so that the pass can tell whether
    /// work is left.
    tasks: BTreeMap<StepKind, Vec<PlannedStep>>,
    summaries: Vec<MemorySummary>,
}

/// Returns the number of eligible memories and the planned steps. The kinds of step are interleaved, so that
/// no kind starves another.
pub async fn plan_steps(ctx: &RequestContext, options: &PassOptions) -> Result<(usize, Vec<PlannedStep>)> {
    let subjects_to_skip = steps::subjects_to_skip(&mut ctx.read().await?).await?;
    let unmerged = steps::unmerged_ids(&mut ctx.read().await?).await?;
    let mut planner =
        Planner { options: options.clone(), subjects_to_skip, tasks: BTreeMap::new(), summaries: Vec::new() };
    // End users' memories are left alone, so that nothing of one user is ever merged with another's.
    let shared = memories::of_user(memories::select(), None);
    let mut pages = Pager::new(memories::live(shared, Time::now()), ROWS_PER_PAGE);
    while let Some(page) = pages.next(ctx.read().await?).await? {
        let ctx = ctx.clone();
        planner = tokio::task::spawn_blocking(move || {
            page.iter().fold(planner, |planner, memory| planner.scan_memory(&ctx, memory))
        })
        .await?;
    }
    let count = planner.summaries.len();
    let min_overlap = merging::min_overlap(ctx.app.models.are_enabled());
    let tasks = tokio::task::spawn_blocking(move || planner.plan_group_tasks(min_overlap, &unmerged)).await?;
    let mut interleaved = Vec::from_iter(tasks.into_values().flat_map(|tasks| tasks.into_iter().enumerate()));
    interleaved.sort_by_key(|(turn, _)| *turn);
    Ok((count, interleaved.into_iter().map(|(_, task)| task).collect()))
}

impl Planner {
    /// Plans a step, if there is room for it. Returns whether its kind is enabled and it has not been tried
    /// already.
    fn add_task(
        &mut self,
        kind: StepKind,
        generation: i64,
        mut memories: Vec<(String, Fingerprint)>,
    ) -> bool {
        if !self.options.kinds.contains(&kind) {
            return false;
        }
        memories.sort();
        let name = kind.to_string();
        let named = memories
            .iter()
            .flat_map(|(id, mark)| [id.as_bytes(), if kind == StepKind::Priority { &[] } else { mark }]);
        let generation = generation.to_be_bytes();
        let subject =
            digest("ai-memory/step/v1", &Vec::from_iter(named.chain([name.as_bytes(), &generation])))
                .to_string();
        let is_open = !self.subjects_to_skip.contains(&subject);
        let tasks = self.tasks.entry(kind).or_default();
        if is_open && tasks.len() <= self.options.settings.max_ops {
            tasks.push(PlannedStep { kind, subject, memories });
        }
        is_open
    }

    fn is_eligible(&self, caller: &Caller, memory: &Memory) -> bool {
        let settings = &self.options.settings;
        let namespace = &memory.fields().namespace;
        let lies_in = |prefixes: &[String]| prefixes.iter().any(|prefix| covers(prefix, namespace));
        is_plain_note(caller, memory)
            && (settings.include_namespaces.is_empty() || lies_in(&settings.include_namespaces))
            && !lies_in(&settings.exclude_namespaces)
    }

    fn scan_memory(mut self, ctx: &RequestContext, memory: &Memory) -> Self {
        if !self.is_eligible(&ctx.caller, memory) {
            return self;
        }
        let fields = memory.fields();
        let named = (memory.id.clone(), fingerprint(memory));
        if self.options.kinds.contains(&StepKind::Atomise) && atoms::should_split(ctx, memory) {
            self.add_task(StepKind::Atomise, 0, vec![named.clone()]);
        }
        if fields.tags.is_empty() && fields.content.len() >= MIN_CONTENT_BYTES {
            self.add_task(StepKind::Tag, 0, vec![named.clone()]);
        }
        if let Some((_, generation)) = priority_adjustment(memory, Time::now()) {
            self.add_task(StepKind::Priority, generation, vec![named.clone()]);
        }
        self.summaries.push(MemorySummary {
            memory: named,
            sketch: TextSketch::new(hash_of(Audience::from_memory(memory)), &fields.content),
            created_at: fields.created_at.instant,
            is_recalled_observation: fields.memory_kind == Kind::Observation && memory.usage.access_count > 0,
        });
        self
    }

    fn plan_group_tasks(
        mut self,
        min_overlap: f32,
        unmerged: &HashSet<String>,
    ) -> BTreeMap<StepKind, Vec<PlannedStep>> {
        let summaries = std::mem::take(&mut self.summaries);
        let neighbours =
            similarity::find_neighbours(&Vec::from_iter(summaries.iter().map(|summary| &summary.sketch)));
        let mut graph = SimilarityGraph {
            summaries: &summaries,
            neighbours: &neighbours,
            is_grouped: vec![false; summaries.len()],
        };
        let repeats = |a: &MemorySummary, b: &MemorySummary| {
            a.sketch.overlap(&b.sketch) >= min_overlap && !a.sketch.disagrees_with(&b.sketch)
        };
        graph.add_group_tasks(&mut self, StepKind::Merge, 2..=MAX_MERGED, |group, other| {
            let stays_apart = |member: &&MemorySummary| {
                member.sketch.disagrees_with(&other.sketch)
                    || [member, other].iter().all(|it| unmerged.contains(&it.memory.0))
            };
            repeats(group[0], other) && !group.iter().any(stays_apart)
        });

        let pairs = neighbours
            .iter()
            .enumerate()
            .flat_map(|(a, near)| near.iter().map(move |(b, overlap)| (*overlap, a.min(*b), a.max(*b))));
        let mut pairs =
            Vec::from_iter(pairs.filter(|(_, a, b)| !graph.is_grouped[*a] && !graph.is_grouped[*b]));
        pairs.sort_by(|x, y| y.0.total_cmp(&x.0).then((x.1, x.2).cmp(&(y.1, y.2))));
        pairs.dedup();
        for (_, a, b) in pairs {
            self.add_task(
                StepKind::Contradiction,
                0,
                vec![summaries[a].memory.clone(), summaries[b].memory.clone()],
            );
        }

        graph.add_group_tasks(
            &mut self,
            StepKind::Reflect,
            MIN_REFLECTION_SOURCES..=similarity::MAX_NEIGHBOURS + 1,
            |group, other| {
                let is_of_one_week = |member: &&MemorySummary| {
                    member.created_at.days_since(other.created_at).abs() <= RECENT_DAYS
                };
                group[0].is_recalled_observation
                    && other.is_recalled_observation
                    && group.iter().all(is_of_one_week)
            },
        );
        self.tasks
    }
}

struct SimilarityGraph<'a> {
    summaries: &'a [MemorySummary],
    neighbours: &'a [Vec<(usize, f32)>],
    /// For each memory, whether it already belongs to a planned group.
    is_grouped: Vec<bool>,
}

impl SimilarityGraph<'_> {
    /// Groups each ungrouped memory with the neighbours that `fits` accepts, and plans a step for each group
    /// whose size is within `sizes`.
    fn add_group_tasks(
        &mut self,
        planner: &mut Planner,
        kind: StepKind,
        sizes: std::ops::RangeInclusive<usize>,
        fits: impl Fn(&[&MemorySummary], &MemorySummary) -> bool,
    ) {
        for (first, near) in self.neighbours.iter().enumerate() {
            if self.is_grouped[first] {
                continue;
            }
            let mut indices = vec![first];
            let mut group = vec![&self.summaries[first]];
            for &(other, _) in near {
                if group.len() < *sizes.end()
                    && !self.is_grouped[other]
                    && fits(&group, &self.summaries[other])
                {
                    indices.push(other);
                    group.push(&self.summaries[other]);
                }
            }
            let is_open = sizes.contains(&group.len())
                && planner.add_task(kind, 0, group.iter().map(|summary| summary.memory.clone()).collect());
            for index in indices {
                self.is_grouped[index] = is_open;
            }
        }
    }
}
