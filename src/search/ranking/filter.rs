//! The filter that decides which memories a query may return. It is always applied before the results are cut
//! to the limit.

use std::cell::OnceCell;

use ai_memory_core::model::{
    ConfidenceTier, Kind, Memory, MetadataFilter, PageKind, SESSION_NAMESPACE_SUFFIX, Tier, Time, covers,
    distance_from, is_session_namespace, levels_below,
};
use ai_memory_store::auth::Viewer;

use crate::index::segment::{DocRole, KeywordTerm, Posting, Segment, VisibilityGroup, has_doc};
use crate::weights::Weights;

/// Selects live memories, archived ones or both. An expired memory counts as archived.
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

    pub fn allows(self, is_live: bool) -> bool {
        self == Self::Any || is_live == (self == Self::Live)
    }
}

/// The viewer of a query, and the conditions that its results must meet.
#[derive(Clone)]
pub struct Filter {
    pub viewer: Viewer,
    pub now: Time,
    /// If set, links created after this time are ignored.
    pub as_of: Option<Time>,
    pub namespace: Option<String>,
    /// The project from which the caller reads. It selects the namespaces when `namespace` is not set.
    pub project: Option<String>,
    /// More namespaces to search, each treated like `namespace`.
    pub other_namespaces: Vec<String>,
    pub with_ancestors: bool,
    /// Whether a namespace also covers the logs of what was said and done in its sessions.
    pub with_session_logs: bool,
    /// Restricts the results to this namespace and its descendants. An empty string allows all.
    pub namespace_prefix: String,
    pub lifetime: Lifetime,
    pub owner: Option<String>,
    pub tier: Option<Tier>,
    /// The tags that a memory must all have.
    pub tags: Vec<String>,
    pub agent: Option<String>,
    pub min_priority: Option<u8>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// The kinds of memory to return. An empty list allows every kind.
    pub kinds: Vec<Kind>,
    pub page_kind: Option<PageKind>,
    pub confidence_tier: Option<ConfidenceTier>,
    pub needs_citations: bool,
    pub source_uri: Option<String>,
    pub source_uri_prefix: Option<String>,
    pub metadata: Option<MetadataFilter>,
}

impl Filter {
    /// Returns a filter that allows all the live memories that `viewer` may see.
    pub fn new(viewer: Viewer) -> Self {
        Self {
            viewer,
            now: Time::now(),
            as_of: None,
            namespace: None,
            other_namespaces: Vec::new(),
            with_ancestors: false,
            with_session_logs: false,
            namespace_prefix: String::new(),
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
            metadata: None,
        }
    }

    /// Whether a memory is visible to the viewer and is in one of the requested namespaces.
    pub fn covers_memory(&self, memory: &Memory) -> bool {
        self.weight(&VisibilityGroup::of(memory)) > 0.0
    }

    /// Returns the factor, from 0 to 1, for the relevance of matches in a visibility group. It is 0 if the
    /// filter excludes the group.
    pub(crate) fn weight(&self, group: &VisibilityGroup) -> f32 {
        let own = &group.audience.namespace;
        let own =
            own.strip_suffix(SESSION_NAMESPACE_SUFFIX).filter(|_| self.with_session_logs).unwrap_or(own);
        let levels = match &self.namespace {
            None if let Some(project) = &self.project => distance_from(project, own),
            None => (!is_session_namespace(own)).then_some(0),
            Some(asked) => {
                let all = [asked].into_iter().chain(&self.other_namespaces);
                all.filter_map(|asked| levels_below(asked, own))
                    .min()
                    .filter(|up| *up == 0 || self.with_ancestors)
            }
        };
        let is_visible = || {
            (self.lifetime != Lifetime::Live || !group.is_archived)
                && covers(&self.namespace_prefix, own)
                && self.owner.iter().all(|owner| *owner == group.audience.owner)
                && self.viewer.is_in_audience(&group.audience)
        };
        levels
            .filter(|_| is_visible())
            .map_or(0.0, |up| 1.0 / (1.0 + Weights::fitted().ranking.ancestor_discount * up as f32))
    }

    /// Returns a test of the filter's per-document conditions, which [`Self::weight`] cannot decide for a
    /// whole visibility group.
    pub(crate) fn doc_predicate<'a>(&'a self, segment: &'a Segment) -> impl Fn(usize) -> bool + 'a {
        let labels = self
            .tags
            .iter()
            .map(|tag| KeywordTerm::Tag(tag))
            .chain(self.agent.as_deref().map(KeywordTerm::Agent));
        let labelled: Vec<&[Posting]> = labels.map(|label| segment.postings(&label.term())).collect();
        // Many documents have the same metadata, which is parsed when the first of them is tested.
        let verdicts = vec![OnceCell::new(); self.metadata.as_ref().map_or(0, |_| segment.metadata.count())];
        let has_metadata = move |filter: &MetadataFilter, number: usize| {
            let matches =
                || serde_json::from_str(segment.metadata.get(number)).is_ok_and(|it| filter.matches(&it));
            *verdicts[number].get_or_init(matches)
        };
        move |doc| {
            let doc_values = &segment.doc_values[doc];
            let is_archived = || {
                self.lifetime == Lifetime::Archived
                    && segment.groups[segment.docs[doc].group as usize].is_archived
            };
            self.lifetime.allows(doc_values.expires_at > self.now && !is_archived())
                && self.tier.is_none_or(|tier| doc_values.tier == tier)
                && self.min_priority.is_none_or(|least| doc_values.priority >= least)
                && self.since.is_none_or(|since| doc_values.created_at >= since)
                && self.until.is_none_or(|until| doc_values.created_at <= until)
                && (self.kinds.is_empty() || self.kinds.contains(&doc_values.kind))
                && self.page_kind.is_none_or(|kind| doc_values.page_kind == kind)
                && !(self.with_session_logs && doc_values.role == DocRole::SessionRecord)
                && self
                    .confidence_tier
                    .is_none_or(|tier| ConfidenceTier::from_confidence(doc_values.confidence) == tier)
                && (doc_values.has_citations || !self.needs_citations)
                && self.source_uri.as_ref().is_none_or(|uri| segment.source_uri(doc) == uri)
                && self
                    .source_uri_prefix
                    .as_ref()
                    .is_none_or(|prefix| segment.source_uri(doc).starts_with(prefix))
                && labelled.iter().all(|postings| has_doc(postings, doc))
                && self
                    .metadata
                    .as_ref()
                    .is_none_or(|filter| has_metadata(filter, doc_values.metadata as usize))
        }
    }
}
