//! Many workers, two replicas and one graph of actions.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::coordination::*;
use crate::support::*;

on_both_databases!(

    ; slow:
    each_action_is_done_once_and_in_order_while_workers_and_a_replica_die,
);

const ACTIONS: usize = 1000;
const WORKERS: u64 = 32;

struct Fleet {
    urls: [RwLock<String>; 2],
    deadline: Instant,
    done: Mutex<Vec<String>>,
    /// Claims whose workers died, with their keys.
    dropped: Mutex<Vec<(Api, Value)>>,
    count: AtomicUsize,
}

impl Fleet {
    /// A replica that does not answer is asked again.
    fn post(&self, api: &Api, replica: usize, path: &str, body: Value) -> Answer {
        loop {
            assert!(Instant::now() < self.deadline, "only {:?} are done", self.count);
            let url = self.urls[replica].read().unwrap().clone();
            match api.at(&url).try_post(path, &body) {
                Ok(answer) if answer.status < 500 => return answer,
                _ => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    }

    fn work(&self, api: &Api, number: u64) {
        let (mut random, replica) = (StdRng::seed_from_u64(number), number as usize % 2);
        while self.count.load(Relaxed) < ACTIONS {
            let dies = random.random_bool(0.05);
            let wish = json!({ "namespace": "fleet", "wait_secs": 1, "ttl_secs": if dies { 1 } else { 10 } });
            let claimed = self.post(api, replica, "/actions/claim", wish).ok();
            let Some(id) = claimed["action"]["id"].as_str() else { continue };
            let go = |to: &str| {
                let step = json!({ "to": to, "fence": claimed["lease"]["fence"] });
                self.post(api, replica, &format!("/actions/{id}/transition"), step).status == 200
            };
            let has_begun = go("in_progress");
            if dies {
                self.dropped.lock().unwrap().push((api.clone(), claimed));
            } else if has_begun && go("done") {
                self.done.lock().unwrap().push(id.to_owned());
                self.count.fetch_add(1, Relaxed);
            }
        }
    }
}

/// By action, the places in the event stream of its claims and of its ends.
fn history(api: &Api) -> HashMap<(String, String), Vec<usize>> {
    let (mut events, mut start) = (Vec::new(), "since=2020-01-01".to_owned());
    loop {
        let page = api.get(&format!("/events/page?limit=1000&types=action_claim,action_done&{start}")).ok();
        events.extend(
            page["events"].as_array().unwrap().iter().map(|it| (text(&it["action_id"]), text(&it["event"]))),
        );
        start = format!("after={}", text(&page["next_cursor"]));
        if page["has_more"] == false {
            break;
        }
    }
    let mut places: HashMap<_, Vec<usize>> = HashMap::new();
    events.into_iter().enumerate().for_each(|(place, event)| places.entry(event).or_default().push(place));
    places
}

fn each_action_is_done_once_and_in_order_while_workers_and_a_replica_die(site: Site) {
    let (steady, doomed, mut random) = (site.serve_tenants(), site.serve_tenants(), StdRng::seed_from_u64(8));
    let acme = Tenant::create(&steady, "acme");
    let edges: Vec<_> = (50..ACTIONS)
        .flat_map(|later| [later; 2])
        .map(|later| (later, random.random_range(0..later)))
        .collect();
    let template = json!({
        // Those that must wait have the higher priority.
        "actions": Vec::from_iter((0..ACTIONS).map(|n| json!({ "kind": "step", "title": format!("Step {n}"), "priority": n }))),
        "edges": Vec::from_iter(edges.iter().map(|(from, to)| json!({ "from": from, "to": to, "type": "requires" }))),
    });
    let started = run(&acme.admin, &routine(&acme.admin, template), json!({}));
    let ids: Vec<String> = serde_json::from_value(started["created_action_ids"].clone()).unwrap();
    // Four workers share each key, so that only the fence tells them apart.
    let keys: Vec<Api> = (0..8).map(|n| acme.writer(&format!("worker-{n}"))).collect();
    let fleet = &Fleet {
        urls: [&steady, &doomed].map(|daemon| RwLock::new(daemon.url.clone())),
        deadline: Instant::now() + Duration::from_secs(600),
        done: Mutex::default(),
        dropped: Mutex::default(),
        count: AtomicUsize::new(0),
    };
    let _successor = std::thread::scope(|scope| {
        for (number, api) in (0..WORKERS).zip(keys.iter().cycle()) {
            scope.spawn(move || fleet.work(api, number));
        }
        while fleet.count.load(Relaxed) < ACTIONS / 3 && Instant::now() < fleet.deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        // Until it is back, no other test's daemon may be reached at its port.
        let mut url = fleet.urls[1].write().unwrap();
        drop(doomed);
        let successor = site.serve_tenants();
        url.clone_from(&successor.url);
        successor
    });

    assert_eq!(sorted(fleet.done.lock().unwrap().clone()), sorted(ids.clone()));
    let dropped = fleet.dropped.lock().unwrap();
    assert!(dropped.len() > 10);
    dropped.iter().for_each(|(api, claimed)| drop(advance(api, claimed, "done").expect(409)));
    let history = history(&acme.admin);
    let places = |action: usize, event: &str| &history[&(ids[action].clone(), event.to_owned())];
    assert!((0..ACTIONS).all(|action| places(action, "action_done").len() == 1));
    assert!(
        edges
            .iter()
            .all(|(later, earlier)| places(*earlier, "action_done")[0] < places(*later, "action_claim")[0])
    );
    assert_eq!(
        acme.admin.get(&format!("/runs/{}", text(&started["run"]["id"]))).ok()["progress"],
        json!({ "done": ACTIONS })
    );
    acme.assert_trail_verifies();
    eprintln!("{} workers died mid-task", dropped.len());
}
