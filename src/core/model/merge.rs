//! A three-way merge of the states that sites gave one memory concurrently.
//!
//! Each part of a state is merged separately. A value loses if it equals the common ancestor's and another
//! version has changed it. If two different changes remain, the later wins and the merge is a conflict.

use std::collections::{BTreeSet, HashMap};

use super::ancestry::Ancestry;
use super::{AttachmentKind, Audience, RESTATED_AT, RevisionsById, State, Usage, metadata, rules};

/// The metadata keys that decide who may read a memory. They are never merged.
const READER_KEYS: [&str; 2] = [metadata::SCOPE.name, metadata::TARGET_AGENT.name];
/// The metadata keys that are merged as one unit, because a record's family is computed from its label.
const LABEL_KEYS: [&str; 2] = [metadata::FAMILY.name, AttachmentKind::LABEL];

pub(super) struct Merged {
    pub state: State,
    pub has_conflict: bool,
}

/// Merges the versions in `ancestry`, which `texts` must contain. `revision_count` is the number of revisions
/// in the whole history.
pub(super) fn merge(ancestry: &Ancestry<'_>, texts: &RevisionsById, revision_count: usize) -> Merged {
    // Revisions include the effects of recalls on priority and tier. Applying the same access count to all of
    // them leaves only real edits as differences.
    let access_count = ancestry.versions.iter().map(|id| texts[*id].state.accesses_seen).max().unwrap_or(0);
    let as_recalled = |id: String| {
        let mut state = texts.get(&id)?.state.clone();
        state.apply_usage(Usage { access_count, ..Usage::default() });
        Some((id, state))
    };
    let ids = ancestry.versions.iter().copied().cloned().chain(ancestry.bases());
    let states = HashMap::from_iter(ids.filter_map(as_recalled));
    let versions = Vec::from_iter(ancestry.versions.iter().map(|id| &states[*id]));

    let mut merger = Merger { ancestry, states: &states, versions: &versions, has_conflict: false };
    let head = versions[versions.len() - 1];
    let mut state = head.clone();
    merger.merge_text_and_archival(&mut state);
    merger.merge_lifetime(&mut state);
    merger.merge_tags(&mut state);
    merger.merge_metadata(&mut state);
    merger.merge_other_fields(&mut state);

    // Raise the version, so that a client which read one of the inputs, or a merge of fewer, cannot overwrite
    // this result with `If-Match`.
    if (&state.fields, &state.archived) != (&head.fields, &head.archived) {
        let highest = versions.iter().map(|it| it.fields.version).max().unwrap_or(0);
        state.fields.version = highest.saturating_add(1).max(revision_count as i64);
    }
    let has_other_readers = |other: &&State| {
        Audience::from_state(other) != Audience::from_state(head) || other.grants != head.grants
    };
    Merged { state, has_conflict: merger.has_conflict || versions.iter().any(has_other_readers) }
}

struct Merger<'a> {
    ancestry: &'a Ancestry<'a>,
    /// The states of the versions, and of the bases that still have their text, by revision id.
    states: &'a HashMap<String, State>,
    versions: &'a [&'a State],
    has_conflict: bool,
}

impl<'a> Merger<'a> {
    /// Returns the version whose value of `part` wins, and whether another version's change to that part is
    /// lost.
    fn winner<P: PartialEq>(&self, part: impl Fn(&'a State) -> P) -> (&'a State, bool) {
        self.winner_of(self.ancestry, self.versions, &part)
    }

    fn winner_of<P: PartialEq>(
        &self,
        ancestry: &Ancestry<'_>,
        versions: &[&'a State],
        part: &impl Fn(&'a State) -> P,
    ) -> (&'a State, bool) {
        let values = Vec::from_iter(versions.iter().copied().map(part));
        let gives_way = |own: usize| {
            (0..values.len()).filter(|other| values[*other] != values[own]).any(|other| {
                let base =
                    ancestry.common_ancestors(own, other).and_then(|bases| self.base_value(bases, part));
                base.is_some_and(|base| base == values[own])
            })
        };
        let survivors = Vec::from_iter((0..values.len()).filter(|own| !gives_way(*own)));
        match survivors.last() {
            Some(&last) => (versions[last], survivors.iter().any(|own| values[*own] != values[last])),
            // No value survives if three versions have each undone another's change. The latest then wins, as
            // a conflict.
            None => (versions[values.len() - 1], true),
        }
    }

    /// Returns the merged value of `part` in the common ancestors, or `None` if they conflict in it or one's
    /// text is erased.
    fn base_value<P: PartialEq>(&self, bases: &Ancestry<'_>, part: &impl Fn(&'a State) -> P) -> Option<P> {
        let states: Vec<&State> =
            bases.versions.iter().map(|id| self.states.get(*id)).collect::<Option<_>>()?;
        let (winner, is_contested) = self.winner_of(bases, &states, part);
        (!is_contested).then(|| part(winner))
    }

    fn pick<P: PartialEq>(&mut self, part: impl Fn(&'a State) -> P) -> &'a State {
        let (winner, is_contested) = self.winner(part);
        self.has_conflict |= is_contested;
        winner
    }

    /// Merges the title and content, and whether the memory is archived. `signed_by` comes from the same
    /// version as the text, because a signature covers one text.
    fn merge_text_and_archival(&mut self, state: &mut State) {
        let written = self.pick(|it| (&it.fields.title, &it.fields.content));
        // A text from another version must not reach more readers than it was written for, so the audience is
        // narrowed to that version's.
        if !state.fields.has_same_text(&written.fields) {
            Audience::from_state(state).intersect(&Audience::from_state(written)).restrict_state(state);
        }
        state.fields.title.clone_from(&written.fields.title);
        state.fields.content.clone_from(&written.fields.content);
        state.signed_by.clone_from(&written.signed_by);

        // The site that archived the old text had not seen the new one, so an edited memory stays live and
        // the merge is a conflict.
        let filed = self.pick(|it| it.archived.is_some());
        let hides_an_edit = filed.archived.is_some()
            && written.archived.is_none()
            && !filed.fields.has_same_text(&written.fields);
        state.archived = filed.archived.clone().filter(|_| !hides_an_edit);
        self.has_conflict |= hides_an_edit;
    }

    /// Merges the tier and expiry. Recalls extend an expiry that comes from the tier, which does not count as
    /// an edit, so the latest such expiry wins.
    fn merge_lifetime(&mut self, state: &mut State) {
        let choice = |it: &State| (it.fields.tier, it.fields.expires_at.is_some(), it.fields.deadline());
        let chosen = self.pick(choice);
        let alike = self.versions.iter().filter(|it| choice(it) == choice(chosen));
        state.fields.expires_at = alike.filter_map(|it| it.fields.expires_at).max();
        state.fields.tier = chosen.fields.tier;
        state.fields.expiry_source = chosen.fields.expiry_source;
    }

    fn merge_tags(&mut self, state: &mut State) {
        let mut met = BTreeSet::new();
        let all = self.versions.iter().rev().flat_map(|it| &it.fields.tags).filter(|tag| met.insert(*tag));
        let stands =
            |tag: &&String| self.winner(|it| it.fields.tags.contains(tag)).0.fields.tags.contains(tag);
        state.fields.tags = all.filter(stands).cloned().collect();
        self.has_conflict |= state.fields.tags.len() > rules::MAX_TAGS;
        state.fields.tags.truncate(rules::MAX_TAGS);
    }

    fn merge_metadata(&mut self, state: &mut State) {
        let keys = BTreeSet::from_iter(self.versions.iter().flat_map(|it| it.fields.metadata.keys()));
        let restated = self.versions.iter().filter_map(|it| it.fields.restated_at()).max();
        if let Some(time) = restated {
            state.fields.restate(time);
        }
        for key in keys.into_iter().filter(|key| !READER_KEYS.contains(&key.as_str()) && *key != RESTATED_AT)
        {
            let group = if LABEL_KEYS.contains(&key.as_str()) { LABEL_KEYS } else { [key.as_str(); 2] };
            match self.pick(|it| group.map(|key| it.fields.metadata.get(key))).fields.metadata.get(key) {
                Some(value) => state.fields.metadata.insert(key.clone(), value.clone()),
                None => state.fields.metadata.remove(key),
            };
        }
    }

    fn merge_other_fields(&mut self, state: &mut State) {
        macro_rules! together {
            ($($field:ident),+) => {
                let winner = &self.pick(|it| ($(&it.fields.$field,)+)).fields;
                $(state.fields.$field.clone_from(&winner.$field);)+
            };
        }
        together!(priority);
        together!(confidence, confidence_source, confidence_signals, confidence_decayed_at);
        together!(source);
        together!(memory_kind, reflection_depth, persona_version);
        together!(lifecycle_state);
        together!(citations);
        together!(source_uri, source_span);
        together!(entity_id);
    }
}
