//! Seeded properties: each kind of record merges by the laws, and sites converge over a bad network.

use std::collections::{BTreeMap, BTreeSet};

use ed25519_dalek::{Signer, SigningKey};
use rand::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{has, past, path};
use crate::support::mesh::Mesh;
use crate::support::probe::{Probe, all_bounds, body_of, child_of, now, seal};
use crate::support::*;

on_both_databases!(
    every_merge_is_commutative_associative_and_idempotent
    ; slow:
    sites_converge_over_a_bad_network,
);

const CASES: usize = 40;

/// Makes states of one case's records, as different sites might hold them. Few values, so that many tie.
struct Maker {
    random: StdRng,
    start: i64,
}

impl Maker {
    fn stamp(&mut self) -> i64 {
        self.start + self.random.random_range(1..5)
    }

    fn maybe_stamp(&mut self) -> Option<i64> {
        Some(self.stamp()).filter(|_| self.random.random())
    }

    fn one_of(&mut self, values: Value) -> Value {
        values.as_array().unwrap().choose(&mut self.random).unwrap().clone()
    }

    fn principal(&mut self, id: &str) -> Value {
        let time = |micros| {
            format!(
                "{:.6}",
                jiff::Timestamp::from_microsecond(micros).unwrap().display_with_offset(jiff::tz::Offset::UTC)
            )
        };
        let facts = ["agent_type", "clearance", "disabled_at"].into_iter();
        let changed_at: BTreeMap<_, _> =
            facts.filter_map(|fact| Some((fact, time(self.maybe_stamp()?)))).collect();
        let (clearance, disabled_at) =
            (self.one_of(json!(["public", "secret"])), json!(self.maybe_stamp().map(time)));
        let standing = format!(
            r#"{{"position":null,"clearance":{clearance},"confined":false,"require_signatures":false,"issuer":null,"disabled_at":{disabled_at}}}"#
        );
        json!({
            "id": id,
            "agent_type": self.one_of(json!(["human", "ai:a", "ai:b"])),
            "capabilities": "[]",
            "registered_at": self.stamp(),
            "stamp": self.stamp() + 5,
            "standing": self.one_of(json!([standing, null])),
            "changed_at": (!changed_at.is_empty()).then(|| json!(changed_at).to_string()),
        })
    }

    fn identity(&mut self, case: usize) -> Vec<Value> {
        let (id, key) = (format!("agent{case}"), SigningKey::from_bytes(&[case as u8; 32]));
        let public = key.verifying_key().to_bytes();
        let empty = digest([&b"ai-memory/lineage/v1"[..], &1u128.to_be_bytes(), id.as_bytes()]);
        let genesis = key.sign(&digest([&b"ai-memory/lineage/v1"[..], &empty, b"genesis", &public]));
        let (key_id, public) = (hex::encode(&Sha256::digest(public)[..16]), hex::encode(public));
        let settings = r#"{"default_scope":"project","default_tier":"long","require_signatures":true}"#;
        let rows = json!({
            "principal": self.principal(&id),
            "signing_key": { "principal": id, "key_id": key_id, "public_key": public, "bound_at": self.stamp(), "revoked_at": self.maybe_stamp() },
            "lineage": { "principal": id, "position": 1, "step": "genesis", "public_key": public, "signature": hex::encode(genesis.to_bytes()), "stamp": self.stamp() },
            "home": { "subject": id, "site": self.one_of(json!(["a", "b"])), "epoch": self.one_of(json!([1, 2])), "stamp": self.stamp() },
            "project": { "namespace": id, "settings": self.one_of(json!([settings, null])), "stamp": self.stamp() },
            "member": { "principal": id, "namespace": id, "stamp": self.stamp(), "removed_at": self.maybe_stamp(), "known_revocation": self.maybe_stamp() },
            "grant": { "principal": id, "namespace": "a#b", "permission": self.one_of(json!(["read", "write", null])), "stamp": self.stamp(), "known_revocation": self.maybe_stamp() },
            "api_key": {
                "id": format!("{case:016x}"), "principal": id, "role": "writer", "name": null, "hash": public,
                "created_at": self.start, "expires_at": self.maybe_stamp(), "revoked_at": self.maybe_stamp(),
            },
        });
        [as_records(rows), self.governance(&id)].concat()
    }

    fn governance(&mut self, id: &str) -> Vec<Value> {
        let standard =
            json!({ "memory_id": id, "owner": "a", "set_by": "a", "is_by_an_admin": true }).to_string();
        let precedent = json!({ "allows": true, "decided_by": "a" }).to_string();
        let rule = json!({
            "id": id, "kind": "bash", "matcher": { "command_substring": "x" }, "severity": "log", "reason": "x",
            "enabled": self.random.random_bool(0.5), "removed": false, "version": 1, "created_by": "a", "created_at": 1_924_992_000,
        });
        let docket = json!({ "operation": "store", "action": "store", "namespace": id, "approver": "human", "held_by": "x", "votes": [] });
        as_records(json!({
            "coordination": {
                "id": id, "kind": "action", "born_in": id, "site": "s", "owner": id, "created_at": self.start, "version": self.one_of(json!([1, 2])),
                "stamp": self.stamp(), "last_change": "action_claim", "state": self.one_of(json!(["pending", "done"])), "label": null, "priority": -1,
                "parent": null, "target": null, "due_at": null, "salt": "00".repeat(16), "body": "{}",
            },
            "standard": { "namespace": id, "terms": self.one_of(json!([standard, null])), "stamp": self.stamp() },
            "precedent": { "principal": id, "action": "store", "namespace": "a#b", "held_by": "x", "terms": self.one_of(json!([precedent, null])), "stamp": self.stamp() },
            "action_rule": { "id": id, "version": self.one_of(json!([1, 2])), "terms": rule.to_string(), "signature": "00".repeat(64) },
            "pending": {
                "id": id, "born_in": id, "requested_by": id, "approvers": null, "status": self.one_of(json!(["pending", "expired", "approved"])),
                "requested_at": self.start, "expires_at": self.start + (1 << 40), "stamp": self.stamp(), "docket": docket.to_string(), "fingerprint": null, "request": null,
            },
        }))
    }

    /// A root, and six revisions that each continue an earlier one.
    fn history(&mut self, template: &Value, id: &str) -> Vec<Value> {
        let mut history = vec![seal(id, &body_of(template))];
        for number in 0..6 {
            let (parent, scope) = (
                history.choose(&mut self.random).unwrap(),
                self.one_of(json!(["private", "team", "collective"])),
            );
            history.push(child_of(parent, self.random.random_range(1..3), |body| {
                let fields = &mut body["state"]["fields"];
                (fields["content"], fields["metadata"]["scope"]) = (json!(format!("Text {number}")), scope);
            }));
        }
        history
    }

    fn memory(&mut self, history: &[Value], anchor: &Value) -> Vec<Value> {
        let id = text(&history[0]["row"]["memory_id"]);
        let mut records = history[..self.random.random_range(1..=history.len())].to_vec();
        if self.random.random_bool(0.3) {
            records[0]["text"].take();
            records[0]["row"]["purged_at"] = json!(self.stamp());
            records.extend(history.get(1).filter(|_| records.len() == 1).cloned());
        }
        let mut rows = json!({
            "spent_signature": { "digest": hex::encode(Sha256::digest(&id)), "memory_id": self.one_of(json!([id, "other"])), "born_in": "global", "stamp": self.stamp() },
            "usage": {
                "memory_id": id, "site": self.one_of(json!(["a", "b"])), "access_count": self.random.random_range(1..12),
                "last_accessed_at": self.stamp(), "kept_until": self.maybe_stamp().map(|stamp| stamp + (1 << 40)),
            },
            "link": { "source_id": id, "target_id": anchor, "relation": "related_to", "created_at": self.stamp(), "observed_by": self.one_of(json!(["a", "b"])), "removed_at": self.maybe_stamp(),
                "valid_from": null, "valid_until": self.maybe_stamp(), "invalidated_at": self.maybe_stamp(), "signer": null, "signature": null },
        });
        if self.random.random_bool(0.15) {
            rows["tombstone"] = json!({ "id": id, "born_in": "global", "stamp": self.stamp() });
        }
        records.extend(as_records(rows));
        records
    }
}

fn as_records(rows: Value) -> Vec<Value> {
    rows.as_object().unwrap().iter().map(|(kind, row)| json!({ "kind": kind, "row": row })).collect()
}

/// All that a site holds, and the memories that it makes of that.
fn state_of(mesh: &Mesh, place: usize) -> (Vec<Value>, Value) {
    (mesh.probe(place).dump(), mesh[place].get("/memories?limit=1000").ok()["memories"].take())
}

#[track_caller]
fn assert_same(one: &(Vec<Value>, Value), other: &(Vec<Value>, Value), law: &str) {
    let as_rows =
        |(records, memories): &(Vec<Value>, Value)| [&records[..], memories.as_array().unwrap()].concat();
    let (one, other) = (as_rows(one), as_rows(other));
    one.iter().zip(&other).for_each(|(one, other)| assert_eq!(one, other, "{law}"));
    assert_eq!(one.len(), other.len(), "{law}");
}

fn every_merge_is_commutative_associative_and_idempotent(site: Site) {
    let mut mesh = Mesh::plan(site, 4, "");
    mesh.shares = mesh.all().flat_map(|from| (0..4).map(move |to| ((from, to), String::new()))).collect();
    let mesh = mesh.started();
    mesh[3].store("Anchor", "x");
    let (template, mut maker) = (
        mesh.probe(3).records("revision").remove(0),
        Maker { random: StdRng::seed_from_u64(5), start: now() },
    );
    let histories: Vec<_> =
        (0..CASES).map(|case| maker.history(&template, &format!("memory{case}"))).collect();
    let [a, b, c] = [(); 3].map(|()| {
        let mut records = vec![template.clone()];
        for (case, history) in histories.iter().enumerate() {
            records.extend(
                [maker.identity(case), maker.memory(history, &template["row"]["memory_id"])].concat(),
            );
        }
        records
    });
    let merge = |place, states: &[&Vec<Value>]| {
        states.iter().for_each(|records| mesh.probe(place).deliver(records));
        state_of(&mesh, place)
    };
    let in_order = merge(0, &[&a, &b, &c]);
    assert_eq!(in_order.0.iter().map(|record| text(&record["kind"])).collect::<BTreeSet<_>>().len(), 18);
    assert!(mesh[0].get("/conflicts").ok()["count"].as_u64() > Some(10));
    assert_same(&merge(1, &[&c, &a, &b]), &in_order, "commutative");
    let (b_with_c, _) = merge(3, &[&c, &b]);
    assert_same(&merge(2, &[&a, &b_with_c]), &in_order, "associative");
    assert_same(&merge(3, &[&[&a[..], &a].concat()]), &in_order, "twice in one push");
    for again in [&a, &b, &c, &in_order.0] {
        again
            .chunks(1000)
            .for_each(|records| assert_eq!(mesh.probe(0).push(records)["changed"], 0, "idempotent"));
    }
    mesh.assert_trails_verify();
}

/// Carries each change by itself, late, twice, out of order or never.
struct BadNetwork {
    probes: Vec<Probe>,
    bookmarks: Vec<Value>,
    in_flight: Vec<(usize, Value)>,
}

impl BadNetwork {
    fn step(&mut self, from: usize, random: &mut StdRng) {
        let asking = json!({ "bounds": all_bounds(), "after": self.bookmarks[from], "limit": 1000 });
        let mut page = self.probes[from].ask("changes", asking).ok();
        self.bookmarks[from] = page["bookmark"].take();
        for record in self.probes[from].fetch(&page["summaries"]) {
            for to in (0..self.probes.len()).filter(|to| *to != from) {
                let copies = *[0, 1, 1, 2].choose(random).unwrap();
                self.in_flight.extend(std::iter::repeat_n((to, record.clone()), copies));
            }
        }
        self.in_flight.shuffle(random);
        for (to, record) in self.in_flight.split_off(self.in_flight.len() * 2 / 3) {
            self.probes[to].push(&[record]);
        }
    }
}

fn sites_converge_over_a_bad_network(site: Site) {
    let (mesh, mut random) = (Mesh::of(site, 3, "writes = 1"), StdRng::seed_from_u64(11));
    mesh.heal();
    mesh.split();
    let probes = mesh.all().map(|place| mesh.probe(place)).collect();
    let mut network = BadNetwork { probes, bookmarks: vec![Value::Null; 3], in_flight: Vec::new() };
    let (mut ids, mut texts, mut deleted) = (Vec::<String>::new(), Vec::new(), BTreeSet::new());
    for step in 0..240 {
        let (place, content) = (random.random_range(0..3), format!("Step {step}"));
        let mut recent = || {
            ids[ids.len().saturating_sub(6)..]
                .choose(&mut random)
                .cloned()
                .unwrap_or_else(|| "none".to_owned())
        };
        let (api, id, other) = (&mesh[place], recent(), recent());
        match random.random_range(0..20) {
            0..3 => ids.push(api.store(&content, &content)),
            3..10 => texts.extend(
                (api.put(&path(&id), json!({ "content": content })).status == 200).then_some((id, content)),
            ),
            10 => deleted.extend((api.delete(&path(&id)).status == 200).then_some(id)),
            11 | 12 => drop(api.post("/links", json!({ "source_id": id, "target_id": other }))),
            13 => drop(api.delete(&format!("/links?source_id={id}&target_id={other}"))),
            14 => drop((api.recall("step"), api.post("/gc", json!({})).ok())),
            15 => drop(api.post(&format!("/conflicts/{id}/resolve"), json!({}))),
            16 => drop(api.post("/grants", json!({ "principal": "bot", "namespace": "shop" })).expect(201)),
            17 => drop(api.delete("/grants?principal=bot&namespace=shop")),
            // This site's clock jumps up to four minutes ahead of the others'.
            _ => {
                let skewed = now() + random.random_range(0..240_000_000);
                mesh.site(place).sql(&format!("UPDATE tenants SET clock = {skewed} WHERE clock < {skewed}"));
            }
        }
        network.step(place, &mut random);
    }
    assert!(texts.len() > 25 && deleted.len() > 3 && mesh.probe(0).dump() != mesh.probe(1).dump());
    mesh.heal();
    for place in mesh.all() {
        assert_same(&state_of(&mesh, place), &state_of(&mesh, 0), "convergence");
        assert!(ids.iter().all(|id| has(&mesh[place], id) != deleted.contains(id)));
        assert!(
            texts
                .iter()
                .all(|(id, content)| deleted.contains(id) || past(&mesh[place], id).contains(content))
        );
    }
    mesh.assert_trails_verify();
}
