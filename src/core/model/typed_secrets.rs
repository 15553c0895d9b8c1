//! Detects the secrets that people type into a support chat: payment cards, and a password within a sentence.

use std::sync::LazyLock;

use regex::Regex;

use super::contextual_secrets::SecretMatch;

/// The numbers of Visa, Mastercard, Discover, JCB, UnionPay and American Express, whole or in their printed groups.
const CARD: &str = r"\b(?<card>(?:4[0-9]|5[1-5]|2[2-7]|6[025]|35)[0-9]{2}(?:[ -]?[0-9]{4}){3}|3[47][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{5})\b";
const CODE: &str = r"\b(?:cv[vc]2?|security code|pin)(?: is|:)? ?(?<code>[0-9]{3,4})\b";
const PASSWORD: &str = r"\b(?:(?:password|passcode|passphrase) (?:is|was|to)|pw(?::| is)) (?<password>\S+)";

/// Returns the matches in order.
pub(super) fn find(text: &str) -> Vec<SecretMatch> {
    static MATCHER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?i){CARD}|{CODE}|{PASSWORD}")).expect("the patterns are valid")
    });
    let found = MATCHER.captures_iter(text).filter_map(|groups| {
        let card =
            groups.name("card").filter(|it| has_check_digit(it.as_str())).map(|it| (it, "card_number"));
        let password =
            groups.name("password").filter(|it| is_no_word(it.as_str())).map(|it| (it, "password"));
        card.or(password).or(groups.name("code").map(|it| (it, "security_code")))
    });
    found.map(|(found, kind)| SecretMatch { range: found.range(), kind, is_certain: false }).collect()
}

/// Luhn's check, which nine in ten other numbers fail.
fn has_check_digit(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|it| it.to_digit(10)).enumerate();
    let sum: u32 =
        digits.map(|(place, digit)| if place % 2 == 1 { 2 * digit % 10 + digit / 5 } else { digit }).sum();
    sum.is_multiple_of(10)
}

/// Tells a password from the `wrong` in "my password is wrong", and from what has been redacted already.
fn is_no_word(value: &str) -> bool {
    let value = value.trim_end_matches(['.', ',', '!', '?', ')', '"']);
    value.len() >= 4
        && !value.starts_with('[')
        && value.chars().skip(1).any(|it| it.is_ascii_digit() || "!@#$%^&*_+=".contains(it))
}

#[cfg(test)]
mod tests {
    use crate::model::secrets::sanitize_chat;

    #[test]
    fn cards_and_passwords_go_and_the_sentence_stays() {
        for (typed, kept) in [
            (
                "4111 1111 1111 1111 exp 04/29 cvv 737",
                "[REDACTED:card_number] exp 04/29 cvv [REDACTED:security_code]",
            ),
            (
                "use 5555555555554444, or 3782-822463-10005",
                "use [REDACTED:card_number], or [REDACTED:card_number]",
            ),
            ("my password is Tulip!2291x and it fails", "my password is [REDACTED:password] and it fails"),
        ] {
            assert_eq!(sanitize_chat(typed), kept);
        }
        for harmless in ["order 4111111111111112", "parcel 9400111899223197428490", "My password is wrong!"] {
            assert_eq!(sanitize_chat(harmless), harmless);
        }
    }
}
