//! Derives the events that a caller may see from journal entries. Events are not stored separately.

use std::collections::{BTreeSet, HashMap};

use ai_memory_core::error::Result;
use ai_memory_core::model::{Audience, Object, Revision, Source, Time, into_object, metadata};
use ai_memory_store::auth::{Caller, Viewer};
use ai_memory_store::db::{Conn, IDS_PER_QUERY, Sql};
use ai_memory_store::journal::{self, Cursor, RecordKind, StoredEntry};
use ai_memory_store::tables::coordination::{self, CoordinationKind};
use ai_memory_store::tables::pending::{self, Pending};
use ai_memory_store::tables::{self, links, revisions};
use serde_json::json;

use super::{Event, EventCursor, EventKind};

const ENTRIES_PER_PAGE: usize = 256;

/// The events from one page of journal entries.
pub struct EventPage {
    pub events: Vec<Event>,
    /// The cursor after these events, and after any following entries that the caller may not see.
    pub end: EventCursor,
    pub has_more: bool,
    /// Whether the requested cursor is not in this journal. If so, `end` is the journal's head.
    pub was_reset: bool,
}

/// Reads the next page of events after a cursor. `conn` must read from one consistent snapshot.
pub async fn page(conn: &mut Conn, caller: &Caller, after: EventCursor) -> Result<EventPage> {
    let before = Cursor { position: after.position - 1, ..Cursor::default() };
    let entries = journal::page(conn, before, ENTRIES_PER_PAGE).await?;
    if after.position > 0 && !entries.first().is_some_and(|(cursor, _)| after.points_into(*cursor)) {
        let end = EventCursor::after(journal::read_head(conn).await?);
        return Ok(EventPage { events: Vec::new(), end, has_more: false, was_reset: true });
    }
    let mut changes = Vec::new();
    let mut end = after;
    let mut has_more = entries.len() == ENTRIES_PER_PAGE;
    for (cursor, entry) in &entries {
        if changes.len() >= IDS_PER_QUERY {
            has_more = true;
            break;
        }
        end = EventCursor::after(*cursor);
        let Some(
            kind @ (RecordKind::Memory | RecordKind::Link | RecordKind::Pending | RecordKind::Coordination),
        ) = entry.kind.parse().ok()
        else {
            continue;
        };
        let passed = if cursor.position == after.position { after.passed as usize } else { 0 };
        let subjects = entry.subjects.split(' ').zip(1..).skip(passed);
        changes.extend(subjects.map(|(subject, number)| JournalChange {
            id: end.with_subjects_passed(number),
            kind,
            entry,
            subject,
        }));
    }
    let visible = VisibleSubjects::load(conn, caller, &changes).await?;
    Ok(EventPage {
        events: changes.iter().filter_map(|change| visible.event_of(change)).collect(),
        end,
        has_more,
        was_reset: false,
    })
}

/// Loads the event with this id, if the caller may still see it.
pub async fn find(conn: &mut Conn, caller: &Caller, id: EventCursor) -> Result<Option<Event>> {
    Ok(page(conn, caller, id.with_subjects_passed(id.passed.saturating_sub(1)))
        .await?
        .events
        .into_iter()
        .find(|event| event.id == id))
}

/// The cursor just before the first event at or after `time`.
pub async fn cursor_before(conn: &mut Conn, time: Time) -> Result<EventCursor> {
    let position = journal::last_before(conn, time).await?;
    cursor_at(conn, position).await
}

pub async fn cursor_at(conn: &mut Conn, position: i64) -> Result<EventCursor> {
    let entry = journal::page(conn, Cursor { position: position - 1, ..Cursor::default() }, 1).await?.pop();
    Ok(entry.filter(|_| position > 0).map(|(cursor, _)| EventCursor::after(cursor)).unwrap_or_default())
}

/// One subject of one journal entry, which yields at most one event.
struct JournalChange<'a> {
    id: EventCursor,
    kind: RecordKind,
    entry: &'a StoredEntry,
    subject: &'a str,
}

impl JournalChange<'_> {
    fn event(&self, event: EventKind, namespace: &str, memory_id: Option<&str>, details: Object) -> Event {
        let StoredEntry { stamp, actor, .. } = self.entry;
        let namespace = namespace.to_owned();
        let memory_id = memory_id.map(Into::into);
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

/// The data that the caller may see about the subjects of a page of journal entries.
struct VisibleSubjects {
    viewer: Viewer,
    /// By memory id, the namespace of each memory that the caller can see, or could see when it was removed.
    namespaces: HashMap<String, String>,
    revisions: HashMap<String, Revision>,
    requests: HashMap<String, Pending>,
    /// By id, the namespace and event details of each coordination record.
    records: HashMap<String, (String, Object)>,
}

impl VisibleSubjects {
    async fn load(conn: &mut Conn, caller: &Caller, changes: &[JournalChange<'_>]) -> Result<Self> {
        let viewer = caller.viewer();
        let mut namespaces = HashMap::new();
        let mut requests = HashMap::new();
        let of = |kinds: &[RecordKind]| {
            Vec::from_iter(changes.iter().filter(|change| kinds.contains(&change.kind)))
        };
        let held = of(&[RecordKind::Pending]);
        let others = of(&[RecordKind::Memory, RecordKind::Link]);
        let records = load_coordination_records(
            conn,
            caller,
            of(&[RecordKind::Coordination]).iter().map(|change| change.subject).collect(),
        )
        .await?;
        let ids: BTreeSet<&str> =
            others.iter().flat_map(|change| links::memory_ids_in_subject(change.subject)).collect();
        for ids in Vec::from_iter(ids).chunks(IDS_PER_QUERY) {
            for start in [
                "SELECT id, namespace FROM memories WHERE tenant_id = @tenant AND id",
                "SELECT id, namespace FROM departures WHERE tenant_id = @tenant \
                 AND (SELECT 1 FROM memories WHERE tenant_id = @tenant AND id = departures.id) IS NULL AND id",
            ] {
                let query = viewer.restrict(Sql::new(start).in_list(ids.iter().copied()));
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
                pending::listed_for(caller).push(" AND id").in_list(held.iter().map(|change| change.subject));
            requests
                .extend(conn.map(query, pending::decode).await?.into_iter().map(|it| (it.id.clone(), it)));
        }
        Ok(Self { viewer, namespaces, revisions, requests, records })
    }

    fn event_of(&self, change: &JournalChange) -> Option<Event> {
        match change.kind {
            RecordKind::Memory => self.memory_event(change),
            RecordKind::Link => self.link_event(change),
            RecordKind::Coordination => {
                let (namespace, details) = self.records.get(change.subject)?;
                Some(change.event(change.entry.action.parse().ok()?, namespace, None, details.clone()))
            }
            _ => self.approval_event(change),
        }
    }

    fn memory_event(&self, change: &JournalChange) -> Option<Event> {
        let JournalChange { entry, subject: id, .. } = change;
        let namespace = self.namespaces.get(change.subject)?;
        let Some(Revision { action, agent, principal, state, .. }) = self.revisions.get(&entry.digest) else {
            return Some(change.event(kind_of(&entry.action, entry)?, namespace, Some(id), Object::new()));
        };
        // Sharing a memory does not reveal the events from when it was private.
        if entry.action == tables::REFILL || !self.viewer.is_in_audience(&Audience::from_state(state)) {
            return None;
        }
        let fields = &state.fields;
        let mut details = into_object(
            json!({ "action": action, "title": fields.title, "tier": fields.tier, "version": fields.version }),
        );
        let mut kind = kind_of(action, entry)?;
        if let Some(ids) = metadata::DERIVED_FROM.get(&fields.metadata)
            && action == "store"
            && fields.source == <&str>::from(Source::Consolidation)
        {
            kind = EventKind::MemoryConsolidated;
            details.insert("source_ids".to_owned(), ids.into());
        }
        Some(Event {
            agent_id: agent.clone(),
            principal: principal.clone(),
            ..change.event(kind, &fields.namespace, Some(id), details)
        })
    }

    fn link_event(&self, change: &JournalChange) -> Option<Event> {
        let [source, relation, target] = change.subject.split('>').collect::<Vec<_>>()[..] else {
            return None;
        };
        let namespace = self.namespaces.get(source).filter(|_| self.namespaces.contains_key(target))?;
        let kind = match change.entry.action.as_str() {
            links::UNLINK => EventKind::MemoryLinkRemoved,
            links::INVALIDATE => EventKind::MemoryLinkInvalidated,
            _ => EventKind::MemoryLinkCreated,
        };
        let details = into_object(json!({ "source_id": source, "target_id": target, "relation": relation }));
        Some(change.event(kind, namespace, Some(source), details))
    }

    fn approval_event(&self, change: &JournalChange) -> Option<Event> {
        let Pending { id, requested_by, requested_at, approval, .. } = self.requests.get(change.subject)?;
        let mut details = json!({ "pending_id": id, "action_type": approval.hold.action, "requested_by": requested_by, "requested_at": requested_at });
        let (kind, actor) = match change.entry.action.as_str() {
            pending::REQUEST => (EventKind::ApprovalRequested, requested_by),
            "expired" => (EventKind::PendingActionExpired, requested_by),
            status @ ("approved" | "rejected" | "failed") => {
                details["status"] = status.into();
                details["decision"] = if status == "rejected" { "deny" } else { "approve" }.into();
                details["decided_by"] = approval.decided_by.clone().into();
                (EventKind::ApprovalDecided, approval.decided_by.as_ref()?)
            }
            _ => return None,
        };
        let event = change.event(
            kind,
            &approval.hold.namespace,
            approval.hold.memory_id.as_deref(),
            into_object(details),
        );
        Some(Event { agent_id: actor.clone(), principal: actor.clone(), ..event })
    }
}

/// Maps an action to a kind of event. `action` comes from the revision if that still exists, because the
/// journal gives all replicated revisions the same action.
fn kind_of(action: &str, entry: &StoredEntry) -> Option<EventKind> {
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

async fn load_coordination_records(
    conn: &mut Conn,
    caller: &Caller,
    ids: Vec<&str>,
) -> Result<HashMap<String, (String, Object)>> {
    let mut records = HashMap::new();
    for ids in ids.chunks(IDS_PER_QUERY) {
        let query = Sql::new(
            "SELECT id, kind, born_in, owner, parent, target FROM coordination WHERE tenant_id = @tenant AND id",
        );
        for row in conn.all(query.in_list(ids.iter().copied())).await? {
            let id: &str = row.get("id")?;
            let sort: CoordinationKind = row.parse("kind")?;
            let namespace: &str = row.get("born_in")?;
            let parent: Option<&str> = row.get("parent")?;
            let target: Option<&str> = row.get("target")?;
            let details = match sort {
                CoordinationKind::Action => json!({ "action_id": id }),
                CoordinationKind::Edge => json!({ "action_id": parent, "other_id": target }),
                CoordinationKind::Signal => json!({ "signal_id": id, "thread": parent, "to_agent": target }),
                CoordinationKind::Receipt => json!({ "signal_id": parent }),
                CoordinationKind::Checkpoint => json!({ "checkpoint_id": id }),
                CoordinationKind::Routine => json!({ "routine_id": id }),
                CoordinationKind::Run => json!({ "run_id": id, "routine_id": parent }),
            };
            if coordination::is_visible_to(caller, sort, namespace, row.get("owner")?, target) {
                records.insert(id.to_owned(), (namespace.to_owned(), into_object(details)));
            }
        }
    }
    Ok(records)
}
