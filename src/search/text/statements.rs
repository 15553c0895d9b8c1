//! Finds what a user says about themself in English, without an LLM. A statement is kept in the user's own words.

use std::sync::LazyLock;

use ai_memory_core::model::Fields;
use regex::Regex;

const MAX_BYTES: usize = 400;
const ATTRIBUTE_PREFIX: &str = "The user's ";
/// Words that may stand between `I` and the verb.
const ADVERBS: &str = r"(?:(?:also|actually|really|just|recently|now|still|currently|usually|always|never|mostly|only|finally|absolutely|totally|generally|normally|often|already) )*";
const AM: &str = r"i(?:'m|m| am)";
/// A detail that a shop or a service keeps. The group is its name.
const DETAIL: &str = r"(?:home |shipping |delivery )?((?:(?:work|billing|shoe|shirt|dress) )?(?:e-?mail|phone|mobile|cell|number|address|size))(?: address| number)?";
/// How such a detail starts, unlike "broken" in "my phone is broken".
const VALUE: &str = r"(?-i:[\p{Lu}\d+(]|\S+@)";
/// A change of a detail, which is often asked for as a question.
const CHANGE: &str = r"^(?:(?:please|pls|(?:can|could) you|i(?:'ve| have)?|i(?:'d like| want| need) to) )*(?:change|update|set)d? my {DETAIL} to {VALUE}";
/// An order that is to hold from now on.
const STANDING_ORDER: &str = r"^(?:please )?(?:always|never) (?:add|answer|call|contact|e-?mail|explain|format|give|include|leave|mention|provide|recommend|reply|respond|send|ship|show|suggest|text|use|write)\b";
const LINK: &str = "(?:and|but|so|because|since|btw|actually|also|now|lately|please|remember that|note that)";
const HOME: &str = "home, where they live";
const EMPLOYER: &str = "employer, where they work";
/// What a user has or is only for the moment, or as a figure of speech.
const PASSING: &str = r"\b(?:questions?|issues?|problems?|errors?|trouble|no idea|an idea|a feeling|a (?:bit|little|lot)\b|to (?:say|ask|admit|go)|(?:have|got) to|(?:love|like|hate|enjoy|use) (?:it|that|this|these|those|how|what|your?|them|their|his|her|me|the (?-i:\p{Ll}+))|my (?:bad|point|guess|mistake|pleasure))\b";

/// What one moves to, lives in or works for without changing one's home or employer.
const NO_PLACE: &str = r"\b(?:plans?|tier|version|v\d+|app|account|subscription|platform|team|pro|premium|plus|basic|enterprise|android|ios|iphone|mac|macos|linux|windows|cloud|aws|azure|slack|teams|github|gitlab|python|rust|typescript|postgres\w*|fear|hope|denial|the (?:moment|past)|a living)\W*(?:$|\b(?:last|this|in|on|for|because|yesterday|today|recently|now)\b)|\b(?:live|living) in an? ";

#[derive(Debug, PartialEq)]
pub struct Statement {
    pub text: String,
    /// Names what the statement gives the one current value of, such as the user's home. A later statement with the
    /// same attribute replaces it.
    pub attribute: Option<String>,
    /// Another attribute that the statement makes doubtful, as a move does the address.
    pub outdates: Option<String>,
}

fn pattern(source: &str) -> Regex {
    let parts =
        [("{AM}", AM), ("{ADVERBS}", ADVERBS), ("{DETAIL}", DETAIL), ("{VALUE}", VALUE), ("{LINK}", LINK)];
    let source = parts.iter().fold(source.to_owned(), |source, (name, part)| source.replace(name, part));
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
            HOME,
        ),
        (
            r"^i(?:'m|'ve| am| have)? {ADVERBS}(?:(?:work|working) (?:at|for)|(?:started|got) (?:a (?:new )?job|working) (?:at|for|with)) (?-i:an? |(?:the )?\p{Lu})",
            EMPLOYER,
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
            r"^(?:my (?:new |current )?|(?:the )?new ){DETAIL}(?:'s| is|:| (?:has )?changed(?: to|[,:]? it(?:'?s| is))) (?:now |{VALUE})",
            "$1",
        ),
        (CHANGE, "$1"),
        (
            r"^(?:please |pls )?(?:use \S+@\S+ (?:going forward|from now|instead)|(?:you can )?(?:e-?mail|reach|contact) me (?:at|on) \S+@)",
            "email",
        ),
        (r"^(?:please |pls |you can )?(?:call|text|reach) me (?:at|on) [+(]*\d[\d ()-]{6}", "phone"),
        (
            r"^my (?:new |current )?(birthday|job title|employer|time ?zone|pronouns|budget|favou?rite \w+(?: \w+)??|preferred \w+(?: \w+)??)(?:'s| is| are) ",
            "$1",
        ),
        (
            r"^i {ADVERBS}(?:(?:don't|do not|no longer) )?{ADVERBS}(?:like|love|enjoy|hate|dislike|can't stand) (\w+(?: \w+)??)(?: any ?more| now)?\W*$",
            "opinion of $1",
        ),
        (r"^i used to (?:like|love|enjoy|hate|dislike) (\w+(?: \w+)??)\W*$", "opinion of $1"),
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
        r"{STANDING_ORDER}|^(?:i {{ADVERBS}}(?:(?:don't|do not|no longer|can't|cannot) )?{{ADVERBS}}(?:{verbs})|(?:i|we)(?:'ve| have)? {{ADVERBS}}(?:{events})|{{AM}} {{ADVERBS}}(?:not |no longer )?(?:{states})|i(?:'d| would) (?:rather|prefer)|my (?:\w+ )?(?:{kin})(?:'s name)?,?) \w"
    ))
});

/// Whether a fact belongs at the head of a profile: it sets an attribute other than an opinion, is about health,
/// or is a standing order.
pub fn is_essential(Fields { title, content, .. }: &Fields) -> bool {
    static IS_VITAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!("allerg|intoleran|diabet|co?eliac|pregnan|wheelchair|{STANDING_ORDER}"))
    });
    title.strip_prefix(ATTRIBUTE_PREFIX).is_some_and(|name| !name.starts_with("opinion"))
        || IS_VITAL.is_match(content)
}

/// Finds the statements in one message.
pub fn find(message: &str) -> Vec<Statement> {
    static IS_PASSING: LazyLock<Regex> = LazyLock::new(|| pattern(PASSING));
    static IS_NO_PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(NO_PLACE));
    static IS_A_CHANGE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\b(?:moved|relocated|new|changed?|updated?|now)\b"));
    let statement = |text: String| {
        let plain = text.replace('’', "'");
        let name = ATTRIBUTES.iter().find_map(|(form, name)| {
            let mut expanded = String::new();
            form.captures(&plain)?.expand(name, &mut expanded);
            (![HOME, EMPLOYER].contains(name) || !IS_NO_PLACE.is_match(&plain))
                .then(|| standard_name(&expanded))
        });
        let outdates = match name.as_deref() {
            Some(HOME) => Some("address"),
            Some("address") => Some(HOME),
            _ => None,
        };
        let titled = |name: &str| format!("{ATTRIBUTE_PREFIX}{name}");
        let is_kept = (name.is_some() || LASTING.is_match(&plain)) && !IS_PASSING.is_match(&plain);
        (is_kept && text.len() <= MAX_BYTES).then(|| Statement {
            text,
            attribute: name.as_deref().map(titled),
            outdates: outdates.filter(|_| IS_A_CHANGE.is_match(&plain)).map(titled),
        })
    };
    own_sentences(message).flat_map(clauses).filter_map(statement).collect()
}

fn standard_name(name: &str) -> String {
    match &*name.to_lowercase() {
        "mobile" | "cell" | "number" => "phone".to_owned(),
        name => name.replace("favourite", "favorite").replace("e-mail", "email"),
    }
}

/// Returns a message's sentences, without quoted or pasted text and code, which are someone else's words.
fn own_sentences(message: &str) -> impl Iterator<Item = &str> {
    static STARTS_A_PASTE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(?:wrote|writes|said|says|sent|got|received|texted|emailed|replied|message|e-?mail from|letter|this|following)\b.{0,40}:\s*$|^\W*(?:from:|forwarded message|original message)",
        )
    });
    static SENTENCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"(?:"[^"]*"|“[^”]*”|\b(?:mrs?|ms|dr|st|apt|no|e\.g|i\.e)\. |[.!?]+\S|[^.!?])+[.!?]*"#)
    });
    let prose = message
        .split("```")
        .step_by(2)
        .flat_map(str::lines)
        .take_while(|line| !STARTS_A_PASTE.is_match(line))
        .filter(|line| !line.trim_start().starts_with('>'));
    prose.flat_map(|line| SENTENCE.find_iter(line)).map(|sentence| sentence.as_str().trim())
}

/// Splits a sentence where it starts to say something else about the speaker, so that each fact can be replaced
/// by itself. A question, a supposition or a quotation states nothing.
fn clauses(sentence: &str) -> Vec<String> {
    static JOINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?:[,;:] | [-–—] |(?:^| ){LINK} )(?:{LINK},? )*(i\b|my |we |call me )|,? and ((?:live|work|have|am|love|like|prefer|hate|own|speak) )|[,;] (?:so |but |and )?((?:can|could|would|will|what|which|how|where|any|do you) )",
        )
    });
    static UNSTATED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^(?:if|what if|suppose|imagine|pretend|say|let's say|translate|write|rewrite)\b|\b(?:said|says|wrote|writes)\b|["“](?:i\b|my )"#,
        )
    });
    static IS_A_REQUEST: LazyLock<Regex> = LazyLock::new(|| pattern(CHANGE));
    static IS_HALF_A_SUBJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^my \w+(?: \w+)? and i$"));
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
        // Only a statement lends its `I` to the next verb, since in "my gym and work schedule" there is no verb.
        let plain = clause.replace('’', "'");
        let is_stated =
            || LASTING.is_match(&plain) || ATTRIBUTES.iter().any(|(form, _)| form.is_match(&plain));
        let has_a_subject = joint.get(2).is_none() || (plain.starts_with(['I', 'i']) && is_stated());
        if has_a_subject && !IS_HALF_A_SUBJECT.is_match(&format!("{plain}{}", whole.as_str())) {
            clauses.push(clause);
            (start, subject) = (next.start(), if joint.get(2).is_some() { "I " } else { "" });
        }
    }
    clauses.push(format!("{subject}{}", &sentence[start..]));
    let clauses =
        clauses.into_iter().filter(|clause| !clause.ends_with('?') || IS_A_REQUEST.is_match(clause));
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
                "I’m Ana [name or description, ana]",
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
    fn an_order_a_change_of_mind_and_a_couple_are_facts() {
        assert_eq!(found("Always reply in French."), ["Always reply in French. []"]);
        assert_eq!(
            found("I used to dislike crime novels, but lately I find them fascinating!"),
            ["I used to dislike crime novels [opinion of crime novels]"]
        );
        assert_eq!(found("My wife Jo and I run a café."), ["My wife Jo and I run a café. []"]);
    }

    #[test]
    fn a_detail_is_known_however_its_change_is_worded() {
        for (message, attribute) in [
            ("Please change my address to 2 Elm Rd, York.", "address"),
            ("Can you update my delivery address to 2 Elm Rd?", "address"),
            ("I changed my address to 2 Elm Rd, York.", "address"),
            ("My address has changed, it's 2 Elm Rd, York.", "address"),
            ("New address: 501 Lamar Blvd", "address"),
            ("new number is 512-555-0199, old one is dead", "phone"),
            ("My phone number is 303-555-0141.", "phone"),
            ("use tom@example.com going forward", "email"),
            ("My email address is tom@example.com", "email"),
        ] {
            assert_eq!(found(message), [format!("{message} [{attribute}]")]);
        }
    }

    #[test]
    fn only_a_place_sets_the_home_or_the_employer() {
        for message in [
            "We moved to the Pro plan.",
            "I moved to Android last year.",
            "I live on coffee.",
            "I live in a flat.",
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
            "I want friends who respect and love me.",
            "I'm trying to balance my gym and work schedule.",
            "I actually have to head out now. I just don't enjoy it anymore. Never mind!",
            "your courier wrote me this:\n\nHi, I am Dave. I live in Croydon.\n\nis it legit?",
            "My sister and work are both fine?",
        ] {
            assert_eq!(found(message), [""; 0], "{message}");
        }
    }
}
