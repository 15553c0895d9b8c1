//! Reads a whole table a page at a time, whatever its columns.

use ai_memory_core::error::Result;
use serde_json::Value;

use super::{Conn, Row, Table};

const ROWS_PER_PAGE: usize = 512;

pub struct Scan<'a> {
    table: &'a Table,
    /// The key of the last row that was read. Values after the key's columns are ignored.
    pub after: Vec<Value>,
}

impl Table {
    pub fn scan(&self) -> Scan<'_> {
        Scan { table: self, after: Vec::new() }
    }
}

impl Scan<'_> {
    /// Returns the next page of rows, each with its values in the order of [`Table::column_names`], or `None`
    /// at the end.
    pub async fn next(&mut self, conn: &mut Conn) -> Result<Option<Vec<Vec<Value>>>> {
        self.next_rows(conn).await?.map(|rows| rows.iter().map(Row::values).collect()).transpose()
    }

    pub async fn next_rows(&mut self, conn: &mut Conn) -> Result<Option<Vec<Row>>> {
        let rows = conn.all(self.table.page(&self.after, ROWS_PER_PAGE)).await?;
        let Some(last) = rows.last() else { return Ok(None) };
        self.after = last.values()?;
        self.after.truncate(self.table.key.len());
        Ok(Some(rows))
    }
}
