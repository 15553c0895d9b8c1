//! How a change to a source memory affects the memories that were derived from it.

use super::{Archival, Audience, Memory, Scope, State, Time, metadata};

/// The metadata key for the id of the memory or transcript from which a piece was extracted.
pub const PIECE_SOURCE_KEY: &str = "atom_source_id";
/// The archive reasons that mean that a memory was replaced or aged out. Purging such a memory leaves the
/// memories derived from it intact.
const REPLACED_OR_AGED_REASONS: [&str; 6] =
    ["atomised", "consolidated", DUPLICATE, "superseded", "faded", Archival::EXPIRED];
const DUPLICATE: &str = "merged";
/// The scopes from the fewest readers to the most, within one namespace.
const SCOPES_BY_WIDTH: [Scope; 6] =
    [Scope::Private, Scope::Project, Scope::Team, Scope::Unit, Scope::Org, Scope::Collective];

/// The questions about read access that are answered by a tenant's ACL.
pub trait ReadAccess {
    fn can_read(&self, principal: &str, audience: &Audience) -> bool;

    /// Whether every reader in this audience could still read the memory if it moved to `namespace`.
    fn keeps_all_readers(&self, audience: &Audience, namespace: &str) -> bool;
}

/// A change to a source memory that may affect the memories derived from it.
#[derive(Clone)]
pub enum SourceChange {
    Readers {
        before: Box<Audience>,
        after: Box<Audience>,
    },
    /// The source was erased or forgotten.
    Erased {
        id: String,
        owner: String,
        created_at: Time,
    },
    /// The source was itself derived, and has been withdrawn for this reason.
    Withdrawn(&'static str),
}

fn width(scope: Scope) -> Option<usize> {
    SCOPES_BY_WIDTH.iter().position(|it| *it == scope)
}

impl SourceChange {
    /// The archive reason that the `forget` operation records.
    pub const FORGOTTEN: &str = "forget";

    /// Compares two versions of a source, and returns `None` unless it was forgotten or its readers changed.
    /// A change of owner is ignored, since it is no reason to hide what the previous owner derived.
    pub fn between(before: &Memory, after: &Memory) -> Option<Self> {
        let is_forgotten =
            |it: &Memory| it.state.archived.as_ref().is_some_and(|it| it.reason == Self::FORGOTTEN);
        if is_forgotten(after) && !is_forgotten(before) {
            return Self::for_erasure(before);
        }
        let before = Audience::from_memory(before);
        let after = Audience { owner: before.owner.clone(), ..Audience::from_memory(after) };
        (before != after).then(|| Self::Readers { before: before.into(), after: after.into() })
    }

    /// Returns the change for erasing `source`, or `None` if it was merged away as a duplicate, since the
    /// surviving memory already had the same text.
    pub fn for_erasure(source: &Memory) -> Option<Self> {
        let is_a_duplicate = source.state.archived.as_ref().is_some_and(|it| it.reason == DUPLICATE);
        let owner = source.state.owner.clone();
        let created_at = source.fields().created_at.instant;
        (!is_a_duplicate).then_some(Self::Erased { id: source.id.clone(), owner, created_at })
    }

    /// Returns the change for purging `source` from the archive, or `None` if it had been replaced or had
    /// aged out.
    pub fn for_archive_purge(source: &Memory) -> Option<Self> {
        let is_outlived = source
            .archival(Time::now())
            .is_some_and(|it| REPLACED_OR_AGED_REASONS.contains(&it.reason.as_str()));
        Self::for_erasure(source).filter(|_| !is_outlived)
    }

    /// Removes from `derived` the readers that the source has lost. Returns the reason if the derived memory
    /// is withdrawn as a result.
    pub fn apply(&self, derived: &mut State, tenant: &impl ReadAccess) -> Option<&'static str> {
        let (before, after) = match self {
            // The source's owner keeps their own promoted copy of it, and any older note of theirs that it
            // amended.
            Self::Erased { id, owner, created_at }
                if *owner == derived.owner
                    && (metadata::DERIVED_FROM
                        .get(&derived.fields.metadata)
                        .is_some_and(|ids| ids == [id.as_str()])
                        || derived.fields.created_at.instant < *created_at) =>
            {
                return None;
            }
            Self::Erased { .. } => return Some(withdraw(derived, "source_erased")),
            Self::Withdrawn(reason) => return Some(withdraw(derived, reason)),
            Self::Readers { before, after } => (before, after),
        };
        // A token's groups may be unknown here. So a reader who appears to have had no access before either
        // is kept, unless the source has become private.
        let is_now_private = after.scope == Scope::Private && before.scope != Scope::Private;
        let has_lost = |reader: &str| {
            !tenant.can_read(reader, after) && (is_now_private || tenant.can_read(reader, before))
        };
        if has_lost(&derived.owner) {
            return Some(withdraw(derived, "source_hidden"));
        }
        let mut readers = Audience::from_state(derived);
        let has_narrowed =
            width(after.scope) < width(before.scope) || !tenant.keeps_all_readers(before, &after.namespace);
        if has_narrowed && after.scope != Scope::Collective {
            readers.scope = std::cmp::min_by_key(readers.scope, after.scope, |scope| width(*scope));
            if !tenant.keeps_all_readers(&readers, &after.namespace) {
                readers.scope = Scope::Private;
            }
        }
        if after.classification > before.classification {
            readers.classification = readers.classification.max(after.classification);
        }
        readers.target.take_if(|target| has_lost(target));
        readers.grantees.retain(|grantee| !has_lost(grantee));
        readers.restrict_state(derived);
        None
    }
}

/// Archives a derived memory and makes it private. It is not erased, because its text may be its owner's own
/// work.
fn withdraw(derived: &mut State, reason: &'static str) -> &'static str {
    let stated = Audience::from_state(derived);
    Audience { scope: Scope::Private, target: None, grantees: Vec::new(), ..stated }.restrict_state(derived);
    derived.archived.get_or_insert_with(|| Archival { at: Time::now(), reason: reason.to_owned() });
    reason
}
