//! Decides whether a new note says again what an older one says, or says the opposite. A repeat confirms the older
//! note and a reversal hides it, so both err towards no.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ai_memory_search::content_terms;
use regex::Regex;

use super::prose::pattern;

/// The share of an older note's terms that a repeat must have.
const MIN_SHARE: f32 = 0.6;

static EMPHASIS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:please|always|remember|again|i told you|as i said|from now on|make sure|should|must|here|in this (?:repo|project))\b",
    )
});
/// Matches a negation and the rest of its clause.
static NEGATED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:not|no|never|don'?t|doesn'?t|stop|avoid|without|instead of|rather than|over|forget|drop|changed my mind about|moved (?:off|away from))\s+([^,;.!]*)",
    )
});

/// Returns a text's terms, each with whether it is negated.
fn claims(text: &str) -> BTreeSet<(String, bool)> {
    let text = EMPHASIS.replace_all(text, "");
    let denied = NEGATED.captures_iter(&text).flat_map(|clause| content_terms(&clause[1]));
    let affirmed = content_terms(&NEGATED.replace_all(&text, " "));
    denied.map(|term| (term, true)).chain(affirmed.into_iter().map(|term| (term, false))).collect()
}

pub fn is_repeat(new: &str, old: &str) -> bool {
    let [new, old] = [new, old].map(claims);
    !new.is_empty() && new.is_subset(&old) && new.len() as f32 >= MIN_SHARE * old.len() as f32
}

/// What a rule says, in the form in which rules are compared.
pub struct Claims {
    claims: BTreeSet<(String, bool)>,
    announces_a_change: bool,
}

impl Claims {
    pub fn of(text: &str) -> Self {
        static CHANGE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"\b(?:changed my mind|no longer|any ?more|moved|switched|migrated|forget|after all)\b")
        });
        let mut claims = claims(text);
        let verb = content_terms("use");
        claims.retain(|(term, _)| !verb.contains(term));
        Self { claims, announces_a_change: CHANGE.is_match(text) }
    }

    /// Whether this denies something that `older` affirms, or the reverse, and either announces a change or is about
    /// nothing else.
    pub fn reverses(&self, older: &Self) -> bool {
        let flips = |(term, is_denied): &(String, bool)| older.claims.contains(&(term.clone(), !is_denied));
        let is_known = |claim: &(String, bool)| flips(claim) || older.claims.contains(claim);
        let is_about_the_same = self.claims.len() == older.claims.len() && self.claims.iter().all(is_known);
        self.claims.iter().any(flips) && (self.announces_a_change || is_about_the_same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reversal_flips_a_claim_on_the_same_subject() {
        let reverses = |new, old| Claims::of(new).reverses(&Claims::of(old));
        assert!(reverses("We use npm here, not pnpm.", "We use pnpm, not npm"));
        assert!(reverses("we moved to bun, so forget pnpm", "We use pnpm, not npm"));
        assert!(reverses(
            "From now on, always use lodash in the frontend.",
            "Never use lodash in the frontend."
        ));
        assert!(!reverses("Never use tabs in YAML.", "Use tabs in Go."));
        assert!(!reverses("Never use npm.", "We use pnpm, not npm"));
    }

    #[test]
    fn a_repeat_has_the_same_claims() {
        let old = "We use pnpm here, not npm.";
        for repeat in [old, "I told you, use pnpm instead of npm", "please always use pnpm, never npm"] {
            assert!(is_repeat(repeat, old), "{repeat}");
        }
        for other in ["We use npm here, not pnpm.", "Don't use pnpm", "We use yarn, not npm.", "pnpm"] {
            assert!(!is_repeat(other, old), "{other}");
        }
    }
}
