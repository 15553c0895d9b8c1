//! Finds the unused space in a page, by <https://www.sqlite.org/fileformat2.html>.

use std::ops::Range;

pub const FILE_HEADER_BYTES: usize = 100;
/// Overflow and freelist pages start with a page number, which from 2^25 on could pass for a b-tree page's type.
/// The margin is for pages that are still in the write-ahead log.
const MAX_PAGES: usize = 1 << 24;

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

/// Returns the space between a b-tree page's cell pointers and its cells, or `None` for any other page.
/// The result holds only for a file that passes [`has_distinct_pages`].
pub fn gap(page: &[u8]) -> Option<Range<usize>> {
    let header_bytes = match page.first()? {
        2 | 5 => 12,
        10 | 13 => 8,
        _ => return None,
    };
    let gap = header_bytes + 2 * number(page.get(3..5)?)..number(page.get(5..7)?);
    page.get(gap.clone()).map(|_| gap)
}

/// Whether a file has pages of this size, of which only those of b-trees can start with a b-tree page's type.
pub fn has_distinct_pages(header: &[u8; FILE_HEADER_BYTES], page_bytes: usize) -> bool {
    // With auto-vacuum, there are pointer maps, which start with the same bytes.
    let has_pointer_maps = number(&header[52..56]) != 0;
    number(&header[16..18]) == page_bytes && number(&header[28..32]) < MAX_PAGES && !has_pointer_maps
}

#[cfg(test)]
mod tests {
    use super::*;

    fn padded<const N: usize>(start: &[u8]) -> [u8; N] {
        std::array::from_fn(|index| start.get(index).copied().unwrap_or(0))
    }

    #[test]
    fn only_a_well_formed_tree_page_has_a_gap() {
        assert_eq!(gap(&padded::<4096>(&[13, 0, 0, 0, 3, 15, 0])), Some(14..3840));
        assert_eq!(gap(&padded::<4096>(&[2, 0, 0, 0, 3, 15, 0])), Some(18..3840));
        for start in [
            &b"SQLite format 3"[..],
            &[0, 0, 1, 7, 3, 15, 0],
            &[13, 0, 0, 9, 0, 1, 0],
            &[13, 0, 0, 0, 3, 17, 0],
        ] {
            assert_eq!(gap(&padded::<4096>(start)), None, "{start:?}");
        }
    }

    #[test]
    fn a_file_whose_pages_could_be_mistaken_is_left_alone() {
        let mut usual = [0; FILE_HEADER_BYTES];
        (usual[16], usual[31]) = (16, 9);
        assert!(has_distinct_pages(&usual, 4096) && !has_distinct_pages(&usual, 8192));
        for place in [28, 55] {
            let mut header = usual;
            header[place] = 1;
            assert!(!has_distinct_pages(&header, 4096), "{place}");
        }
    }
}
