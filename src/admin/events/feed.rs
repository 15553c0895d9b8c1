//! From journal entries to the events that one caller may hear of. Nothing else is stored of an event.

use std::collections::{BTreeSet, HashMap};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Object, Revision, Source, Time, members};
use ai_memory_store::auth::{Caller, Viewer};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::{self, Chained, Cursor, RecordKind};
use ai_memory_store::tables::coordination::{self, Sort};
use ai_memory_store::tables::pending::{self, Pending};
use ai_memory_store::tables::{self, links, revisions};
use serde_json::json;

use super::{Bookmark, Event, EventKind};

const ENTRIES_PER_PAGE: usize = 256;

pub struct Page {
    pub events: Vec<Event>,
    /// Past them, and past whatever followed that the caller may not hear of.
    pub end: Bookmark,
    pub has_more: bool,
    /// Whether the bookmark is no place in this journal, so that `end` is its head.
    pub was_reset: bool,
}

/// Every statement on `conn` must see the same moment.
pub async fn page(conn: &mut Conn, caller: &Caller, after: Bookmark) -> Result<Page> {
    let before = Cursor { position: after.position - 1, ..Cursor::default() };
    let entries = journal::page(conn, before, ENTRIES_PER_PAGE).await?;
    if after.position > 0 && !entries.first().is_some_and(|(cursor, _)| after.is_in(*cursor)) {
        let end = Bookmark::after(journal::head_seen_by(conn).await?);
        return Ok(Page { events: Vec::new(), end, has_more: false, was_reset: true });
    }
    let (mut changes, mut end, mut has_more) = (Vec::new(), after, entries.len() == ENTRIES_PER_PAGE);
    for (cursor, entry) in &entries {
        if changes.len() >= IDS_PER_QUERY {
            has_more = true;
            break;
        }
        end = Bookmark::after(*cursor);
        let Some(
            kind @ (RecordKind::Memory | RecordKind::Link | RecordKind::Pending | RecordKind::Coordination),
        ) = entry.kind.parse().ok()
        else {
            continue;
        };
        let passed = if cursor.position == after.position { after.passed as usize } else { 0 };
        let subjects = entry.subjects.split(' ').zip(1..).skip(passed);
        changes.extend(subjects.map(|(subject, number)| Change {
            id: end.passing(number),
            kind,
            entry,
            subject,
        }));
    }
    let facts = Facts::load(conn, caller, &changes).await?;
    Ok(Page {
        events: changes.iter().filter_map(|change| facts.event_of(change)).collect(),
        end,
        has_more,
        was_reset: false,
    })
}

/// The event with this id, if the caller may still hear of it.
pub async fn find(conn: &mut Conn, caller: &Caller, id: Bookmark) -> Result<Option<Event>> {
    Ok(page(conn, caller, id.passing(id.passed.saturating_sub(1)))
        .await?
        .events
        .into_iter()
        .find(|event| event.id == id))
}

/// The place before the first event at or after this time.
pub async fn start_of(conn: &mut Conn, time: Time) -> Result<Bookmark> {
    let position = journal::last_before(conn, time).await?;
    bookmark_at(conn, position).await
}

pub async fn bookmark_at(conn: &mut Conn, position: i64) -> Result<Bookmark> {
    let entry = journal::page(conn, Cursor { position: position - 1, ..Cursor::default() }, 1).await?.pop();
    Ok(entry.filter(|_| position > 0).map(|(cursor, _)| Bookmark::after(cursor)).unwrap_or_default())
}

/// One subject of one entry.
struct Change<'a> {
    id: Bookmark,
    kind: RecordKind,
    entry: &'a Chained,
    subject: &'a str,
}

impl Change<'_> {
    fn event(&self, event: EventKind, namespace: &str, memory_id: Option<&str>, details: Object) -> Event {
        let Chained { stamp, actor, .. } = self.entry;
        let (namespace, memory_id) = (namespace.to_owned(), memory_id.map(Into::into));
        Event {
            id: self.id,
            event,
            occurred_at: *stamp,
            memory_id,
            namespace,
            agent_id: actor.clone(),
            principal: actor.clone(),
            details,
        }
    }
}

/// What the caller may know of the subjects of some changes.
struct Facts {
    viewer: Viewer,
    /// The namespace of each memory that it can see, or could when that went.
    namespaces: HashMap<String, String>,
    revisions: HashMap<String, Revision>,
    requests: HashMap<String, Pending>,
    /// Of coordination: the namespace of each, and what its events say of it.
    records: HashMap<String, (String, Object)>,
}

impl Facts {
    async fn load(conn: &mut Conn, caller: &Caller, changes: &[Change<'_>]) -> Result<Self> {
        let (viewer, mut namespaces, mut requests) = (caller.viewer(), HashMap::new(), HashMap::new());
        let of = |kinds: &[RecordKind]| {
            Vec::from_iter(changes.iter().filter(|change| kinds.contains(&change.kind)))
        };
        let (held, others) = (of(&[RecordKind::Pending]), of(&[RecordKind::Memory, RecordKind::Link]));
        let records = coordinated(
            conn,
            caller,
            of(&[RecordKind::Coordination]).iter().map(|change| change.subject).collect(),
        )
        .await?;
        let ids: BTreeSet<&str> =
            others.iter().flat_map(|change| links::memories_in(change.subject)).collect();
        for ids in Vec::from_iter(ids).chunks(IDS_PER_QUERY) {
            for start in [
                "SELECT id, namespace FROM memories WHERE tenant_id = @tenant AND id",
                "SELECT id, namespace FROM departures WHERE tenant_id = @tenant \
                 AND (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = departures.id) IS NULL AND id",
            ] {
                let query = viewer.restrict(Sql::new(start).within(ids.iter().copied()));
                namespaces.extend(conn.map(query, |row| Ok((row.get("id")?, row.get("namespace")?))).await?);
            }
        }
        let revised = others
            .iter()
            .filter(|change| change.kind == RecordKind::Memory && !change.entry.digest.is_empty());
        let wanted: Vec<(&String, &String)> = revised
            .filter_map(|change| Some((namespaces.get_key_value(change.subject)?.0, &change.entry.digest)))
            .collect();
        let sealed = revisions::load(conn, &wanted).await?.into_iter();
        let revisions =
            sealed.filter_map(|(id, sealed)| Some((id, serde_json::from_str(&sealed.body).ok()?))).collect();
        if !held.is_empty() {
            let query =
                pending::listed_for(caller).push(" AND id").within(held.iter().map(|change| change.subject));
            requests
                .extend(conn.map(query, pending::decode).await?.into_iter().map(|it| (it.id.clone(), it)));
        }
        Ok(Self { viewer, namespaces, revisions, requests, records })
    }

    fn event_of(&self, change: &Change) -> Option<Event> {
        match change.kind {
            RecordKind::Memory => self.of_memory(change),
            RecordKind::Link => self.of_link(change),
            RecordKind::Coordination => {
                let (namespace, details) = self.records.get(change.subject)?;
                Some(change.event(change.entry.action.parse().ok()?, namespace, None, details.clone()))
            }
            _ => self.of_request(change),
        }
    }

    fn of_memory(&self, change: &Change) -> Option<Event> {
        let (Change { entry, subject: id, .. }, namespace) = (change, self.namespaces.get(change.subject)?);
        let Some(Revision { action, agent, principal, state, .. }) = self.revisions.get(&entry.digest) else {
            return Some(change.event(kind_of(&entry.action, entry)?, namespace, Some(id), Object::new()));
        };
        // Sharing a memory does not share what became of it while it was private.
        if entry.action == tables::REFILL || !self.viewer.is_among(&Audience::stated_in(state)) {
            return None;
        }
        let fields = &state.fields;
        let mut details = members(
            json!({ "action": action, "title": fields.title, "tier": fields.tier, "version": fields.version }),
        );
        let mut kind = kind_of(action, entry)?;
        if let Some(ids) = fields.metadata.get("derived_from").filter(|ids| ids.is_array())
            && action == "store"
            && fields.source == <&str>::from(Source::Consolidation)
        {
            kind = EventKind::MemoryConsolidated;
            details.insert("source_ids".to_owned(), ids.clone());
        }
        Some(Event {
            agent_id: agent.clone(),
            principal: principal.clone(),
            ..change.event(kind, &fields.namespace, Some(id), details)
        })
    }

    fn of_link(&self, change: &Change) -> Option<Event> {
        let [source, relation, target] = change.subject.split('>').collect::<Vec<_>>()[..] else {
            return None;
        };
        let namespace = self.namespaces.get(source).filter(|_| self.namespaces.contains_key(target))?;
        let kind = match change.entry.action.as_str() {
            links::UNLINK => EventKind::MemoryLinkRemoved,
            links::INVALIDATE => EventKind::MemoryLinkInvalidated,
            _ => EventKind::MemoryLinkCreated,
        };
        let details = members(json!({ "source_id": source, "target_id": target, "relation": relation }));
        Some(change.event(kind, namespace, Some(source), details))
    }

    fn of_request(&self, change: &Change) -> Option<Event> {
        let Pending { id, requested_by, requested_at, docket, .. } = self.requests.get(change.subject)?;
        let mut details = json!({ "pending_id": id, "action_type": docket.hold.action, "requested_by": requested_by, "requested_at": requested_at });
        let (kind, actor) = match change.entry.action.as_str() {
            pending::REQUEST => (EventKind::ApprovalRequested, requested_by),
            "expired" => (EventKind::PendingActionExpired, requested_by),
            status @ ("approved" | "rejected" | "failed") => {
                details["status"] = status.into();
                details["decision"] = if status == "rejected" { "deny" } else { "approve" }.into();
                details["decided_by"] = docket.decided_by.clone().into();
                (EventKind::ApprovalDecided, docket.decided_by.as_ref()?)
            }
            _ => return None,
        };
        let event =
            change.event(kind, &docket.hold.namespace, docket.hold.memory_id.as_deref(), members(details));
        Some(Event { agent_id: actor.clone(), principal: actor.clone(), ..event })
    }
}

/// `action` is the revision's where that is still known, since a peer's all have one action in the journal.
fn kind_of(action: &str, entry: &Chained) -> Option<EventKind> {
    Some(match action {
        tables::DELETE => EventKind::MemoryDelete,
        tables::EXPIRE | tables::DROP_EXPIRED => EventKind::MemoryExpire,
        tables::OUTLINE | tables::REFILL => return None,
        _ if entry.digest.is_empty() => return None,
        "store" | "merge" | "import" | "replicate" => EventKind::MemoryStore,
        "promote" => EventKind::MemoryPromote,
        "archive" => EventKind::MemoryArchive,
        "restore" => EventKind::MemoryRestore,
        _ => EventKind::MemoryUpdate,
    })
}

async fn coordinated(
    conn: &mut Conn,
    caller: &Caller,
    ids: Vec<&str>,
) -> Result<HashMap<String, (String, Object)>> {
    let mut records = HashMap::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT id, kind, born_in, owner, parent, target FROM coordination WHERE tenant_id = @tenant AND id",
        );
        for row in conn.all(query.within(ids.iter().copied())).await? {
            let (id, sort, namespace): (&str, Sort, &str) =
                (row.get("id")?, row.word("kind")?, row.get("born_in")?);
            let (parent, target): (Option<&str>, Option<&str>) = (row.get("parent")?, row.get("target")?);
            let details = match sort {
                Sort::Action => json!({ "action_id": id }),
                Sort::Edge => json!({ "action_id": parent, "other_id": target }),
                Sort::Signal => json!({ "signal_id": id, "thread": parent, "to_agent": target }),
                Sort::Receipt => json!({ "signal_id": parent }),
                Sort::Checkpoint => json!({ "checkpoint_id": id }),
                Sort::Routine => json!({ "routine_id": id }),
                Sort::Run => json!({ "run_id": id, "routine_id": parent }),
            };
            if coordination::is_for(caller, sort, namespace, row.get("owner")?, target) {
                records.insert(id.to_owned(), (namespace.to_owned(), members(details)));
            }
        }
    }
    Ok(records)
}
