//! A three-way merge of the states that sites gave one memory without knowing of each other.
//!
//! Each part of a state is merged by itself. A value gives way if it is still that of the common ancestor,
//! and another version has changed it. Where two changes remain, the later wins and the merge is a conflict.

use std::collections::{BTreeSet, HashMap};

use super::ancestry::Ancestry;
use super::{Audience, Carrier, RESTATED_AT, State, Texts, Usage, rules};

/// These say who reads a memory, and are never merged.
const READER_KEYS: [&str; 2] = ["scope", "target_agent_id"];
/// A record's family follows from its label, so the two move together.
const LABEL_KEYS: [&str; 2] = ["family", Carrier::LABEL];

pub(super) struct Merged {
    pub state: State,
    pub has_conflict: bool,
}

/// `texts` must have the ancestry's versions. `revision_count` is that of the whole history.
pub(super) fn merge(ancestry: &Ancestry<'_>, texts: &Texts, revision_count: usize) -> Merged {
    // Revisions include what recalls did to priority and tier. Giving all the same recalls leaves the edits.
    let access_count = ancestry.versions.iter().map(|id| texts[*id].state.accesses_seen).max().unwrap_or(0);
    let as_recalled = |id: String| {
        let mut state = texts.get(&id)?.state.clone();
        state.absorb(Usage { access_count, ..Usage::default() });
        Some((id, state))
    };
    let ids = ancestry.versions.iter().copied().cloned().chain(ancestry.bases());
    let states = HashMap::from_iter(ids.filter_map(as_recalled));
    let versions = Vec::from_iter(ancestry.versions.iter().map(|id| &states[*id]));

    let mut merger = Merger { ancestry, states: &states, versions: &versions, has_conflict: false };
    let head = versions[versions.len() - 1];
    let mut state = head.clone();
    merger.text_and_archival(&mut state);
    merger.lifetime(&mut state);
    merger.tags(&mut state);
    merger.metadata(&mut state);
    merger.other_fields(&mut state);

    // A client that read one version, or a merge of fewer, must not be able to overwrite this with `If-Match`.
    if (&state.fields, &state.archived) != (&head.fields, &head.archived) {
        let highest = versions.iter().map(|it| it.fields.version).max().unwrap_or(0);
        state.fields.version = highest.saturating_add(1).max(revision_count as i64);
    }
    let has_other_readers = |other: &&State| {
        Audience::stated_in(other) != Audience::stated_in(head) || other.grants != head.grants
    };
    Merged { state, has_conflict: merger.has_conflict || versions.iter().any(has_other_readers) }
}

struct Merger<'a> {
    ancestry: &'a Ancestry<'a>,
    /// By revision, of the versions and of those bases whose text is known.
    states: &'a HashMap<String, State>,
    versions: &'a [&'a State],
    has_conflict: bool,
}

impl<'a> Merger<'a> {
    /// The version whose value of one part stands, and whether another's change of that part is lost.
    fn winner<P: PartialEq>(&self, part: impl Fn(&'a State) -> P) -> (&'a State, bool) {
        self.winner_among(self.ancestry, self.versions, &part)
    }

    fn winner_among<P: PartialEq>(
        &self,
        ancestry: &Ancestry<'_>,
        versions: &[&'a State],
        part: &impl Fn(&'a State) -> P,
    ) -> (&'a State, bool) {
        let values = Vec::from_iter(versions.iter().copied().map(part));
        let gives_way = |own: usize| {
            (0..values.len()).filter(|other| values[*other] != values[own]).any(|other| {
                let base = ancestry.common_to(own, other).and_then(|bases| self.agreed_value(bases, part));
                base.is_some_and(|base| base == values[own])
            })
        };
        let standing = Vec::from_iter((0..values.len()).filter(|own| !gives_way(*own)));
        match standing.last() {
            Some(&last) => (versions[last], standing.iter().any(|own| values[*own] != values[last])),
            // Three versions can each have undone another's change.
            None => (versions[values.len() - 1], true),
        }
    }

    /// What common ancestors merge to in one part, unless they are in conflict there or a text is gone.
    fn agreed_value<P: PartialEq>(&self, bases: &Ancestry<'_>, part: &impl Fn(&'a State) -> P) -> Option<P> {
        let states: Vec<&State> =
            bases.versions.iter().map(|id| self.states.get(*id)).collect::<Option<_>>()?;
        let (winner, is_contested) = self.winner_among(bases, &states, part);
        (!is_contested).then(|| part(winner))
    }

    fn pick<P: PartialEq>(&mut self, part: impl Fn(&'a State) -> P) -> &'a State {
        let (winner, is_contested) = self.winner(part);
        self.has_conflict |= is_contested;
        winner
    }

    /// A signature vouches for one text, so it comes from the version that gives the text.
    fn text_and_archival(&mut self, state: &mut State) {
        let written = self.pick(|it| (&it.fields.title, &it.fields.content));
        // A text must not reach more readers than it was written for, whichever version is kept in the end.
        if !state.fields.has_text_of(&written.fields) {
            Audience::stated_in(state).within(&Audience::stated_in(written)).impose_on(state);
        }
        state.fields.title.clone_from(&written.fields.title);
        state.fields.content.clone_from(&written.fields.content);
        state.signed_by.clone_from(&written.signed_by);

        // Whoever archived the old text has not seen the new one, which therefore stays in sight.
        let filed = self.pick(|it| it.archived.is_some());
        let hides_an_edit = filed.archived.is_some()
            && written.archived.is_none()
            && !filed.fields.has_text_of(&written.fields);
        state.archived = filed.archived.clone().filter(|_| !hides_an_edit);
        self.has_conflict |= hides_an_edit;
    }

    /// Recalls move an expiry that comes from the tier. That is no edit, and the latest holds.
    fn lifetime(&mut self, state: &mut State) {
        let choice = |it: &State| (it.fields.tier, it.fields.expires_at.is_some(), it.fields.deadline());
        let chosen = self.pick(choice);
        let alike = self.versions.iter().filter(|it| choice(it) == choice(chosen));
        state.fields.expires_at = alike.filter_map(|it| it.fields.expires_at).max();
        (state.fields.tier, state.fields.expiry_source) = (chosen.fields.tier, chosen.fields.expiry_source);
    }

    fn tags(&mut self, state: &mut State) {
        let mut met = BTreeSet::new();
        let all = self.versions.iter().rev().flat_map(|it| &it.fields.tags).filter(|tag| met.insert(*tag));
        let stands =
            |tag: &&String| self.winner(|it| it.fields.tags.contains(tag)).0.fields.tags.contains(tag);
        state.fields.tags = all.filter(stands).cloned().collect();
        self.has_conflict |= state.fields.tags.len() > rules::MAX_TAGS;
        state.fields.tags.truncate(rules::MAX_TAGS);
    }

    fn metadata(&mut self, state: &mut State) {
        let keys = BTreeSet::from_iter(self.versions.iter().flat_map(|it| it.fields.metadata.keys()));
        let restated = self.versions.iter().filter_map(|it| it.fields.restated_at()).max();
        restated.into_iter().for_each(|time| state.fields.restate(time));
        for key in keys.into_iter().filter(|key| !READER_KEYS.contains(&key.as_str()) && *key != RESTATED_AT)
        {
            let group = if LABEL_KEYS.contains(&key.as_str()) { LABEL_KEYS } else { [key.as_str(); 2] };
            match self.pick(|it| group.map(|key| it.fields.metadata.get(key))).fields.metadata.get(key) {
                Some(value) => state.fields.metadata.insert(key.clone(), value.clone()),
                None => state.fields.metadata.remove(key),
            };
        }
    }

    fn other_fields(&mut self, state: &mut State) {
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
