//! Validates a peer's record on its own, before the write lock is taken.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{
    Envelope, Object, Proof, Revision, SealedRevision, State, TenantId, Time, USER_ID, rules,
    split_birthplace,
};
use ai_memory_store::auth::signing::envelope::{self, STORE_OPERATION, UPDATE_OPERATION};
use ai_memory_store::auth::signing::keys::AgentKeys;

use super::columns::{self, MAX_COUNT};
use super::erasures::Erasure;
use super::kinds::{self, ERASURE, Kind, REVISION, SIGNING_KEY};
use super::record::{Text, number_in, text_in};
use super::{Bounds, Key, Record};

const MAX_REVISION_BYTES: usize = 4 << 20;

/// The reason why a record is refused, and the keys of missing records that might make it acceptable.
pub(super) struct RecordError {
    pub error: Error,
    pub wants: Vec<Key>,
}

impl From<Error> for RecordError {
    fn from(error: Error) -> Self {
        Self { error, wants: Vec::new() }
    }
}

impl RecordError {
    pub fn waiting_for(want: Key) -> Self {
        Self { error: Error::conflict(format!("it waits for: {want}")), wants: vec![want] }
    }
}

/// A peer's record whose format and signature have been validated.
pub(super) struct IncomingRecord {
    pub kind: &'static Kind,
    pub key: Key,
    pub row: Object,
    pub text: Option<(SealedRevision, Revision)>,
    pub erasure: Option<Erasure>,
}

pub(super) fn key_of(record: &Record) -> Key {
    let unknown = || Key { kind: record.kind.clone(), parts: record.parts.clone() };
    kinds::find(&record.kind).map_or_else(unknown, |kind| kind.key_of(&record.row))
}

pub(super) fn validate(
    record: Record,
    tenant: TenantId,
    bounds: &Bounds,
    keys: &AgentKeys,
) -> Result<IncomingRecord, RecordError> {
    let Record { kind, row, mut text, .. } = record;
    let kind =
        kinds::find(&kind).ok_or_else(|| Error::invalid("kind", "is unknown here; upgrade this site"))?;
    kind.check(&row)?;
    if let Some(record) =
        kinds::signed_payload(kind.name, &row).filter(|record| !record.matches_signature(tenant, keys))
    {
        return Err(signature_error(
            record.proof(),
            keys,
            Error::invalid("body", "is not what was made or signed"),
        ));
    }
    let erasure = text.take_if(|_| kind.is(&ERASURE)).map(|text| Erasure::parse(&text)).transpose()?;
    let may_have_text = kind.is(&REVISION) && row["purged_at"].is_null();
    rules::require(text.is_none() || may_have_text, "text", "only a revision that is not purged has one")?;
    let text = text.map(|text| open_revision(&row, text, tenant, keys)).transpose()?;
    if let Some((_, revision)) = &text {
        let namespace = &revision.state.fields.namespace;
        rules::require(
            bounds.covers(namespace),
            "namespace",
            format_args!("the peer is not enrolled for `{namespace}`"),
        )?;
    }
    Ok(IncomingRecord { kind, key: kind.key_of(&row), row, text, erasure })
}

/// Builds the error for a failed signature check. If the signer's key is unknown here, the error requests
/// that key. Otherwise it is `fault`.
fn signature_error(proof: Option<Proof>, keys: &AgentKeys, fault: Error) -> RecordError {
    let unbound =
        proof.map(|proof| (proof.agent_id, proof.key_id)).filter(|signer| !keys.contains_key(signer));
    match unbound.filter(|(agent, _)| rules::identity("agent_id", agent).is_ok()) {
        Some((agent, _)) => RecordError {
            error: Error::conflict(format!(
                "it is signed by a key that is not bound to `{agent}` here; bind it, or share `identity`"
            )),
            wants: vec![SIGNING_KEY.key([agent])],
        },
        None => fault.into(),
    }
}

fn open_revision(
    row: &Object,
    Text { salt, body }: Text,
    tenant: TenantId,
    keys: &AgentKeys,
) -> Result<(SealedRevision, Revision), RecordError> {
    rules::require(
        body.len() <= MAX_REVISION_BYTES,
        "text",
        format_args!("is over {MAX_REVISION_BYTES} bytes"),
    )?;
    let memory_id = text_in(row, "memory_id").to_owned();
    let id = text_in(row, "id").to_owned();
    let stamp = Time::from_micros(number_in(row, "stamp").unwrap_or_default());
    let sealed = SealedRevision { memory_id, id, stamp, salt, body };
    let revision = envelope::verify_revision(&sealed, tenant, keys).map_err(|fault| {
        let signer = serde_json::from_str::<Revision>(&sealed.body).ok().and_then(|revision| revision.proof);
        signature_error(signer, keys, Error::invalid("text", fault))
    })?;
    let has_this_outline = revision.parents.join(" ") == text_in(row, "parents")
        && revision.state.born_in == text_in(row, "born_in");
    rules::require(has_this_outline, "text", "has other parents or another first namespace than its row")?;
    if sealed.body.contains("\\u0000") {
        rules::no_nul(
            &serde_json::from_str(&sealed.body).map_err(|_| Error::invalid("text", "is too deep"))?,
        )?;
    }
    check_state(&revision.state)?;
    [&revision.principal, &revision.agent]
        .into_iter()
        .try_for_each(|author| columns::check_name("author", author))?;
    rules::require(
        matches_proof(&revision, &sealed.memory_id, tenant),
        "proof",
        "was made for another write",
    )?;
    Ok((sealed, revision))
}

/// Validates the state in a peer's revision. The limits are looser than those on a caller's input, since
/// redaction may lengthen a text or break a URI.
fn check_state(
    State { fields, owner, born_in, grants, accesses_seen, stored_bytes, .. }: &State,
) -> Result<()> {
    rules::text("title", &fields.title, MAX_REVISION_BYTES)?;
    rules::text("content", &fields.content, MAX_REVISION_BYTES)?;
    let (first_namespace, is_a_users) = split_birthplace(born_in);
    rules::require(is_a_users == fields.user_id.is_some(), USER_ID, "does not agree with `born_in`")?;
    fields.user_id.iter().try_for_each(|id| rules::user_id(USER_ID, id))?;
    [&fields.namespace, first_namespace]
        .into_iter()
        .try_for_each(|namespace| rules::namespace("namespace", namespace))?;
    rules::priority("priority", fields.priority.into())?;
    rules::confidence(fields.confidence)?;
    rules::reader_keys(&fields.metadata)?;
    grants.keys().chain([owner]).try_for_each(|principal| columns::check_name("owner", principal))?;
    fields.tags.iter().try_for_each(|tag| columns::check_name("tags", tag))?;
    let counts = [fields.version, *accesses_seen, *stored_bytes];
    rules::require(
        counts.iter().all(|count| (0..=MAX_COUNT).contains(count)),
        "text",
        "has a count out of range",
    )
}

/// Checks that a revision matches the write that its proof signs, so that a valid signature cannot be reused
/// for another text, memory or author.
fn matches_proof(revision: &Revision, memory_id: &str, tenant: TenantId) -> bool {
    let Some(proof) = &revision.proof else { return true };
    let fields = &revision.state.fields;
    let says_the_same = match &proof.envelope {
        Envelope::Write { title, .. } => *title == fields.title,
        Envelope::Request(request) => {
            let signed = |field: &str| request.input.get(field).and_then(|value| value.as_str());
            let is_numbered = |title: &str| {
                let number = fields
                    .title
                    .strip_prefix(title)
                    .and_then(|rest| rest.strip_prefix(" (")?.strip_suffix(')'));
                number.is_some_and(|number| number.parse::<u32>().is_ok())
            };
            let is_for_this_memory = match request.operation.as_str() {
                UPDATE_OPERATION => signed("id").is_some_and(|prefix| memory_id.starts_with(prefix)),
                operation => operation == STORE_OPERATION,
            };
            is_for_this_memory
                && signed("content").is_none_or(|content| content == fields.content)
                && signed("title").is_none_or(|title| title == fields.title || is_numbered(title))
                && signed(USER_ID).is_none_or(|id| fields.user_id.as_deref() == Some(id))
                && signed("namespace").is_none_or(|namespace| namespace == fields.namespace)
        }
    };
    let is_its_own_first = || proof.memory_id(tenant) == memory_id && revision.state.owner == proof.agent_id;
    says_the_same
        && proof.agent_id == revision.principal
        && (!revision.parents.is_empty() || is_its_own_first())
}
