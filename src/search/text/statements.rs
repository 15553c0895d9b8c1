//! Finds what a user says about themself in English, without an LLM. A statement is kept in the user's own words.

use std::sync::LazyLock;

use ai_memory_core::model::Fields;
use regex::Regex;

const MAX_BYTES: usize = 400;
const ATTRIBUTE_PREFIX: &str = "The user's ";
/// Words that may stand between `I` and the verb.
const ADVERBS: &str = r"(?:(?:also|actually|really|just|recently|now|still|currently|usually|always|never|mostly|only|finally|absolutely|totally|generally|normally|often|already) )*";
const AM: &str = r"i(?:'m|m| am)";
/// What a user has or is only for the moment, or as a figure of speech.
const PASSING: &str = r"\b(?:questions?|issues?|problems?|errors?|trouble|no idea|an idea|a feeling|a (?:bit|little|lot)\b|to (?:say|ask|admit|go)|i (?:have|got) to|i (?:love|like|hate) (?:it|that|this|how|what|your?|them|the (?:way|idea))|my (?:bad|point|guess|mistake|pleasure))\b";

/// What one moves to, lives in or works for without changing one's home or employer.
const NO_PLACE: &str = r"\b(?:plans?|tier|version|v\d+|app|account|subscription|platform|team|pro|premium|plus|basic|enterprise|android|ios|iphone|mac|macos|linux|windows|cloud|aws|azure|slack|teams|github|gitlab|python|rust|typescript|postgres\w*|fear|hope|denial|the (?:moment|past)|a living)\W*(?:$|\b(?:last|this|in|on|for|because|yesterday|today|recently|now)\b)";

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub text: String,
    /// Names what the statement gives the one current value of, such as the user's home. A later statement with the
    /// same attribute replaces it.
    pub attribute: Option<String>,
}

fn pattern(source: &str) -> Regex {
    let source = source.replace("{AM}", AM).replace("{ADVERBS}", ADVERBS);
    Regex::new(&format!("(?i){source}")).expect("the pattern is valid")
}

/// The forms that set an attribute, each with the attribute's name. `$1` is the form's first group.
static ATTRIBUTES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let forms = [
        (r"^(?:my (?:full )?name(?:'s| is)|{AM} called)", "name"),
        // "I'm Ana" and "I'm Italian" look alike, so neither may replace the other.
        (r"^{AM} (?-i:(\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)?))(?:,| from |\W*$)", "name or description, $1"),
        (r"^(?:call me (?-i:\p{Lu})|i go by )", "preferred name"),
        (
            r"^(?:i|we)(?:'ve|'re|'m| have| am| are)? {ADVERBS}(?:(?:live|living|reside|based) (?:in |at |near |on (?-i:[\p{Lu}\d]))|(?:moved|relocated) (?:back |from .{1,40} )?to (?-i:[\p{Lu}\d]|the (?:U[KS]|United|Netherlands|Philippines|Bay Area)))",
            "home, where they live",
        ),
        (
            r"^i(?:'m|'ve| am| have)? {ADVERBS}(?:(?:work|working) (?:at|for)|(?:started|got) (?:a (?:new )?job|working) (?:at|for|with)) (?-i:an? |(?:the )?\p{Lu})",
            "employer, where they work",
        ),
        (r"^i(?:'m| am)? {ADVERBS}(?:work|working) as ", "job"),
        (r"^{AM} {ADVERBS}\d{1,3}(?: years? old| now|\W*$)", "age"),
        (
            r"^(?:{AM}|i(?:'ve| have)? (?:went|gone|became|become)) {ADVERBS}(?:not |no longer )?(?:an? )?(?:vegetarian|vegan|pescatarian)\b",
            "diet",
        ),
        (
            r"^{AM} {ADVERBS}(?:not |no longer )?(?:married|single|divorced|engaged|widowed)(?: to | now| any|\W*$)",
            "marital status",
        ),
        (r"^{AM} {ADVERBS}on the .{1,30} (plan|tier)\b", "plan"),
        (
            r"^my (?:new |current )?((?:(?:work|home|shipping|delivery|billing|shoe|shirt|dress) )?(?:e-?mail|phone|address|size))(?: address| number)?(?:'s| is| has changed to| changed to) (?-i:[\p{Lu}\d+(]|\S+@|now )",
            "$1",
        ),
        (
            r"^my (?:new |current )?(birthday|job title|employer|time ?zone|pronouns|budget|favou?rite \w+(?: \w+)??|preferred \w+(?: \w+)??)(?:'s| is| are) ",
            "$1",
        ),
        (
            r"^i {ADVERBS}(?:(?:don't|do not|no longer) )?{ADVERBS}(?:like|love|enjoy|hate|dislike|can't stand) (\w+(?: \w+)??)(?: any ?more| now)?\W*$",
            "opinion of $1",
        ),
    ];
    forms.into_iter().map(|(form, name)| (pattern(form), name)).collect()
});

/// The other forms in which people say something lasting about themselves.
static LASTING: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = "like|love|enjoy|prefer|hate|dislike|avoid|own|use|speak|drive|study|teach|play|run|work|live|eat|drink|wear|take|manage|volunteer|travel|have";
    let events = "moved|bought|adopted|married|graduated|retired|joined|quit|switched|started|stopped|grew up|was born|was diagnosed|got (?:married|engaged|divorced|promoted|an?)";
    let states = "an?|from|allergic|intolerant|diabetic|coeliac|celiac|pregnant|retired|blind|deaf|colou?r.?blind|left-handed|into|interested in|learning|studying|training for|moving to|afraid of|lactose|gluten";
    let kin = "wife|husband|partner|girlfriend|boyfriend|fianc\\w+|son|daughter|kids?|children|mom|mum|mother|dad|father|parents|brother|sister|dog|cat|car|job|team|company|doctor|goal|hobby|hobbies";
    pattern(&format!(
        r"^(?:i {{ADVERBS}}(?:(?:don't|do not|no longer|can't|cannot) )?{{ADVERBS}}(?:{verbs})|i(?:'ve| have)? {{ADVERBS}}(?:{events})|{{AM}} {{ADVERBS}}(?:not |no longer )?(?:{states})|i(?:'d| would) (?:rather|prefer)|my (?:\w+ )?(?:{kin})(?:'s name)?,?) \w"
    ))
});

/// Whether a fact belongs at the head of a profile: it sets an attribute other than an opinion, or is about health.
pub fn is_essential(Fields { title, content, .. }: &Fields) -> bool {
    static HEALTH: LazyLock<Regex> =
        LazyLock::new(|| pattern("allerg|intoleran|diabet|co?eliac|pregnan|wheelchair"));
    title.strip_prefix(ATTRIBUTE_PREFIX).is_some_and(|name| !name.starts_with("opinion"))
        || HEALTH.is_match(content)
}

/// Finds the statements in one message.
pub fn find(message: &str) -> Vec<Statement> {
    static IS_PASSING: LazyLock<Regex> = LazyLock::new(|| pattern(PASSING));
    static IS_NO_PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(NO_PLACE));
    let statement = |text: String| {
        let plain = text.replace('’', "'");
        let attribute = ATTRIBUTES.iter().find_map(|(form, name)| {
            if name.contains("where they") && IS_NO_PLACE.is_match(&plain) {
                return None;
            }
            let mut attribute = ATTRIBUTE_PREFIX.to_owned();
            form.captures(&plain.to_lowercase())
                .or_else(|| form.captures(&plain))?
                .expand(name, &mut attribute);
            Some(attribute.replace("favourite", "favorite").replace("e-mail", "email"))
        });
        let is_kept = (attribute.is_some() || LASTING.is_match(&plain)) && !IS_PASSING.is_match(&plain);
        (is_kept && text.len() <= MAX_BYTES).then_some(Statement { text, attribute })
    };
    own_sentences(message).flat_map(clauses).filter_map(statement).collect()
}

/// Returns a message's sentences, without quoted text and code, which are someone else's words.
fn own_sentences(message: &str) -> impl Iterator<Item = &str> {
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:"[^"]*"|“[^”]*”|\b(?:mrs?|ms|dr|st|apt|no|e\.g|i\.e)\. |[.!?]+\S|[^.!?])+[.!?]*"#)
    });
    let prose = message
        .split("```")
        .step_by(2)
        .flat_map(str::lines)
        .filter(|line| !line.trim_start().starts_with('>'));
    prose.flat_map(|line| SENTENCE.find_iter(line)).map(|sentence| sentence.as_str().trim())
}

/// Splits a sentence where it starts to say something else about the speaker, so that each fact can be replaced
/// by itself. A question, a supposition or a quotation states nothing.
fn clauses(sentence: &str) -> Vec<String> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:[,;:] | [-–—] |(?:^| )(?:and|but|so|because|since|btw|actually|also|please|remember that|note that) )+(i\b|my |we |call me )|,? and ((?:live|work|have|am|love|like|prefer|hate|own|speak) )|[,;] ((?:can|could|would|will|what|which|how|where|any|do you) )",
        )
    });
    static UNSTATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^(?:if|what if|suppose|imagine|pretend|say|let's say|translate|write|rewrite)\b|\b(?:said|says|wrote|writes)\b|["“](?:i\b|my )"#,
        )
    });
    if UNSTATED.is_match(sentence) {
        return Vec::new();
    }
    let mut clauses = Vec::new();
    let (mut start, mut subject) = (0, "");
    for joint in JOINT.captures_iter(sentence) {
        let (Some(whole), Some(next)) = (joint.get(0), joint.iter().skip(1).flatten().next()) else {
            continue;
        };
        let clause = format!("{subject}{}", &sentence[start..whole.start()]);
        let is_about_the_speaker =
            clause.get(..2).is_some_and(|it| ["i ", "i'"].contains(&&*it.to_lowercase()))
                || clause.starts_with("I’");
        if joint.get(2).is_none() || is_about_the_speaker {
            clauses.push(clause);
            (start, subject) = (next.start(), if joint.get(2).is_some() { "I " } else { "" });
        }
    }
    clauses.push(format!("{subject}{}", &sentence[start..]));
    let clauses = clauses.into_iter().filter(|clause| !clause.ends_with('?'));
    clauses.map(|clause| clause.trim().trim_end_matches([',', ';']).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(message: &str) -> Vec<String> {
        let show = |it: Statement| {
            format!("{} [{}]", it.text, it.attribute.unwrap_or_default().replace("The user's ", ""))
        };
        find(message).into_iter().map(show).collect()
    }

    #[test]
    fn each_fact_of_a_sentence_stands_alone() {
        assert_eq!(
            found(
                "Hi, I’m Ana and I live in Berlin and work at Acme. I'm allergic to peanuts, can you suggest a snack?"
            ),
            [
                "I’m Ana [name or description, Ana]",
                "I live in Berlin [home, where they live]",
                "I work at Acme. [employer, where they work]",
                "I'm allergic to peanuts []"
            ]
        );
        assert_eq!(
            found("Actually, we just moved to Lisbon!"),
            ["we just moved to Lisbon! [home, where they live]"]
        );
        assert_eq!(
            found("My new e-mail is ana@example.com. My favourite colour is green"),
            ["My new e-mail is ana@example.com. [email]", "My favourite colour is green [favorite colour]"]
        );
        assert_eq!(
            found("I love Coffee. I don't like coffee anymore."),
            ["I love Coffee. [opinion of coffee]", "I don't like coffee anymore. [opinion of coffee]"]
        );
    }

    #[test]
    fn only_a_place_sets_the_home_or_the_employer() {
        for message in [
            "We moved to the Pro plan.",
            "I moved to Android last year.",
            "I live on coffee.",
            "I work at the weekend.",
            "I work for a living.",
        ] {
            assert_eq!(found(message), [format!("{message} []")]);
        }
        assert_eq!(found("I moved to the UK."), ["I moved to the UK. [home, where they live]"]);
    }

    #[test]
    fn what_is_asked_supposed_quoted_or_passing_is_no_fact() {
        for message in [
            "I have a question about my order.",
            "Do I live in Berlin?",
            "If I moved to Oslo, I live in Norway.",
            "He said: I live in Oslo.",
            "> I live in Oslo.\n```\nI am a teapot\n```",
            "I'm sorry. I love it! I'm a bit lost.",
            "My phone is broken.",
            "My sister and work are both fine?",
        ] {
            assert_eq!(found(message), [""; 0], "{message}");
        }
    }
}
