//! A three-way merge of the states that sites gave one memory without knowing of each other.
//!
//! Each part of a state is merged by itself. A value gives way if it is still that of the common ancestor,
//! and another version has changed it. Where two changes remain, the later wins and the merge is a conflict.

use std::collections::{BTreeSet, HashMap};

use super::{Audience, Carrier, State, Usage, rules};

/// These say who reads a memory, and are never merged.
const READER_KEYS: [&str; 2] = ["scope", "target_agent_id"];
/// A record's family follows from its label, so the two move together.
const LABEL_KEYS: [&str; 2] = ["family", Carrier::LABEL];

pub(super) struct Merged {
    pub state: State,
    pub has_conflict: bool,
}

/// `versions` end with the head. `ancestors` has, for the places of two versions with the lower first, the
/// state of their latest common ancestor, if its text is known.
pub(super) fn merge(mut versions: Vec<State>, mut ancestors: HashMap<(usize, usize), State>) -> Merged {
    // Revisions include what recalls did to priority and tier. Giving all the same recalls leaves the edits.
    let access_count = versions.iter().map(|state| state.accesses_seen).max().unwrap_or(0);
    let recalls = Usage { access_count, ..Usage::default() };
    versions.iter_mut().chain(ancestors.values_mut()).for_each(|state| state.absorb(recalls));

    let mut merger = Merger { versions: &versions, ancestors: &ancestors, has_conflict: false };
    let head = &versions[versions.len() - 1];
    let mut state = head.clone();
    merger.text_and_archival(&mut state);
    merger.lifetime(&mut state);
    merger.tags(&mut state);
    merger.metadata(&mut state);
    merger.other_fields(&mut state);

    // A client that read one version must not be able to overwrite the merge with `If-Match`.
    if (&state.fields, &state.archived) != (&head.fields, &head.archived) {
        state.fields.version =
            versions.iter().map(|it| it.fields.version).max().unwrap_or(0).saturating_add(1);
    }
    let has_other_readers = |other: &State| {
        Audience::stated_in(other) != Audience::stated_in(head) || other.grants != head.grants
    };
    Merged { state, has_conflict: merger.has_conflict || versions.iter().any(has_other_readers) }
}

struct Merger<'a> {
    versions: &'a [State],
    ancestors: &'a HashMap<(usize, usize), State>,
    has_conflict: bool,
}

impl<'a> Merger<'a> {
    /// The version whose value of one part stands, and whether another's change of that part is lost.
    fn winner<P: PartialEq>(&self, part: impl Fn(&'a State) -> P) -> (&'a State, bool) {
        let values = Vec::from_iter(self.versions.iter().map(&part));
        let gives_way = |own: usize| {
            (0..values.len()).filter(|other| values[*other] != values[own]).any(|other| {
                let ancestor = self.ancestors.get(&(own.min(other), own.max(other)));
                ancestor.is_some_and(|ancestor| part(ancestor) == values[own])
            })
        };
        let standing = Vec::from_iter((0..values.len()).filter(|own| !gives_way(*own)));
        match standing.last() {
            Some(&last) => (&self.versions[last], standing.iter().any(|own| values[*own] != values[last])),
            // Three versions can each have undone another's change.
            None => (&self.versions[values.len() - 1], true),
        }
    }

    fn pick<P: PartialEq>(&mut self, part: impl Fn(&'a State) -> P) -> &'a State {
        let (winner, is_contested) = self.winner(part);
        self.has_conflict |= is_contested;
        winner
    }

    /// A signature vouches for one text, so it comes from the version that gives the text.
    fn text_and_archival(&mut self, state: &mut State) {
        let written = self.pick(|it| (&it.fields.title, &it.fields.content));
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
        for key in keys.into_iter().filter(|key| !READER_KEYS.contains(&key.as_str())) {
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
