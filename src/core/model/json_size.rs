//! What JSON takes in memory once it is parsed. `[{"a":0},…]` takes a hundred times its length, so a limit on bytes
//! alone bounds nothing.

use crate::error::{Code, Error, Result};

/// For a request, a hook's event or a record of an export: about 90,000 objects, or a million numbers.
pub const MAX_IN_A_REQUEST: usize = 64 << 20;
/// For one conversation in a file, which may have tens of thousands of messages.
pub const MAX_IN_A_FILE: usize = 256 << 20;

/// An object's first node, an array's first capacity, and room for one more value or key, each with the allocator's share.
const OBJECT: usize = 640;
const ARRAY: usize = 144;
const VALUE: usize = 64;
const KEY: usize = 96;

/// serde_json parses this member's string as JSON in turn, which no count would see.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// Counts as the bytes go by. It need not be valid JSON, and the text of its strings is not counted.
#[derive(Default)]
pub struct Structure {
    pub bytes: usize,
    is_in_a_string: bool,
    is_escaped: bool,
    /// The start of the latest string, if it may spell [`RESERVED_KEY`].
    opening: Option<Vec<u8>>,
    has_the_reserved_key: bool,
}

impl Structure {
    pub fn add(&mut self, json: &[u8]) {
        for byte in json {
            if let Some(opening) = self.opening.as_mut().filter(|_| self.is_in_a_string) {
                // Each of its characters may be escaped, in six bytes.
                match opening.len() <= 6 * RESERVED_KEY.len()
                    && (!opening.is_empty() || b"$\\".contains(byte))
                {
                    true => opening.push(*byte),
                    false => self.opening = None,
                }
            }
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' if self.is_in_a_string => self.is_in_a_string = false,
                b'"' => (self.is_in_a_string, self.opening) = (true, Some(Vec::new())),
                _ if self.is_in_a_string => self.is_escaped = *byte == b'\\',
                b'{' => self.bytes += OBJECT,
                b'[' => self.bytes += ARRAY,
                b',' => self.bytes += VALUE,
                b':' => {
                    let is_reserved = |rest: Vec<u8>| {
                        serde_json::from_slice::<String>(&[b"\"", &rest[..]].concat())
                            .is_ok_and(|key| key == RESERVED_KEY)
                    };
                    self.has_the_reserved_key |= self.opening.take().is_some_and(is_reserved);
                    self.bytes += KEY;
                }
                _ => {}
            }
        }
    }

    pub fn within(&self, limit: usize) -> Result<usize> {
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

/// The bytes that its structure will take, unless that is past the limit.
pub fn check(json: &[u8], limit: usize) -> Result<usize> {
    let mut structure = Structure::default();
    for piece in json.chunks(1 << 16) {
        structure.add(piece);
        structure.within(limit)?;
    }
    Ok(structure.bytes)
}
