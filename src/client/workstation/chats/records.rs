//! JSON records, one at a time and in bounded memory. `None` stands for one that cannot be read.

use std::io::{self, BufRead, Read};

use ai_memory_core::model::json_size;
use ai_memory_core::model::lenient_json::parse;
use serde_json::Value;

/// A longer one is mostly tools' output or images, and is passed over.
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// So many times in a row are the same bytes searched again, which bounds the work.
const MAX_SEARCHES: usize = 32;

pub type Record = Option<Value>;

/// One on each line. A blank line is null.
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

/// The objects of an array, or objects one after another. Only one is in memory at a time.
///
/// A damaged one may have swallowed its successors, so it is searched for the next that has one of the keys in `marks`.
pub fn objects(mut input: impl BufRead, marks: &[&str]) -> impl Iterator<Item = io::Result<Record>> {
    let (mut splitter, mut again, mut damages) = (Splitter::default(), io::Cursor::new(Vec::new()), 0);
    std::iter::from_fn(move || {
        loop {
            let is_again = again.position() < again.get_ref().len() as u64;
            let mut bytes = match if is_again { splitter.next(&mut again) } else { splitter.next(&mut input) }
            {
                Ok(Piece::Whole(bytes)) => bytes,
                Ok(Piece::Nothing) if !is_again => splitter.finish()?,
                Ok(Piece::Nothing) => continue,
                Err(failure) => return Some(Err(failure)),
            };
            match parse(&bytes).filter(Value::is_object) {
                Some(part) if damages > 0 && !marks.iter().any(|key| part.get(key).is_some()) => continue,
                Some(record) => {
                    damages = 0;
                    return Some(Ok(Some(record)));
                }
                None if bytes.len() > 2
                    && damages < MAX_SEARCHES
                    && json_size::check(&bytes, json_size::MAX_IN_A_FILE).is_ok() =>
                {
                    bytes.extend(&again.get_ref()[again.position() as usize..]);
                    again = io::Cursor::new(bytes);
                    again.set_position(1);
                    damages += 1;
                }
                None if damages > 0 => continue,
                None => damages = 1,
            }
            if damages == 1 {
                return Some(Ok(None));
            }
        }
    })
}

enum Piece {
    /// An object, or else what stood in the place of one.
    Whole(Vec<u8>),
    /// The input has ended.
    Nothing,
}

/// Finds where objects end without parsing them.
#[derive(Default)]
struct Splitter {
    record: Vec<u8>,
    depth: usize,
    has_a_key: bool,
    is_in_a_string: bool,
    is_escaped: bool,
    /// The first and the latest byte that was outside every object and no blank.
    outside: Option<(u8, u8)>,
}

impl Splitter {
    fn next(&mut self, input: &mut impl BufRead) -> io::Result<Piece> {
        loop {
            let bytes = input.fill_buf()?;
            let end = bytes.iter().position(|byte| self.ends_at(*byte));
            let length = end.map_or(bytes.len(), |end| end + 1);
            input.consume(length);
            match (end, length) {
                (Some(_), _) => return Ok(Piece::Whole(self.take())),
                (None, 0) => return Ok(Piece::Nothing),
                _ => {}
            }
        }
    }

    fn ends_at(&mut self, byte: u8) -> bool {
        if !self.has_a_key {
            if byte.is_ascii_whitespace() {
                return false;
            }
            self.outside = Some((self.outside.map_or(byte, |(first, _)| first), byte));
            match byte {
                b'{' => (self.record, self.depth) = (vec![byte], 1),
                b'"' | b'}' if self.depth == 1 => self.has_a_key = true,
                b'[' | b']' | b',' if self.depth == 0 => {}
                _ => return true,
            }
            if !self.has_a_key {
                return false;
            }
        }
        self.record.push(byte);
        match byte {
            // No string holds one, so this one has lost its end.
            b'\n' if self.is_in_a_string => return true,
            _ if self.is_escaped => self.is_escaped = false,
            b'\\' => self.is_escaped = self.is_in_a_string,
            b'"' => self.is_in_a_string ^= true,
            _ if self.is_in_a_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth -= 1,
            _ => {}
        }
        self.depth == 0 || self.record.len() >= MAX_RECORD_BYTES
    }

    fn take(&mut self) -> Vec<u8> {
        std::mem::replace(self, Self { outside: self.outside, ..Self::default() }).record
    }

    /// An array that was never closed has lost something.
    fn finish(&mut self) -> Option<Vec<u8>> {
        let is_cut_off = self.outside.take().is_some_and(|(first, last)| first == b'[' && last != b']');
        (is_cut_off || self.depth > 0).then(|| self.take())
    }
}
