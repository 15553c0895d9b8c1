//! Which memories a query may return. It is applied before the cut to the best few, never after.

use ai_memory_core::model::{
    BACKSTAGE, ConfidenceTier, Kind, Memory, PageKind, Tier, Time, covers, distance_from, is_backstage,
    levels_below,
};
use ai_memory_store::auth::Viewer;

use crate::index::segment::{Label, Posting, Segment, Shelf, Stage, has_doc};

/// Each level between an ancestor and the namespace that was asked for costs this much weight.
const ANCESTOR_DISCOUNT: f32 = 0.3;

/// An expired memory counts as archived.
#[derive(Clone, Copy, PartialEq)]
pub enum Lifetime {
    Live,
    Archived,
    Any,
}

impl Lifetime {
    pub fn including_archived(is_included: bool) -> Self {
        if is_included { Self::Any } else { Self::Live }
    }

    pub fn admits(self, is_live: bool) -> bool {
        self == Self::Any || is_live == (self == Self::Live)
    }
}

#[derive(Clone)]
pub struct Filter {
    pub viewer: Viewer,
    pub now: Time,
    /// Links made after this time do not count.
    pub as_of: Option<Time>,
    pub namespace: Option<String>,
    /// Without a `namespace`, the project from inside which it reads.
    pub project: Option<String>,
    /// Each counts as `namespace` does.
    pub other_namespaces: Vec<String>,
    pub with_ancestors: bool,
    /// Whether a namespace includes what was said and done in its sessions.
    pub with_logs: bool,
    /// Only this namespace and those below it. Empty for all.
    pub below: String,
    pub lifetime: Lifetime,
    pub owner: Option<String>,
    pub tier: Option<Tier>,
    /// A memory must have them all.
    pub tags: Vec<String>,
    pub agent: Option<String>,
    pub min_priority: Option<u8>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// Empty admits every kind.
    pub kinds: Vec<Kind>,
    pub page_kind: Option<PageKind>,
    pub confidence_tier: Option<ConfidenceTier>,
    pub needs_citations: bool,
    pub source_uri: Option<String>,
    pub source_uri_prefix: Option<String>,
}

impl Filter {
    /// All the live memories that `viewer` may see.
    pub fn new(viewer: Viewer) -> Self {
        Self {
            viewer,
            now: Time::now(),
            as_of: None,
            namespace: None,
            other_namespaces: Vec::new(),
            with_ancestors: false,
            with_logs: false,
            below: String::new(),
            lifetime: Lifetime::Live,
            owner: None,
            tier: None,
            tags: Vec::new(),
            project: None,
            agent: None,
            min_priority: None,
            since: None,
            until: None,
            kinds: Vec::new(),
            page_kind: None,
            confidence_tier: None,
            needs_citations: false,
            source_uri: None,
            source_uri_prefix: None,
        }
    }

    /// Whether the memory is in a namespace that was asked for, and visible.
    pub fn reaches(&self, memory: &Memory) -> bool {
        self.weight(&Shelf::of(memory)) > 0.0
    }

    /// How much a match on this shelf counts, from 1 down to 0 for a shelf that is out of bounds.
    pub(crate) fn weight(&self, shelf: &Shelf) -> f32 {
        let own = &shelf.audience.namespace;
        let own = own.strip_suffix(BACKSTAGE).filter(|_| self.with_logs).unwrap_or(own);
        let levels = match &self.namespace {
            None if let Some(project) = &self.project => distance_from(project, own),
            None => (!is_backstage(own)).then_some(0),
            Some(asked) => {
                let all = [asked].into_iter().chain(&self.other_namespaces);
                all.filter_map(|asked| levels_below(asked, own))
                    .min()
                    .filter(|up| *up == 0 || self.with_ancestors)
            }
        };
        let is_open = || {
            (self.lifetime != Lifetime::Live || !shelf.is_archived)
                && covers(&self.below, own)
                && self.owner.iter().all(|owner| *owner == shelf.audience.owner)
                && self.viewer.is_among(&shelf.audience)
        };
        levels.filter(|_| is_open()).map_or(0.0, |up| 1.0 / (1.0 + ANCESTOR_DISCOUNT * up as f32))
    }

    /// The test of the conditions that differ between the documents of one shelf.
    pub(crate) fn sieve<'a>(&'a self, segment: &'a Segment) -> impl Fn(usize) -> bool + 'a {
        let labels =
            self.tags.iter().map(|tag| Label::Tag(tag)).chain(self.agent.as_deref().map(Label::Agent));
        let labelled: Vec<&[Posting]> = labels.map(|label| segment.postings(&label.term())).collect();
        move |doc| {
            let traits = &segment.traits[doc];
            let is_archived = || {
                self.lifetime == Lifetime::Archived
                    && segment.shelves[segment.docs[doc].shelf as usize].is_archived
            };
            self.lifetime.admits(traits.expires_at > self.now && !is_archived())
                && self.tier.is_none_or(|tier| traits.tier == tier)
                && self.min_priority.is_none_or(|least| traits.priority >= least)
                && self.since.is_none_or(|since| traits.created_at >= since)
                && self.until.is_none_or(|until| traits.created_at <= until)
                && (self.kinds.is_empty() || self.kinds.contains(&traits.kind))
                && self.page_kind.is_none_or(|kind| traits.page_kind == kind)
                && !(self.with_logs && traits.stage == Stage::Back)
                && self.confidence_tier.is_none_or(|tier| ConfidenceTier::of(traits.confidence) == tier)
                && (traits.has_citations || !self.needs_citations)
                && self.source_uri.as_ref().is_none_or(|uri| segment.source_uri(doc) == uri)
                && self
                    .source_uri_prefix
                    .as_ref()
                    .is_none_or(|prefix| segment.source_uri(doc).starts_with(prefix))
                && labelled.iter().all(|postings| has_doc(postings, doc))
        }
    }
}
