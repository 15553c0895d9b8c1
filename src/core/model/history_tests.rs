//! Tests of how a memory's revisions merge.

use serde_json::json;

use super::*;

/// A revision: its id, its parents, and its change to the state of its first parent.
type Edit = (&'static str, &'static [&'static str], fn(&mut Fields));

/// Resolves the history of a first revision `root` and these edits, each later than the one before.
fn resolve(edits: &[Edit]) -> Memory {
    let root = json!({
        "parents": [], "stamp": "2026-01-01T00:00:00Z", "site": "a", "action": "store", "principal": "ana", "agent": "ana",
        "state": { "owner": "ana", "born_in": "shop", "accesses_seen": 0, "fields": {
            "title": "Deploy day", "content": "Monday", "created_at": "2026-01-01T00:00:00Z",
            "namespace": "shop", "tier": "long", "tags": [], "priority": 5, "confidence": 1.0,
            "confidence_source": "default", "source": "api", "memory_kind": "observation", "lifecycle_state": "open",
            "metadata": {}, "citations": [], "reflection_depth": 0, "version": 1, "cid": "",
        }},
    });
    let mut texts = RevisionsById::from([("root".to_owned(), serde_json::from_value(root).unwrap())]);
    for (seconds, (id, parents, edit)) in (1..).zip(edits) {
        let mut revision: Revision = texts[parents[0]].clone();
        revision.parents = parents.iter().map(ToString::to_string).collect();
        revision.stamp = texts["root"].stamp.plus_seconds(seconds);
        revision.state.fields.version += 1;
        edit(&mut revision.state.fields);
        texts.insert((*id).to_owned(), revision);
    }
    let node = |(id, revision): (&String, &Revision)| RevisionNode {
        id: id.clone(),
        parents: revision.parents.clone(),
        has_text: true,
    };
    let mut nodes: Vec<RevisionNode> = texts.iter().map(node).collect();
    let memory = resolve_memory("id", &nodes, &texts, Usage::default()).unwrap();
    // Sites receive revisions in different orders, and must still agree.
    nodes.reverse();
    assert!(resolve_memory("id", &nodes, &texts, Usage::default()).unwrap().state == memory.state);
    memory
}

#[test]
fn edits_of_different_fields_are_both_kept() {
    let memory = resolve(&[
        ("text", &["root"], |it| it.content = "Tuesday".into()),
        ("rank", &["root"], |it| it.priority = 9),
    ]);
    assert_eq!((&*memory.fields().content, memory.fields().priority), ("Tuesday", 9));
    assert!(memory.rivals.is_none());
    assert!(memory.fields().version > 2, "a client that read either edit must see a change");
}

#[test]
fn of_two_texts_the_later_wins_and_the_other_is_a_rival() {
    let memory = resolve(&[
        ("early", &["root"], |it| it.content = "Tuesday".into()),
        ("late", &["root"], |it| it.content = "Friday".into()),
    ]);
    assert_eq!(memory.fields().content, "Friday");
    assert_eq!(memory.rivals.unwrap().revisions, ["early"]);
}

#[test]
fn the_same_edit_at_two_sites_is_no_conflict() {
    let edit: fn(&mut Fields) = |it| it.content = "Tuesday".into();
    assert!(resolve(&[("here", &["root"], edit), ("there", &["root"], edit)]).rivals.is_none());
}

#[test]
fn a_removed_tag_stays_removed_beside_an_added_one() {
    let memory = resolve(&[
        ("tagged", &["root"], |it| it.tags = vec!["old".into()]),
        ("removed", &["tagged"], |it| it.tags.clear()),
        ("added", &["tagged"], |it| it.tags.push("new".into())),
    ]);
    assert_eq!(memory.fields().tags, ["new"]);
}

#[test]
fn a_private_edit_does_not_reach_the_readers_that_another_site_added() {
    let memory = resolve(&[
        ("text", &["root"], |it| it.content = "A secret".into()),
        ("shared", &["root"], |it| it.set_scope(Scope::Collective)),
    ]);
    assert_eq!((&*memory.fields().content, memory.fields().scope()), ("A secret", Scope::Private));
    assert!(memory.rivals.is_some());
}

#[test]
fn an_edit_of_both_rivals_ends_their_conflict() {
    let memory = resolve(&[
        ("early", &["root"], |it| it.content = "Tuesday".into()),
        ("late", &["root"], |it| it.content = "Friday".into()),
        ("settled", &["early", "late"], |_| {}),
    ]);
    assert_eq!(memory.fields().content, "Tuesday");
    assert!(memory.rivals.is_none());
}
