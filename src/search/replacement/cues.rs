//! The English words with which people announce a change, hedge it, or ask about the past.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::any_of;

/// Says that something is different from before.
pub static CHANGE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        "now|nowadays|these days|no longer|no more|any ?more|instead|rather than|as of|effective|starting|from \
         (?:now|today|here|next|this|monday)|onwards?|going forward|new|switch(?:ed|es|ing)?|mov(?:ed|es|ing)|\
         chang(?:ed|es|ing)|migrat(?:ed|ing|ion)|replac(?:ed|es|ing|ement)|(?:up|down)graded?|updated|renamed|\
         rais(?:ed|es)|ris(?:es|en)|rose|bump(?:ed)?|increased|lowered|reduced|cut|shortened|extended|\
         tightened|relaxed|doubled|halved|(?:go|goes|gone|went) (?:up|down)|(?:up|down) (?:to|from)|swap(?:ped)?|\
         (?:took|takes|taking|taken) over|hand(?:ed|ing)? ?over|revised|amended|renegotiated|rescheduled|\
         postponed|brought forward|pushed (?:back|to)|dropped|removed|retired|cancell?ed|gone|correction|\
         actually|stopped|quit|left|ripped|ditched|abandoned|shut down|supersed(?:es|ed)|successor|given up|gave up|\
         parted ways|went over|swapping|closed|ended|died|jetzt|inzwischen|ahora|maintenant|agora|adesso",
    )
});

/// Says that a change was only considered, or did not happen, or is only for a while.
pub static HEDGE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        "propos(?:al|ed|es|ing)|suggest(?:ed|s|ion)|floated|pitched|ideas?|rfc|rejected|declined|vetoed|\
         (?:voted|turned|shot) (?:\\w+ )?down|decided (?:against|not)|said no|parked|shelved|consider(?:ed|ing)|\
         thinking (?:of|about)|wonder(?:s|ed|ing)|evaluat(?:ed|ing)|look(?:ed|ing) (?:at|into)|tried|trial(?:l?ed|ling)|\
         spike|might|maybe|whether|undecided|no decision|nothing (?:is |has been )?(?:decided|agreed|signed|booked)|\
         not (?:yet )?(?:been )?(?:decided|agreed|approved|worth|happening)|no change|sticking|talked about|discussed|\
         asked (?:to|if|about)|mulling|toying|mocked up|only a (?:thought|concept)|no commitment|(?:wants|wanted|would like) (?:us )?to|temporar(?:y|ily)|while \\w+ is|one-off|just this|\
         stand-in|holiday cover|workaround|back to normal|revert(?:ed|s)|rolled back|as a test|experiment|prototype|\
         never merged|(?:for|on) (?:\\w+ ){1,7}only|only (?:for|on) (?:this|next|today|tomorrow)|on holiday|is away|\
         for (?:the|this|next) (?:one )?(?:week|weekend|afternoon)",
    )
});

/// Says that something holds besides what held before.
pub static ADDITION: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        "also|add(?:ed|s|itional|itionally)|as well|in addition|too|second|alongside|on top of|besides|separate",
    )
});

/// Says that a text tells of one occasion, which a later one does not undo.
pub static EVENT: LazyLock<Regex> = LazyLock::new(|| {
    any_of("was|were|today|yesterday|tonight|last night|this (?:morning|afternoon|evening)|spent|took|had")
});

/// Denies what follows.
pub static NEGATION: LazyLock<Regex> = LazyLock::new(|| any_of("no|not|never|\\w+n't"));

/// Precedes a value that no longer holds, as in `instead of Redis`.
pub static BEFORE_DROPPED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        "from|instead of|rather than|in place of|not|was|were|off|no more|no longer(?: \\w+)?|used to be|\
         previously|formerly|old|replac(?:e|ed|es|ing)|drop(?:ped|ping)?|remov(?:e|ed|ing)|retired?|\
         (?:ripped|phased|swapped) out|swapped|ditched|abandoned|cancell?ed|left|quit|sold|goodbye|bye|\
         supersed(?:es|ed)|swapping|closed|parted ways|ended(?: things)?|(?:stop|stopped|done with|gave up|given up)(?: \\w+ing)?",
    )
});

/// Follows a value that no longer holds, as in `Jenkins is gone`.
pub static AFTER_DROPPED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(
        "(?:is|are) gone|dead|retired|removed|deleted|renamed|dropped|deprecated|decommissioned|cancell?ed|discontinued|ended|replaced|\
         died|lapsed?|departure|is out|(?:ripped|phased) out|(?:shut|switched|turned) (?:down|off)|read-only|left|leaving|stepp(?:ed|ing) down|any ?more|no longer",
    )
});

/// Whether a question asks what held before a change. The past tense alone does not, since `What did we
/// decide?` wants the latest decision.
pub fn asks_about_the_past(question: &str) -> bool {
    static CLEAR: LazyLock<Regex> = LazyLock::new(|| {
        any_of(
            "previously|formerly|former|originally|initially|at first|in the past|back (?:then|when|in \\d+)|\
             (?:we|i|they|he|she|it|who|what|which) used to|used to be|use to|history of",
        )
    });
    static PAST_TENSE: LazyLock<Regex> =
        LazyLock::new(|| any_of("was|were|did|had|ran|led|(?:who|what|which \\w+) \\w+ed"));
    static EARLIER: LazyLock<Regex> = LazyLock::new(|| {
        any_of(
            "before|prior|until|old|previous|original|initial|earlier|very first|at the (?:very )?(?:beginning|start)|ago|last (?:year|time)",
        )
    });
    static PRESENT_TENSE: LazyLock<Regex> = LazyLock::new(|| any_of("is|are|does|should|must|now|currently"));
    CLEAR.is_match(question)
        || (PAST_TENSE.is_match(question) && EARLIER.is_match(question) && !PRESENT_TENSE.is_match(question))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_about_the_past_only_if_it_says_so() {
        for question in
            ["What did we use before pnpm?", "Who used to own billing?", "What was our old address?"]
        {
            assert!(asks_about_the_past(question), "{question}");
        }
        for question in [
            "How long before a session expires?",
            "What did we decide on caching?",
            "Which tool is used to lint?",
            "Is the port back in use?",
            "Which port did we pick to start with?",
            "What did we decide the port is before a deploy?",
        ] {
            assert!(!asks_about_the_past(question), "{question}");
        }
    }
}
