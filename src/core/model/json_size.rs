//! Estimates how much memory JSON will take once parsed. `[{"a":0},…]` takes a hundred times its length, so a
//! limit on bytes alone is not enough.

use crate::error::{Code, Error, Result};

/// The limit for a request, a hook's event or a record of an export. It allows about 90,000 objects, or a
/// million numbers.
pub const MAX_REQUEST_PARSED_BYTES: usize = 64 << 20;
/// The limit for one conversation in a file, which may have tens of thousands of messages.
pub const MAX_FILE_PARSED_BYTES: usize = 256 << 20;

/// The estimated bytes for an object's first node. The next three are for an array's initial capacity, one
/// more value and one more key. All include the allocator's overhead.
const OBJECT: usize = 640;
const ARRAY: usize = 144;
const VALUE: usize = 64;
const KEY: usize = 96;

/// serde_json parses the string under this key as JSON too, which would escape the estimate, so the key is
/// rejected.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// Estimates the parsed size of JSON from a stream of bytes. The input need not be valid, and the contents of
/// strings are not counted.
#[derive(Default)]
pub struct SizeEstimator {
    pub bytes: usize,
    is_in_a_string: bool,
    is_escaped: bool,
    /// The start of the latest string, kept only while it could spell [`RESERVED_KEY`].
    key_prefix: Option<Vec<u8>>,
    has_the_reserved_key: bool,
}

impl SizeEstimator {
    pub fn add(&mut self, json: &[u8]) {
        for byte in json {
            if let Some(opening) = self.key_prefix.as_mut().filter(|_| self.is_in_a_string) {
                // Each character of the key may be written as a six-byte `\u` escape.
                if opening.len() <= 6 * RESERVED_KEY.len() && (!opening.is_empty() || b"$\\".contains(byte)) {
                    opening.push(*byte)
                } else {
                    self.key_prefix = None
                }
            }
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' if self.is_in_a_string => self.is_in_a_string = false,
                b'"' => (self.is_in_a_string, self.key_prefix) = (true, Some(Vec::new())),
                _ if self.is_in_a_string => self.is_escaped = *byte == b'\\',
                b'{' => self.bytes += OBJECT,
                b'[' => self.bytes += ARRAY,
                b',' => self.bytes += VALUE,
                b':' => {
                    let is_reserved = |rest: Vec<u8>| {
                        serde_json::from_slice::<String>(&[b"\"", &rest[..]].concat())
                            .is_ok_and(|key| key == RESERVED_KEY)
                    };
                    self.has_the_reserved_key |= self.key_prefix.take().is_some_and(is_reserved);
                    self.bytes += KEY;
                }
                _ => {}
            }
        }
    }

    pub fn check_limit(&self, limit: usize) -> Result<usize> {
        if self.has_the_reserved_key {
            return Err(Error::invalid("JSON", format_args!("may not have the key `{RESERVED_KEY}`")));
        }
        let refusal = || {
            let message =
                format!("the JSON has so many values that parsing it would take over {} MiB", limit >> 20);
            Error::new(Code::PayloadTooLarge, message).with("max_parsed_bytes", limit)
        };
        Some(self.bytes).filter(|bytes| *bytes <= limit).ok_or_else(refusal)
    }
}

/// Returns the estimated parsed size of `json`, or an error if that exceeds `limit`.
pub fn check(json: &[u8], limit: usize) -> Result<usize> {
    let mut estimator = SizeEstimator::default();
    for piece in json.chunks(1 << 16) {
        estimator.add(piece);
        estimator.check_limit(limit)?;
    }
    Ok(estimator.bytes)
}
