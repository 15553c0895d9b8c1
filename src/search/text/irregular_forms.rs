//! Irregular English word forms, which a stemmer cannot reduce to their base form.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Comma-separated entries, each a base form followed by its irregular forms. Forms that are usually other
/// words (`bit`, `left`, `ground`) are left out.
const FORMS: &str = "become became, begin began begun, break broke broken, bring brought, build built, \
    buy bought, catch caught, child children, choose chose chosen, come came, deal dealt, dig dug, \
    draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, \
    feel felt, fight fought, find found, fly flew flown, foot feet, forget forgot forgotten, \
    freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, \
    hear heard, hide hid hidden, hold held, index indices, keep kept, know knew known, lead led, \
    learn learnt, lend lent, lose lost, make made, man men, mean meant, meet met, mouse mice, \
    overwrite overwrote overwritten, pay paid, rebuild rebuilt, rewrite rewrote rewritten, \
    ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold, send sent, shoot shot, \
    show shown, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, \
    steal stole stolen, stick stuck, swim swam swum, take took taken, teach taught, tell told, \
    think thought, throw threw thrown, tooth teeth, understand understood, wake woke woken, \
    wear wore worn, win won, woman women, write wrote written";

pub fn base_form(form: &str) -> Option<&'static str> {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let entries = FORMS.split(", ").filter_map(|entry| entry.split_once(' '));
        entries.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
    });
    BASES.get(form).copied()
}
