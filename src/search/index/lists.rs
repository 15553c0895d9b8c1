//! Compact containers that store many short lists or strings in one allocation.

use std::cmp::Ordering;
use std::io::{self, Read};

use borsh::{BorshDeserialize, BorshSerialize};

/// Deserializes a `Vec` as borsh does, but trusts the length prefix and allocates once. Growing a long vector
/// costs more than reading it.
pub fn read_long<T: BorshDeserialize>(reader: &mut impl Read) -> io::Result<Vec<T>> {
    // Borsh already has a fast path for bytes.
    if size_of::<T>() == 1 {
        return Vec::deserialize_reader(reader);
    }
    let length = u32::deserialize_reader(reader)? as usize;
    let mut items = Vec::with_capacity(length);
    for _ in 0..length {
        items.push(T::deserialize_reader(reader)?);
    }
    Ok(items)
}

#[derive(BorshSerialize, BorshDeserialize)]
pub struct Lists<T> {
    #[borsh(deserialize_with = "read_long", bound(deserialize = "T: BorshDeserialize"))]
    items: Vec<T>,
    #[borsh(deserialize_with = "read_long")]
    ends: Vec<usize>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { items: Vec::new(), ends: Vec::new() }
    }
}

impl<T: Clone> Lists<T> {
    /// Appends `list` as the list at `index`. Any skipped indices get empty lists.
    pub fn put(&mut self, index: usize, list: &[T]) {
        if !list.is_empty() {
            self.ends.resize(index, self.items.len());
            self.items.extend_from_slice(list);
            self.ends.push(self.items.len());
        }
    }

    /// Returns the list at `index`, or an empty slice if none was put there.
    pub fn get(&self, index: usize) -> &[T] {
        let Some(end) = self.ends.get(index) else { return &[] };
        &self.items[index.checked_sub(1).map_or(0, |before| self.ends[before])..*end]
    }

    /// Returns the items of all the lists, concatenated.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Returns the index of the list that contains position `item` of [`Self::items`].
    pub fn index_of(&self, item: usize) -> usize {
        self.ends.partition_point(|end| *end <= item)
    }

    pub fn reserve(&mut self, items: usize) {
        self.items.reserve_exact(items);
    }

    pub fn shrink(&mut self) {
        self.items.shrink_to_fit();
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.items) + size_of_val(&*self.ends)
    }
}

#[derive(Default, BorshSerialize, BorshDeserialize)]
pub struct Strings {
    text: String,
    #[borsh(deserialize_with = "read_long")]
    ends: Vec<u32>,
}

impl Strings {
    pub fn push(&mut self, string: &str) {
        self.text.push_str(string);
        self.ends.push(self.text.len() as u32);
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> &str {
        &self.text
            [index.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[index] as usize]
    }

    /// Finds the index of a string by binary search. The strings must be sorted.
    pub fn position(&self, wanted: &str) -> Option<usize> {
        self.search(wanted).ok()
    }

    /// Iterates over the strings that begin with `start`. The strings must be sorted.
    pub fn with_prefix<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        let (Ok(first) | Err(first)) = self.search(start);
        (first..self.count()).map(|index| self.get(index)).take_while(move |string| string.starts_with(start))
    }

    fn search(&self, wanted: &str) -> Result<usize, usize> {
        let mut low = 0;
        let mut high = self.ends.len();
        while low < high {
            let middle = low.midpoint(high);
            match self.get(middle).cmp(wanted) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return Ok(middle),
            }
        }
        Err(low)
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.ends)
    }
}
