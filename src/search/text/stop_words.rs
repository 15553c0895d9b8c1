//! English stop words: words too common to say what a text is about.

use std::collections::HashSet;
use std::sync::LazyLock;

const WORDS: &str = "\
    a about after again all also am an and any are arent as at be because been before being both but by \
    can cant could couldnt did didnt do does doesnt doing dont during each for from had hadnt has hasnt \
    have havent having he her here hers herself him himself his how i if in into is isnt it its itself \
    just me more most much my myself no nor not of on once only or other our ours ourselves own same she \
    should shouldnt so some such than that the their theirs them themselves then there these they this \
    those through to too until us very was wasnt we were werent what when where which while who whom \
    whose why will with wont would wouldnt you your yours yourself yourselves";

pub fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| WORDS.split(' ').collect());
    SET.contains(word)
}
