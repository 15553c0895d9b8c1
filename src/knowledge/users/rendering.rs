//! Lays out the memories of a user's context as text, within a budget of tokens.

use std::collections::HashSet;

use ai_memory_core::model::{Memory, Time, Zone, count_tokens, fence};
use ai_memory_core::string_enum;

string_enum! {
    /// A part of a context: who the user is, the current `facts` that bear on the query, what the application
    /// has `shared` or documented, and the `history` of what was said.
    #[schema(as = ContextSection)]
    Section { Profile, Facts, Shared, History }
}

impl Section {
    const ALL: [Self; 4] = [Self::Profile, Self::Facts, Self::Shared, Self::History];

    fn heading(self) -> &'static str {
        match self {
            Self::Profile => "About the user:",
            Self::Facts => "Relevant facts:",
            Self::Shared => "Reference:",
            Self::History => "Said earlier:",
        }
    }
}

pub struct Line {
    pub section: Section,
    pub memory: Memory,
    /// The memory's text, or the passage of it that is shown.
    pub text: String,
    /// Who said it, or what it is from.
    pub label: Option<String>,
    pub caveat: Option<&'static str>,
}

impl Line {
    fn time(&self) -> Time {
        self.memory.fields().stated_at()
    }

    /// History is grouped under its days, and every other line has its own. A line break is flattened, so that no text
    /// can pass for a line or a heading of its own.
    fn render(&self, day: &str) -> String {
        let label = self.label.as_ref().map(|label| format!("{label}: ")).unwrap_or_default();
        let day = if self.section == Section::History { String::new() } else { format!(" ({day})") };
        let caveat = self.caveat.map(|caveat| format!(" [{caveat}]")).unwrap_or_default();
        let words = format!("- {label}{}{day}{caveat}", self.text);
        Vec::from_iter(words.split_whitespace()).join(" ") + "\n"
    }
}

/// The lines that have been chosen for a context.
pub struct Block {
    pub lines: Vec<Line>,
    zone: Zone,
    budget: usize,
    used: usize,
    headings: HashSet<String>,
}

impl Block {
    pub fn new(budget: usize, zone: Zone) -> Self {
        let used = count_tokens(&fence::wrap_for_user(""));
        Self { lines: Vec::new(), zone, budget, used, headings: HashSet::new() }
    }

    pub fn tokens_left(&self) -> usize {
        self.budget.saturating_sub(self.used)
    }

    pub fn day_of(&self, line: &Line) -> String {
        self.zone.date_of(line.time())
    }

    /// Returns the headings above a line, and the line's own text.
    fn parts(&self, line: &Line) -> (Vec<String>, String) {
        let day = self.day_of(line);
        let of_day = (line.section == Section::History).then(|| format!("{day}\n"));
        let headings = [format!("{}\n", line.section.heading())].into_iter().chain(of_day).collect();
        (headings, line.render(&day))
    }

    /// Adds a line if that leaves `reserve` tokens, and returns whether it did.
    pub fn add(&mut self, line: Line, reserve: usize) -> bool {
        let (headings, text) = self.parts(&line);
        let new_headings = headings.iter().filter(|heading| !self.headings.contains(*heading));
        let cost: usize = new_headings.chain([&text]).map(|text| count_tokens(text)).sum();
        let fits = cost + reserve <= self.tokens_left();
        if fits {
            self.used += cost;
            self.headings.extend(headings);
            self.lines.push(line);
        }
        fits
    }

    /// Returns the text and its tokens. Joined lines may count a little more than they did apart, in which case the
    /// last that were added are dropped.
    pub fn finish(&mut self) -> (String, usize) {
        loop {
            let text = self.render();
            let tokens = count_tokens(&text);
            if tokens <= self.budget {
                return (text, tokens);
            }
            self.lines.pop();
        }
    }

    fn render(&self) -> String {
        let mut text = String::new();
        let mut written = HashSet::new();
        for section in Section::ALL {
            let mut lines = Vec::from_iter(self.lines.iter().filter(|line| line.section == section));
            if section == Section::History {
                lines.sort_by_key(|line| (line.time(), line.memory.updated_at));
            }
            for (headings, line) in lines.into_iter().map(|line| self.parts(line)) {
                text.extend(
                    headings.into_iter().filter(|heading| written.insert(heading.clone())).chain([line]),
                );
            }
        }
        if text.is_empty() { text } else { fence::wrap_for_user(&text) }
    }
}
