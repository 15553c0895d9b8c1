//! Reads a tenant's memories once, and finds the work that there may be.

use std::collections::{BTreeMap, HashSet};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Kind, MAX_PRIORITY, Memory, Time, covers, digest};
use ai_memory_engine::app::Call;
use ai_memory_store::auth::Caller;
use ai_memory_store::tables::memories::{self, Pages};

use super::likeness::{self, Sketch, hash_of};
use super::merging::{self, MAX_MERGED};
use super::pass::Terms;
use super::steps::{self, StepKind};
use crate::derive::atoms;
use crate::{MIN_CONTENT_BYTES, is_a_plain_note};

const ROWS_PER_PAGE: usize = 512;
const ACCESSES_TO_RISE: i64 = 10;
const DAYS_TO_SINK: f64 = 30.0;
const RECENT_DAYS: f64 = 7.0;
const MIN_REFLECTED: usize = 3;

pub struct Task {
    pub kind: StepKind,
    pub subject: String,
    /// Each with the mark of its text and readers as they were found.
    pub memories: Vec<(String, Mark)>,
}

pub type Mark = [u8; 16];

pub fn mark_of(memory: &Memory) -> Mark {
    let (fields, readers) = (memory.fields(), borsh::to_vec(&Audience::of(memory)).unwrap_or_default());
    let hash =
        digest("ai-memory/curated/v1", &[fields.title.as_bytes(), fields.content.as_bytes(), &readers]);
    std::array::from_fn(|index| hash.as_bytes()[index])
}

/// Which way its priority should go, and a number that changes when it should do so again.
pub fn drift(memory: &Memory, now: Time) -> Option<(i8, i64)> {
    let (fields, usage) = (memory.fields(), memory.usage);
    let is_in_use = usage.last_accessed_at.is_some_and(|last| now.days_since(last) <= RECENT_DAYS);
    let months = (now.days_since(fields.created_at.instant) / DAYS_TO_SINK) as i64;
    match usage.access_count {
        ACCESSES_TO_RISE.. if is_in_use && fields.priority < MAX_PRIORITY => {
            Some((1, usage.access_count / ACCESSES_TO_RISE))
        }
        0 if months > 0 && fields.priority > 1 => Some((-1, -months)),
        _ => None,
    }
}

/// What is kept of a memory while the others are read.
struct Note {
    memory: (String, Mark),
    sketch: Sketch,
    created_at: Time,
    is_a_recalled_observation: bool,
}

struct Survey {
    terms: Terms,
    settled: HashSet<String>,
    /// By kind. None has more than a pass can take, and one more.
    tasks: BTreeMap<StepKind, Vec<Task>>,
    notes: Vec<Note>,
}

/// How many memories were read, and the tasks, with the kinds in turns so that none waits for another.
pub async fn survey(call: &Call, terms: &Terms) -> Result<(usize, Vec<Task>)> {
    let settled = steps::settled(&mut call.read().await?).await?;
    let unmerged = steps::unmerged(&mut call.read().await?).await?;
    let mut survey = Survey { terms: terms.clone(), settled, tasks: BTreeMap::new(), notes: Vec::new() };
    let mut pages = Pages::of(memories::live(memories::select(), Time::now()), ROWS_PER_PAGE);
    while let Some(page) = pages.next(call.read().await?).await? {
        let call = call.clone();
        survey = tokio::task::spawn_blocking(move || {
            page.iter().fold(survey, |survey, memory| survey.read(&call, memory))
        })
        .await?;
    }
    let (count, least_overlap) = (survey.notes.len(), merging::least_overlap(call.app.models.are_enabled()));
    let tasks = tokio::task::spawn_blocking(move || survey.compare(least_overlap, &unmerged)).await?;
    let mut in_turns = Vec::from_iter(tasks.into_values().flat_map(|tasks| tasks.into_iter().enumerate()));
    in_turns.sort_by_key(|(turn, _)| *turn);
    Ok((count, in_turns.into_iter().map(|(_, task)| task).collect()))
}

impl Survey {
    /// Says whether that work is wanted and still to do.
    fn add(&mut self, kind: StepKind, occasion: i64, mut memories: Vec<(String, Mark)>) -> bool {
        if !self.terms.kinds.contains(&kind) {
            return false;
        }
        memories.sort();
        let name = kind.to_string();
        let named = memories
            .iter()
            .flat_map(|(id, mark)| [id.as_bytes(), if kind == StepKind::Priority { &[] } else { mark }]);
        let occasion = occasion.to_be_bytes();
        let subject = digest("ai-memory/step/v1", &Vec::from_iter(named.chain([name.as_bytes(), &occasion])))
            .to_string();
        let (is_open, tasks) = (!self.settled.contains(&subject), self.tasks.entry(kind).or_default());
        if is_open && tasks.len() <= self.terms.settings.max_ops {
            tasks.push(Task { kind, subject, memories });
        }
        is_open
    }

    fn is_in_reach(&self, caller: &Caller, memory: &Memory) -> bool {
        let (settings, namespace) = (&self.terms.settings, &memory.fields().namespace);
        let lies_in = |prefixes: &[String]| prefixes.iter().any(|prefix| covers(prefix, namespace));
        is_a_plain_note(caller, memory)
            && (settings.include_namespaces.is_empty() || lies_in(&settings.include_namespaces))
            && !lies_in(&settings.exclude_namespaces)
    }

    fn read(mut self, call: &Call, memory: &Memory) -> Self {
        if !self.is_in_reach(&call.caller, memory) {
            return self;
        }
        let (fields, named) = (memory.fields(), (memory.id.clone(), mark_of(memory)));
        if self.terms.kinds.contains(&StepKind::Atomise) && atoms::is_due(call, memory) {
            self.add(StepKind::Atomise, 0, vec![named.clone()]);
        }
        if fields.tags.is_empty() && fields.content.len() >= MIN_CONTENT_BYTES {
            self.add(StepKind::Tag, 0, vec![named.clone()]);
        }
        if let Some((_, occasion)) = drift(memory, Time::now()) {
            self.add(StepKind::Priority, occasion, vec![named.clone()]);
        }
        self.notes.push(Note {
            memory: named,
            sketch: Sketch::of(hash_of(Audience::of(memory)), &fields.content),
            created_at: fields.created_at.instant,
            is_a_recalled_observation: fields.memory_kind == Kind::Observation
                && memory.usage.access_count > 0,
        });
        self
    }

    fn compare(mut self, least_overlap: f32, unmerged: &HashSet<String>) -> BTreeMap<StepKind, Vec<Task>> {
        let notes = std::mem::take(&mut self.notes);
        let neighbours = likeness::neighbours(&Vec::from_iter(notes.iter().map(|note| &note.sketch)));
        let mut graph = Graph { notes: &notes, neighbours: &neighbours, is_taken: vec![false; notes.len()] };
        let repeats = |a: &Note, b: &Note| {
            a.sketch.overlap(&b.sketch) >= least_overlap && !a.sketch.disagrees_with(&b.sketch)
        };
        graph.gather(&mut self, StepKind::Merge, 2..=MAX_MERGED, |group, other| {
            let stays_apart = |member: &&Note| {
                member.sketch.disagrees_with(&other.sketch)
                    || [member, other].iter().all(|it| unmerged.contains(&it.memory.0))
            };
            repeats(group[0], other) && !group.iter().any(stays_apart)
        });

        let pairs = neighbours
            .iter()
            .enumerate()
            .flat_map(|(a, near)| near.iter().map(move |(b, overlap)| (*overlap, a.min(*b), a.max(*b))));
        let mut pairs = Vec::from_iter(pairs.filter(|(_, a, b)| !graph.is_taken[*a] && !graph.is_taken[*b]));
        pairs.sort_by(|x, y| y.0.total_cmp(&x.0).then((x.1, x.2).cmp(&(y.1, y.2))));
        pairs.dedup();
        for (_, a, b) in pairs {
            self.add(StepKind::Contradiction, 0, vec![notes[a].memory.clone(), notes[b].memory.clone()]);
        }

        graph.gather(
            &mut self,
            StepKind::Reflect,
            MIN_REFLECTED..=likeness::MAX_NEIGHBOURS + 1,
            |group, other| {
                let is_of_one_week =
                    |member: &&Note| member.created_at.days_since(other.created_at).abs() <= RECENT_DAYS;
                group[0].is_a_recalled_observation
                    && other.is_a_recalled_observation
                    && group.iter().all(is_of_one_week)
            },
        );
        self.tasks
    }
}

struct Graph<'a> {
    notes: &'a [Note],
    neighbours: &'a [Vec<(usize, f32)>],
    /// Whether it is in a group already.
    is_taken: Vec<bool>,
}

impl Graph<'_> {
    /// Makes a task of each note and those of its neighbours that fit.
    fn gather(
        &mut self,
        survey: &mut Survey,
        kind: StepKind,
        sizes: std::ops::RangeInclusive<usize>,
        fits: impl Fn(&[&Note], &Note) -> bool,
    ) {
        for (first, near) in self.neighbours.iter().enumerate() {
            if self.is_taken[first] {
                continue;
            }
            let (mut places, mut group) = (vec![first], vec![&self.notes[first]]);
            for &(other, _) in near {
                if group.len() < *sizes.end() && !self.is_taken[other] && fits(&group, &self.notes[other]) {
                    places.push(other);
                    group.push(&self.notes[other]);
                }
            }
            let is_open = sizes.contains(&group.len())
                && survey.add(kind, 0, group.iter().map(|note| note.memory.clone()).collect());
            places.into_iter().for_each(|place| self.is_taken[place] = is_open);
        }
    }
}
