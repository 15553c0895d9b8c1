//! Streams JSON records in bounded memory. A record that cannot be parsed is yielded as `None`.

use std::io::{self, BufRead, Read};

use ai_memory_core::model::json_size;
use ai_memory_core::model::lenient_json::parse;
use serde_json::Value;

/// The size limit of one record. A longer record is mostly tool output or images, and is skipped.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// How many times in a row damaged input is scanned again for a valid record. This bounds the work on a
/// corrupt file.
const MAX_RESCANS: usize = 32;

pub type Record = Option<Value>;

/// Reads JSON Lines. A blank line yields JSON null.
pub fn lines(mut input: impl BufRead) -> impl Iterator<Item = Record> {
    let mut has_failed = false;
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        match (!has_failed)
            .then(|| input.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut line))?
        {
            Ok(0) => return None,
            Ok(MAX_RECORD_BYTES) if !line.ends_with(b"\n") => has_failed = input.skip_until(b'\n').is_err(),
            Ok(_) if line.trim_ascii().is_empty() => return Some(Some(Value::Null)),
            Ok(_) => {}
            Err(_) => has_failed = true,
        }
        Some(parse(&line).filter(Value::is_object))
    })
}

/// Reads the objects of a JSON array, or concatenated objects, with only one in memory at a time.
///
/// A damaged object may have swallowed the ones after it, so its bytes are scanned again for the next object
/// that has one of `record_keys`.
pub fn objects(mut input: impl BufRead, record_keys: &[&str]) -> impl Iterator<Item = io::Result<Record>> {
    let mut splitter = Splitter::default();
    let mut rescan = io::Cursor::new(Vec::new());
    let mut failures = 0;
    std::iter::from_fn(move || {
        loop {
            let is_rescan = rescan.position() < rescan.get_ref().len() as u64;
            let mut bytes =
                match if is_rescan { splitter.next(&mut rescan) } else { splitter.next(&mut input) } {
                    Ok(Chunk::Complete(bytes)) => bytes,
                    Ok(Chunk::EndOfInput) if !is_rescan => splitter.finish()?,
                    Ok(Chunk::EndOfInput) => continue,
                    Err(failure) => return Some(Err(failure)),
                };
            match parse(&bytes).filter(Value::is_object) {
                Some(part) if failures > 0 && !record_keys.iter().any(|key| part.get(key).is_some()) => {
                    continue;
                }
                Some(record) => {
                    failures = 0;
                    return Some(Ok(Some(record)));
                }
                None if bytes.len() > 2
                    && failures < MAX_RESCANS
                    && json_size::check(&bytes, json_size::MAX_FILE_PARSED_BYTES).is_ok() =>
                {
                    bytes.extend(&rescan.get_ref()[rescan.position() as usize..]);
                    rescan = io::Cursor::new(bytes);
                    rescan.set_position(1);
                    failures += 1;
                }
                None if failures > 0 => continue,
                None => failures = 1,
            }
            if failures == 1 {
                return Some(Ok(None));
            }
        }
    })
}

enum Chunk {
    /// The bytes of one object, or of the invalid input that was found in its place.
    Complete(Vec<u8>),
    EndOfInput,
}

/// Splits a byte stream at the ends of top-level JSON objects, without parsing them.
#[derive(Default)]
struct Splitter {
    record: Vec<u8>,
    depth: usize,
    has_key: bool,
    in_string: bool,
    is_escaped: bool,
    /// The first and the latest non-whitespace byte seen outside any object. They show whether an enclosing
    /// array was closed.
    outside: Option<(u8, u8)>,
}

impl Splitter {
    fn next(&mut self, input: &mut impl BufRead) -> io::Result<Chunk> {
        loop {
            let bytes = input.fill_buf()?;
            let end = bytes.iter().position(|byte| self.feed(*byte));
            let length = end.map_or(bytes.len(), |end| end + 1);
            input.consume(length);
            match (end, length) {
                (Some(_), _) => return Ok(Chunk::Complete(self.take())),
                (None, 0) => return Ok(Chunk::EndOfInput),
                _ => {}
            }
        }
    }

    /// Consumes one byte, and returns whether it ends a record.
    fn feed(&mut self, byte: u8) -> bool {
        if !self.has_key {
            if byte.is_ascii_whitespace() {
                return false;
            }
            self.outside = Some((self.outside.map_or(byte, |(first, _)| first), byte));
            match byte {
                b'{' => (self.record, self.depth) = (vec![byte], 1),
                b'"' | b'}' if self.depth == 1 => self.has_key = true,
                b'[' | b']' | b',' if self.depth == 0 => {}
                _ => return true,
            }
            if !self.has_key {
                return false;
            }
        }
        self.record.push(byte);
        match byte {
            // A JSON string cannot contain a raw newline, so this record is truncated.
            b'\n' if self.in_string => return true,
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.in_string,
            b'"' => self.in_string ^= true,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        self.depth == 0 || self.record.len() >= MAX_RECORD_BYTES
    }

    fn take(&mut self) -> Vec<u8> {
        std::mem::replace(self, Self { outside: self.outside, ..Self::default() }).record
    }

    /// Handles the end of the input. If an object or the enclosing array was never closed, this returns the
    /// leftover bytes, so that the loss is reported.
    fn finish(&mut self) -> Option<Vec<u8>> {
        let is_cut_off = self.outside.take().is_some_and(|(first, last)| first == b'[' && last != b']');
        (is_cut_off || self.depth > 0).then(|| self.take())
    }
}
