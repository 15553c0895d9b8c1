//! Clients create, edit and delete at three sites, while those are killed, paused, cut off and wiped.
//! loadtests/faults.sh runs it for longer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::prelude::*;
use reqwest::Method;
use serde_json::json;

use super::checker::{Deed, Event, Outcome, Violation, check};
use crate::support::mesh::Mesh;
use crate::support::proxy::Line;
use crate::support::*;

const CLIENTS: u64 = 6;
const SETTINGS: &str = "timeout_ms = 1000";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    KillTwo,
    Pause,
    CutOff,
    Silence,
    CutOneWay,
    LoseDisk,
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("AI_MEMORY_TEST_FAULT_{name}")).map_or(default, |value| value.parse().unwrap())
}

struct Load {
    /// Each site as it can now be reached, and the number of its disk.
    sites: Mutex<Vec<(Api, usize)>>,
    ids: Mutex<Vec<String>>,
    is_over: AtomicBool,
}

impl Load {
    fn client(&self, seed: u64) -> Vec<Event> {
        let (mut random, mut history) = (StdRng::seed_from_u64(seed), Vec::new());
        while !self.is_over.load(Ordering::Relaxed) {
            let (api, disk) = self.sites.lock().unwrap().choose(&mut random).unwrap().clone();
            // Among the newest, so that clients at different sites meet.
            let known = self.ids.lock().unwrap().iter().rev().take(12).choose(&mut random).cloned();
            let content = format!("Client {seed}, request {}", history.len());
            let (deed, method, id) = match random.random_range(0..10) {
                3..9 if known.is_some() => (Deed::Edit, Method::PUT, known),
                9 if known.is_some() => (Deed::Delete, Method::DELETE, known),
                _ => (Deed::Create, Method::POST, None),
            };
            let route = id.iter().fold("/api/v1/memories".to_owned(), |route, id| format!("{route}/{id}"));
            let body = match deed {
                Deed::Create => json!({ "title": content, "content": content }),
                Deed::Edit => json!({ "content": content }),
                Deed::Delete => json!({}),
            };
            let answer = Answer::of(api.raw(method, &route).json(&body)).ok();
            let outcome = match answer.as_ref().map(|answer| answer.status) {
                Some(200 | 201) => Outcome::Quorum,
                Some(202) => Outcome::Local,
                Some(404) => Outcome::Refused,
                None | Some(503 | 504) => Outcome::Unknown,
                Some(status) => panic!("{status}: {}", answer.unwrap().body),
            };
            let created = answer
                .and_then(|answer| answer.body["id"].as_str().map(String::from))
                .filter(|_| id.is_none());
            self.ids.lock().unwrap().extend(created.clone());
            history.push(Event { deed, id: id.or(created), content, outcome, disk });
            sleep(Duration::from_millis(random.random_range(5..40)));
        }
        history
    }
}

struct Trial {
    mesh: Mesh,
    disks: Vec<usize>,
    lost_disks: Vec<usize>,
    random: StdRng,
}

impl Trial {
    fn new(mesh: Mesh, seed: u64) -> Self {
        mesh.heal();
        Self {
            disks: mesh.all().collect(),
            lost_disks: Vec::new(),
            random: StdRng::seed_from_u64(seed),
            mesh,
        }
    }

    fn sites(&self) -> Vec<(Api, usize)> {
        self.mesh.all().map(|place| (self.mesh[place].clone(), self.disks[place])).collect()
    }

    /// Lasts a while, and then ends. What it has done to the sites is for them to mend.
    fn inflict(&mut self, fault: Fault) {
        let (mesh, place) = (&mut self.mesh, self.random.random_range(0..3));
        let (next, span) = ((place + 1) % 3, Duration::from_millis(self.random.random_range(500..1800)));
        match fault {
            Fault::Kill | Fault::LoseDisk => mesh.kill(place),
            Fault::KillTwo => [place, next].into_iter().for_each(|place| mesh.kill(place)),
            Fault::Pause => mesh.daemon(place).signal("STOP"),
            Fault::CutOff => mesh.set_lines_of(place, Line::Cut),
            Fault::Silence => mesh.set_lines_of(place, Line::Silent),
            Fault::CutOneWay => mesh.all().for_each(|to| mesh.proxy(place, to).set(Line::Cut)),
        }
        sleep(span);
        if fault == Fault::LoseDisk {
            let site = &mut mesh.nodes[place].site;
            *site = if site.is_postgres() { Site::on_postgres().unwrap() } else { Site::on_sqlite() };
            self.lost_disks.push(std::mem::replace(&mut self.disks[place], 3));
        }
        mesh.reconnect();
        for place in mesh.all() {
            match &mesh.nodes[place].daemon {
                Some(daemon) => daemon.signal("CONT"),
                None => mesh.start(place),
            }
        }
    }

    fn run(&mut self, faults: impl IntoIterator<Item = Fault>) -> Vec<Event> {
        let load =
            Load { sites: self.sites().into(), ids: Mutex::default(), is_over: AtomicBool::new(false) };
        std::thread::scope(|scope| {
            let (load, first_seed) = (&load, self.random.random::<u32>());
            let clients: Vec<_> = (0..CLIENTS)
                .map(|number| scope.spawn(move || load.client(u64::from(first_seed) + number)))
                .collect();
            let inflicting = std::panic::AssertUnwindSafe(|| {
                for fault in faults {
                    sleep(Duration::from_millis(self.random.random_range(200..900)));
                    self.inflict(fault);
                    *load.sites.lock().unwrap() = self.sites();
                }
            });
            let inflicted = std::panic::catch_unwind(inflicting);
            load.is_over.store(true, Ordering::Relaxed);
            inflicted.unwrap();
            clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
        })
    }
}

#[test]
#[ignore = "slow: .ci/full runs it"]
fn no_write_with_a_quorum_is_lost_and_no_delete_undone() {
    let Some(site) = Site::on_postgres() else { return };
    let (seed, rounds) = (setting("SEED", 1), setting("ROUNDS", 2));
    let (mut trial, started) = (Trial::new(Mesh::of(site, 3, SETTINGS), seed), Instant::now());
    let round = [Fault::Kill, Fault::KillTwo, Fault::Pause, Fault::CutOff, Fault::Silence, Fault::CutOneWay];
    let mut faults = round.repeat(rounds as usize);
    faults.shuffle(&mut trial.random);
    faults.insert(faults.len() * 2 / 3, Fault::LoseDisk);
    let history = trial.run(faults.clone());
    let lasted = started.elapsed();
    trial.mesh.heal();

    let mut tally = BTreeMap::<_, usize>::new();
    history.iter().for_each(|event| *tally.entry((event.outcome, event.deed)).or_default() += 1);
    println!(
        "seed {seed}: {} faults and {} requests in {lasted:.0?}: {tally:?}",
        faults.len(),
        history.len()
    );
    assert_eq!(check(&trial.mesh, &history, &trial.lost_disks), [], "seed {seed}");
    trial.mesh.assert_trails_verify();
    let outcomes: BTreeSet<_> = tally.keys().map(|(outcome, _)| outcome).collect();
    assert!(
        outcomes.len() == 4 && tally.contains_key(&(Outcome::Quorum, Deed::Delete)),
        "too tame a run: {tally:?}"
    );
}

/// Triggers break the merge at one site, so that the product needs no switch for it.
#[test]
#[ignore = "slow: .ci/full runs it"]
fn the_checker_catches_a_broken_merge() {
    let ignore = "BEGIN SELECT RAISE(IGNORE); END";
    let is_a_peers_edit = "NEW.parents <> '' AND json_extract(NEW.body, '$.site') <> (SELECT id FROM site)";
    for (breakage, due) in [
        (format!("tombstones {ignore}"), Violation::DeleteUndone),
        (format!("revisions WHEN {is_a_peers_edit} {ignore}"), Violation::WriteLost),
    ] {
        let mut trial = Trial::new(Mesh::of(Site::on_sqlite(), 3, SETTINGS), 2);
        trial.mesh.site(1).sql(&format!("CREATE TRIGGER broken BEFORE INSERT ON {breakage}"));
        let history = trial.run([Fault::CutOff, Fault::CutOneWay, Fault::CutOff]);
        for place in trial.mesh.all().chain(trial.mesh.all()) {
            trial.mesh[place].post("/federation/repair", json!({})).ok();
        }
        let found: BTreeSet<_> =
            check(&trial.mesh, &history, &[]).into_iter().map(|(violation, _)| violation).collect();
        assert!(
            found.is_superset(&[due, Violation::MemoriesDiffer, Violation::DigestsDiffer].into()),
            "{found:?}"
        );
    }
}
