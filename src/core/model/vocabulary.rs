//! The enums that describe memories and links, and the macro that defines them.

/// Defines an enum whose variants have the same snake_case spelling in JSON, SQL, schemas and messages.
#[macro_export]
macro_rules! string_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident),+ $(,)? }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
        #[derive(borsh::BorshSerialize, borsh::BorshDeserialize)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $(#[$meta])*
        pub enum $name { $($(#[$variant_meta])* $variant),+ }
    };
}

string_enum! {
    /// How long a memory lives unless it is recalled: 6 hours, 7 days or for good.
    #[derive(Default)]
    Tier { Short, Mid, #[default] Long }
}

string_enum! {
    /// What set a memory's expiry. Recalls extend an expiry set by the `tier`, but never one set by the
    /// `caller`.
    ExpirySource { Tier, Caller }
}

string_enum! {
    /// Who besides its owner may read a memory.
    #[derive(Default)]
    Scope { #[default] Private, Team, Unit, Org, Collective, Project }
}

string_enum! {
    /// What sort of thing a memory records.
    #[derive(Default)]
    Kind {
        #[default] Observation, Reflection, Persona, Concept, Entity, Claim, Relation, Event,
        Conversation, Decision, Goal, Plan, Step, Told, Instruction, Intervention,
    }
}

string_enum! {
    /// Where a goal, plan or step stands.
    #[derive(Default)]
    LifecycleState { #[default] Open, Active, Blocked, Done, Abandoned }
}

impl LifecycleState {
    pub fn may_become(self, next: Self) -> bool {
        use LifecycleState::{Abandoned, Active, Blocked, Done, Open};
        self == next
            || matches!(
                (self, next),
                (Open | Blocked, Active | Abandoned) | (Active, Blocked | Done | Abandoned)
            )
    }
}

string_enum! {
    /// The channel through which a caller says that a memory came.
    Source { User, Nhi, Claude, Hook, Api, Cli, Import, Consolidation, System, Chaos, Notify }
}

string_enum! {
    ConfidenceSource { Default, CallerProvided, AutoDerived, Calibrated, Decayed, CuratorDerived }
}

string_enum! {
    /// Confirmed from 0.95, likely from 0.7, else ambiguous.
    ConfidenceTier { Ambiguous, Likely, Confirmed }
}

impl ConfidenceTier {
    pub fn from_confidence(confidence: f64) -> Self {
        match confidence {
            0.95.. => Self::Confirmed,
            0.7.. => Self::Likely,
            _ => Self::Ambiguous,
        }
    }
}

string_enum! {
    /// Whether the author's identity is proved by a signature, or only claimed.
    AttestLevel { Claimed, AgentAttested }
}

string_enum! {
    /// If the title is taken: keep both, refuse, replace that text, or add " (2)".
    OnConflict { Keep, Error, Merge, Version }
}

string_enum! {
    /// The relation of a link's source memory to its target.
    #[derive(Default)]
    Relation {
        #[default] RelatedTo, Supersedes, Contradicts, DerivedFrom, ReflectsOn, DerivesFrom,
        DecomposesInto, DependsOn, Advances,
    }
}

impl Relation {
    /// The relations which say that the link's source was derived from its target.
    pub const LINEAGE: [Self; 3] = [Self::DerivedFrom, Self::DerivesFrom, Self::ReflectsOn];
}

string_enum! {
    /// A group of MCP tools that a profile lists together.
    Family { Core, Lifecycle, Graph, Governance, Power, Meta, Archive, Other, Sessions, Project }
}
