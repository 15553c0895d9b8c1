//! Splits a document into parts along its headings, and then its paragraphs.

use std::ops::Range;

use ai_memory_core::model::{one_line, split_at_gaps};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

/// A part is long enough to make sense alone, and short enough to be one answer.
const MAX_PART_BYTES: usize = 1500;
const MAX_HEADING_BYTES: usize = 100;

pub struct Part {
    /// The part's bytes. The parts cover the document without gaps.
    pub range: Range<usize>,
    /// The headings above the part, outermost first.
    pub headings: Vec<String>,
    /// The number of the part's first line, from 1.
    pub line: usize,
}

struct Heading {
    level: HeadingLevel,
    range: Range<usize>,
    text: String,
}

/// Finds the headings of Markdown, and the underlined ones of plain text.
fn headings(text: &str) -> Vec<Heading> {
    let mut found = Vec::new();
    let mut open: Option<Heading> = None;
    for (event, range) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match (event, &mut open) {
            (Event::Start(Tag::Heading { level, .. }), _) => {
                open = Some(Heading { level, range, text: String::new() })
            }
            (Event::Text(words) | Event::Code(words), Some(heading)) => heading.text += &words,
            (Event::SoftBreak, Some(heading)) => heading.text.push(' '),
            (Event::End(TagEnd::Heading(_)), _) => found.extend(open.take()),
            _ => {}
        }
    }
    found
}

/// Removes blank stretches of about a part's length. They would go with a neighbour, and could make it too long.
pub fn without_long_blanks(text: &str) -> String {
    let pieces = split_at_gaps(text, MAX_PART_BYTES).map(|piece| &text[piece]);
    pieces.filter(|piece| piece.len() < MAX_PART_BYTES / 2 || !piece.trim().is_empty()).collect()
}

pub fn split(text: &str) -> Vec<Part> {
    let mut splitter = Splitter { text, parts: Vec::new(), start: 0, line: 1 };
    let mut path: Vec<Heading> = Vec::new();
    for heading in headings(text) {
        // A heading with no text of its own goes with the section that follows it.
        let body_start = path.last().map_or(0, |last| last.range.end.min(heading.range.start));
        if !text[body_start..heading.range.start].trim().is_empty() {
            splitter.end_section(heading.range.start, &path);
        }
        path.retain(|outer| outer.level < heading.level);
        path.push(heading);
    }
    splitter.end_section(text.len(), &path);
    splitter.parts
}

struct Splitter<'a> {
    text: &'a str,
    parts: Vec<Part>,
    /// Where the next part starts, and on which line.
    start: usize,
    line: usize,
}

impl Splitter<'_> {
    fn end_section(&mut self, end: usize, path: &[Heading]) {
        let headings = Vec::from_iter(
            path.iter().map(|it| one_line(&it.text, MAX_HEADING_BYTES)).filter(|it| !it.is_empty()),
        );
        let offset = self.start;
        for piece in split_at_gaps(&self.text[offset..end], MAX_PART_BYTES) {
            let range = offset + piece.start..offset + piece.end;
            let words = &self.text[range.clone()];
            // A memory cannot be blank, so blank space goes with its neighbour.
            match self.parts.last_mut() {
                Some(last) if words.trim().is_empty() || self.text[last.range.clone()].trim().is_empty() => {
                    last.range.end = range.end
                }
                _ => self.parts.push(Part { range, headings: headings.clone(), line: self.line }),
            }
            self.line += words.matches('\n').count();
        }
        self.start = end;
    }
}
