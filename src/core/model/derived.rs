//! What a change to a source means for a memory that was made from it.

use super::{Archival, Audience, Memory, Scope, State, Time};

/// In a piece's metadata, the id of the memory or transcript that it was drawn from.
pub const PIECE_SOURCE_KEY: &str = "atom_source_id";
/// A memory that is archived for one of these reasons lives on in what was made from it.
const OUTLIVED: [&str; 6] = ["atomised", "consolidated", DUPLICATE, "superseded", "faded", Archival::EXPIRED];
const DUPLICATE: &str = "merged";
/// From the fewest readers to the most, within one namespace.
const BY_WIDTH: [Scope; 6] =
    [Scope::Private, Scope::Project, Scope::Team, Scope::Unit, Scope::Org, Scope::Collective];

/// A tenant's rights, as far as they decide who reads.
pub trait Readers {
    fn includes(&self, principal: &str, audience: &Audience) -> bool;

    /// Whether this audience would lose nobody in that namespace.
    fn would_keep(&self, audience: &Audience, namespace: &str) -> bool;
}

/// What has become of a source.
#[derive(Clone)]
pub enum SourceChange {
    Readers {
        before: Box<Audience>,
        after: Box<Audience>,
    },
    /// It was erased or forgotten.
    Erased {
        id: String,
        owner: String,
        created_at: Time,
    },
    /// It was derived too, and has been withdrawn for this reason.
    Withdrawn(&'static str),
}

fn width(scope: Scope) -> Option<usize> {
    BY_WIDTH.iter().position(|it| *it == scope)
}

impl SourceChange {
    /// The reason with which `forget` archives.
    pub const FORGOTTEN: &str = "forget";

    /// `None` if its readers are the same. A new owner is no reason to hide what the last one made.
    pub fn between(before: &Memory, after: &Memory) -> Option<Self> {
        let is_forgotten =
            |it: &Memory| it.state.archived.as_ref().is_some_and(|it| it.reason == Self::FORGOTTEN);
        if is_forgotten(after) && !is_forgotten(before) {
            return Self::of_erasing(before);
        }
        let before = Audience::of(before);
        let after = Audience { owner: before.owner.clone(), ..Audience::of(after) };
        (before != after).then(|| Self::Readers { before: before.into(), after: after.into() })
    }

    /// `None` for a duplicate, whose survivor had those words already.
    pub fn of_erasing(source: &Memory) -> Option<Self> {
        let is_a_duplicate = source.state.archived.as_ref().is_some_and(|it| it.reason == DUPLICATE);
        let (owner, created_at) = (source.state.owner.clone(), source.fields().created_at.instant);
        (!is_a_duplicate).then_some(Self::Erased { id: source.id.clone(), owner, created_at })
    }

    /// For an erasure that tidies the archive. `None` if the source had been replaced or had run its time.
    pub fn of_clearing_away(source: &Memory) -> Option<Self> {
        let is_outlived =
            source.archival(Time::now()).is_some_and(|it| OUTLIVED.contains(&it.reason.as_str()));
        Self::of_erasing(source).filter(|_| !is_outlived)
    }

    /// Takes from `derived` the readers whom the source has lost, and says why if that withdraws it.
    pub fn apply(&self, derived: &mut State, tenant: &impl Readers) -> Option<&'static str> {
        let (before, after) = match self {
            // Its owner's promoted copy, or their older note that it amended, stands by itself.
            Self::Erased { id, owner, created_at }
                if *owner == derived.owner
                    && (derived.fields.metadata.get("derived_from") == Some(&serde_json::json!([id]))
                        || derived.fields.created_at.instant < *created_at) =>
            {
                return None;
            }
            Self::Erased { .. } => return Some(withdraw(derived, "source_erased")),
            Self::Withdrawn(reason) => return Some(withdraw(derived, reason)),
            Self::Readers { before, after } => (before, after),
        };
        // A token's groups may not be known here, so one who seems to have read neither keeps all but the private.
        let is_now_private = after.scope == Scope::Private && before.scope != Scope::Private;
        let has_lost = |reader: &str| {
            !tenant.includes(reader, after) && (is_now_private || tenant.includes(reader, before))
        };
        if has_lost(&derived.owner) {
            return Some(withdraw(derived, "source_hidden"));
        }
        let mut readers = Audience::stated_in(derived);
        let has_narrowed =
            width(after.scope) < width(before.scope) || !tenant.would_keep(before, &after.namespace);
        if has_narrowed && after.scope != Scope::Collective {
            readers.scope = std::cmp::min_by_key(readers.scope, after.scope, |scope| width(*scope));
            if !tenant.would_keep(&readers, &after.namespace) {
                readers.scope = Scope::Private;
            }
        }
        if after.classification > before.classification {
            readers.classification = readers.classification.max(after.classification);
        }
        readers.target.take_if(|target| has_lost(target));
        readers.grantees.retain(|grantee| !has_lost(grantee));
        readers.impose_on(derived);
        None
    }
}

/// Its text may be its owner's own work, so it goes to the archive, where only they can fetch it.
fn withdraw(derived: &mut State, reason: &'static str) -> &'static str {
    let stated = Audience::stated_in(derived);
    Audience { scope: Scope::Private, target: None, grantees: Vec::new(), ..stated }.impose_on(derived);
    derived.archived.get_or_insert_with(|| Archival { at: Time::now(), reason: reason.to_owned() });
    reason
}
