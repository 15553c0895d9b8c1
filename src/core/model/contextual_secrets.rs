//! Detects credentials by their context, such as the value after `password=`.
//!
//! The same contexts also hold code, placeholders and prose, as in `password=os.environ["PW"]` or `Token:
//! expires hourly`, which are not secrets. Of the remaining matches, certain ones can reject a write, and the
//! others are only redacted.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::bytes::{Captures, Regex, RegexBuilder};

pub(super) struct SecretMatch {
    pub range: Range<usize>,
    pub kind: &'static str,
    pub is_certain: bool,
}

const CONTEXT_PATTERNS: [&str; 6] = [
    r#"://(?<user>[^\s/:@"'?#]*):(?<in_url>[^\s/"'?#]+)@"#,
    r#"(?<name>password|passwd|passphrase|\bpwd|secret|token|(?:api|access|secret|account|private)[_-]?key|(?-i:_KEY|_PASS))(?<sign>\\?["'`*]{0,2}[ \t]*(?:=>|:=|[:=])\*{0,2}[ \t]*)(?:\\?["'`](?<quoted>[^\s"'`\\][^\n"'`\\]{0,200})|(?<bare>[^\s"'`\\]+))"#,
    r#"(?:--(?<flag>password|token|api-key|secret) +|\bcurl\b[^\n]{0,400}? (?:-u|--user) +["']?[^\s:]+:|\bmysql[a-z]*(?: \S+)??(?: -[^\n]{0,200}?)?(?-i: -p)|\b(?:docker login|sshpass)[^\n]{0,200}?(?-i: -p) *|\bredis-cli[^\n]{0,200}? -a +|\b(?:identified by|with password|encrypted password) (?<sql>'))["']?(?<argument>[^\s"'`]+)"#,
    r"\bbasic +(?<basic>[a-z0-9+/]{8,}={0,2})",
    r"(?:\baws|secret)[^\n]{0,60}?[^a-z0-9/+](?<aws>[a-z0-9/+]{40,}=*)",
    // Passwords in XML, a Kubernetes variable, `.netrc`, and Python's `auth=("user", "password")`.
    r#"(?:<password>|name: \w*(?:password|passwd)\s+value: ["']?|\bmachine \S+\s+login \S+\s+password |\bauth=\(["'][^"'\n]+["'], ?["'])(?<quoted>[^\s"'<]+)"#,
];
/// A value with one of these words, and no digit or symbol, is not a secret. It only names a credential, its
/// type or where it is kept.
const PLACEHOLDER_WORDS: &str = "pass passwd password passwords passphrase pw pwd secret secrets token tokens key keys apikey \
    cred creds credential credentials your example sample placeholder changeme change redacted hidden dummy fake \
    string str text field required optional undefined null nil none true false yes no always never name value here unset \
    todo prompt self this env config settings args options mypassword yourpassword mysecret";
/// Well-known default passwords. Documentation often mentions them, so they are never certain matches.
const DEFAULT_PASSWORDS: &str = "postgres mysql root admin guest test user";
/// A value with one of these prefixes describes how a credential is made or stored, and is not a secret.
const ALGORITHM_PREFIXES: &str = "argon2 bcrypt scrypt pbkdf2 sha1 sha2 sha3 sha5 sha- md5 base64 base32 ed25519 id_ rsa- rs256 \
    hs256 es256 aes- aes128 aes256 oauth uint8 utf8 utf-8 2fa x509 pkcs 1password $argon2 $2a$ $2b$ $2y$ 0x0 0x1 __";

static MATCHERS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    CONTEXT_PATTERNS.map(|place| {
        RegexBuilder::new(place).unicode(false).case_insensitive(true).build().expect("the places are valid")
    })
});

pub(super) fn find(text: &str) -> impl Iterator<Item = SecretMatch> {
    // Check for cheap substrings first. Compiling the regexes takes longer than a short command does, and
    // most texts have none of these contexts.
    let lower = text.to_ascii_lowercase();
    let cues: [&[&str]; 6] = [
        &["://"],
        &["pass", "pwd", "secret", "token", "key"],
        &["--", "curl", "mysql", "docker login", "sshpass", "redis-cli", "identified by", "password '"],
        &["basic "],
        &["aws", "secret"],
        &["<password>", "value:", "machine ", "auth=("],
    ];
    let cued =
        (0..CONTEXT_PATTERNS.len()).filter(move |place| cues[*place].iter().any(|cue| lower.contains(cue)));
    cued.flat_map(move |place| {
        MATCHERS[place].captures_iter(text.as_bytes()).filter_map(move |found| classify(text, &found))
    })
}

fn classify(text: &str, found: &Captures) -> Option<SecretMatch> {
    let part = |name: &str| found.name(name).and_then(|it| text.get(it.range()));
    let (group, place) = ["in_url", "quoted", "bare", "argument", "basic", "aws"]
        .into_iter()
        .find_map(|it| Some((it, found.name(it)?)))?;
    let whole = &text[place.start()..text.floor_char_boundary(place.end())];
    let value = match group {
        "bare" | "argument" => whole.trim_end_matches([',', ';', '.', ')', '}', ']']),
        _ => whole,
    };
    let (kind, is_certain) = match group {
        "basic" => {
            let pair = STANDARD.decode(value).ok()?;
            (pair.contains(&b':') && pair.iter().all(|it| (32..127).contains(it)))
                .then_some(("basic_credentials", true))?
        }
        // A Git commit hash also has 40 characters, but only one letter case.
        "aws" => (value.len() == 40
            && has_both_cases(value)
            && class_change_ratio(value) >= 0.25
            && value.contains(|c: char| !c.is_alphabetic()))
        .then_some(("aws_secret_key", true))?,
        _ if !is_literal(value, matches!(group, "quoted" | "in_url")) => return None,
        "in_url" => {
            (part("user") != Some(value)).then_some(("password", !list_contains(DEFAULT_PASSWORDS, value)))?
        }
        _ => {
            let rest = text[place.start() + value.len()..].trim_start_matches([' ', '\t']);
            let assignment = Assignment {
                name: part("name").or(part("flag")).unwrap_or("password").to_ascii_lowercase(),
                value,
                is_quoted: group == "quoted" || part("sql").is_some(),
                is_a_setting: part("sign").is_none_or(|sign| sign == "="),
                is_last: rest.chars().next().is_none_or(|it| it.is_ascii_control()),
                is_an_argument: rest.starts_with([',', ')'])
                    || (group == "argument" && part("sql").is_none()),
            };
            ("password", assignment.certainty()?)
        }
    };
    Some(SecretMatch { range: place.start()..place.start() + value.len(), kind, is_certain })
}

/// A literal value that follows a credential's name, as in `password=hunter2`.
struct Assignment<'a> {
    name: String,
    value: &'a str,
    is_quoted: bool,
    /// Whether the assignment has the syntax of a variable or a flag, as opposed to one that prose or a type
    /// annotation could have.
    is_a_setting: bool,
    is_last: bool,
    /// Whether the value is an argument of a call or a command, where a bare word may be a variable or
    /// another flag.
    is_an_argument: bool,
}

impl Assignment<'_> {
    /// Returns `None` if the value is not a secret, and otherwise whether it certainly is one.
    fn certainty(&self) -> Option<bool> {
        let Self { name, value, is_quoted, is_a_setting, is_last, is_an_argument } = self;
        let is_a_phrase = value.contains(' ');
        if !name.contains("pass") && name != "pwd" {
            let is_named_well = name != "_key" || (has_both_cases(value) && is_random(value));
            let is_a_code = value.len() >= 8 && has_letters_and_digits(value);
            let may_be =
                !is_a_phrase && (is_a_code || is_random(value) || (*is_a_setting && value.len() >= 12));
            return may_be.then_some(
                is_named_well
                    && (is_random(value)
                        || (is_a_code
                            && (*is_a_setting || (*is_quoted && name.contains("secret")))
                            && value.len() >= 12)),
            );
        }
        let is_a_port = value.contains(':') && value.split(':').all(|it| it.parse::<u16>().is_ok());
        let is_plain = !has_a_digit_or_symbol(value);
        match () {
            () if value.len() < 4
                || is_a_port
                || (!is_a_setting && value.parse::<jiff::civil::Date>().is_ok() && value.contains('-')) =>
            {
                None
            }
            () if list_contains(DEFAULT_PASSWORDS, value) || (name == "pwd" && !is_a_setting) => Some(false),
            () if is_a_phrase => Some(*is_a_setting),
            () if *is_quoted || !is_plain => Some(true),
            () if *is_a_setting => Some(!is_an_argument && !value.contains(['.', '_'])),
            () => is_last.then_some(false),
        }
    }
}

fn list_contains(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it.eq_ignore_ascii_case(word))
}

/// Whether the value is a literal, as opposed to a reference to a credential, a placeholder or a mask.
fn is_literal(value: &str, is_quoted: bool) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_a_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let is_a_variable = value
        .strip_prefix(['$', '&', '*', '@'])
        .is_some_and(|name| !has_both_cases(name) || !has_letters_and_digits(name));
    let is_a_reference = is_a_variable
        || value.starts_with(['<', '{', '[', '(', '/', '~', '=', ':', '…'])
        || (value.starts_with('%') && (value.ends_with(['%', 's']) || value.starts_with("%(")))
        || ["${", "$(", "{{", "://", "./", "--", "::"]
            .iter()
            .any(|sign| value.contains(sign) && !is_random(value))
        || (value.contains('_') && is_a_name(value) && value == value.to_ascii_uppercase());
    let is_a_call = value.split_once(['(', '[', '<']).is_some_and(|(start, _)| {
        start.split(['.', ':', '!']).all(|it| it.is_empty() || is_a_name(it))
            && !(is_random(start) && has_letters_and_digits(start))
    });
    let is_a_placeholder = ["xxx", "***", "...", "•"].iter().any(|mask| lower.contains(mask))
        || ALGORITHM_PREFIXES.split(' ').any(|it| {
            lower.starts_with(it) && (value.len() < 24 || !is_random(value) || it.starts_with('$'))
        })
        || (!is_random(value)
            && !has_a_digit_or_symbol(value)
            && split_words(value).any(|word| list_contains(PLACEHOLDER_WORDS, word)));
    !is_a_reference && !is_a_placeholder && (is_quoted || !is_a_call)
}

/// Splits a value into words, including those of `dbPassword` and `db_password`. A capitalised value such as
/// `SuperSecret` is not a variable's name, and stays one word.
fn split_words(value: &str) -> impl Iterator<Item = &str> {
    let is_a_variable = !value.starts_with(char::is_uppercase);
    let is_one_word = move |left: &u8, right: &u8| {
        left.is_ascii_alphabetic()
            && right.is_ascii_alphabetic()
            && !(is_a_variable && left.is_ascii_lowercase() && right.is_ascii_uppercase())
    };
    value.as_bytes().chunk_by(is_one_word).filter_map(|word| str::from_utf8(word).ok())
}

fn has_a_digit_or_symbol(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit() || "!@#$%^&*+".contains(c))
}

fn has_letters_and_digits(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_alphabetic()) && value.contains(|c: char| c.is_ascii_digit())
}

fn has_both_cases(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_lowercase()) && value.contains(|c: char| c.is_ascii_uppercase())
}

/// Whether the value looks generated. Random keys switch between capitals, small letters and digits more
/// often than words do.
fn is_random(value: &str) -> bool {
    let is_hex = value.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-');
    value.len() >= 16 && class_change_ratio(value) >= if is_hex { 0.25 } else { 0.4 }
}

/// Returns the share of the value's letters and digits whose class (capital, small letter or digit) differs
/// from the previous one's.
fn class_change_ratio(value: &str) -> f32 {
    let classes = Vec::from_iter(
        value
            .bytes()
            .filter(u8::is_ascii_alphanumeric)
            .map(|it| (it.is_ascii_digit(), it.is_ascii_uppercase())),
    );
    let changes = classes.windows(2).filter(|pair| pair[0] != pair[1]).count();
    changes as f32 / classes.len().max(1) as f32
}
