//! A query's result, as columns that Grafana can read.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::error::ArrowError;
use itertools::Itertools;

use super::convert::{convert, type_mismatch};
use super::ipc::{self, Batches};
use super::reply::Reply;
use super::{Client, Column, Columns, Statement, text};
use crate::error::{Error, Result};

pub const MAX_RESULT_BYTES: usize = 256 << 20;
const MAX_BYTES_BEING_READ: usize = 512 << 20;
const SMALL_RESULT_BYTES: usize = 8 << 20;
const ROW: &str = "rollhouse_row";

pub(super) fn too_large() -> Error {
    let megabytes = MAX_RESULT_BYTES >> 20;
    Error::limit(format!("The result is larger than {megabytes} MiB. Select fewer rows or narrower columns."))
}

/// One result's part of all the bytes that this process is reading.
#[derive(Default)]
struct Budget(usize);

static BYTES_BEING_READ: AtomicUsize = AtomicUsize::new(0);

impl Budget {
    /// A small result always fits, so a flood of large ones does not stop the other panels.
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 += bytes;
        let total = BYTES_BEING_READ.fetch_add(bytes, Relaxed) + bytes;
        if self.0 > MAX_RESULT_BYTES {
            Err(too_large())
        } else if total > MAX_BYTES_BEING_READ && self.0 > SMALL_RESULT_BYTES {
            Err(Error::limit("Too many large results are being read at once. Select fewer rows, or try again."))
        } else {
            Ok(())
        }
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        BYTES_BEING_READ.fetch_sub(self.0, Relaxed);
    }
}

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Arc<Columns>,
    /// One for each column, of the type that its [`Kind`](super::Kind) names.
    pub arrays: Vec<ArrayRef>,
    /// The query had more rows than the limit.
    pub truncated: bool,
    /// What the server had read when it began to answer; exact unless the result is large.
    pub rows_read: Option<u64>,
}

impl Table {
    pub fn rows(&self) -> usize {
        self.arrays.first().map_or(0, Array::len)
    }

    pub fn bytes(&self) -> usize {
        self.arrays.iter().map(size).sum()
    }
}

fn size(array: &ArrayRef) -> usize {
    array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_array_memory_size())
}

impl Client {
    /// Runs `statement` and reads its columns, by position, as `columns`.
    /// See [`is_type_mismatch`](super::is_type_mismatch).
    pub async fn table(&self, statement: Statement, columns: &Arc<Columns>, row_limit: usize) -> Result<Table> {
        read(self.open_table(&statement, columns).await?, columns.clone(), row_limit).await
    }

    pub(super) async fn open_table(&self, statement: &Statement, columns: &Columns) -> Result<Reply> {
        let sql = text::bare(&statement.sql);
        let sql = match projection(columns) {
            // A tuple lets the columns be named by position, whatever the query calls them.
            Some(list) if text::is_select(&sql) => {
                text::nest(&format!("SELECT {list} FROM (SELECT tuple(*) AS {ROW} FROM ("), &sql, "))")
            }
            _ => sql,
        };
        let statement = statement.with_sql(sql).setting("output_format_json_quote_64bit_integers", 0);
        self.open(&statement, Some(ipc::FORMAT)).await
    }
}

/// The outer SELECT list that has the server print the columns that it cannot send as Arrow, if there are any.
pub(super) fn projection(columns: &Columns) -> Option<String> {
    let element = |(position, column): (usize, &Column)| {
        format!("{} AS c{position}", column.shape.print(&format!("tupleElement({ROW}, {})", position + 1)))
    };
    columns.iter().any(|column| column.shape.is_printed()).then(|| columns.iter().enumerate().map(element).join(", "))
}

pub(super) async fn read(reply: Reply, columns: Arc<Columns>, row_limit: usize) -> Result<Table> {
    let summary = reply.header("x-clickhouse-summary").and_then(|json| json.parse::<serde_json::Value>().ok());
    let rows_read = summary.and_then(|summary| summary["read_rows"].as_str()?.parse().ok());
    let mut batches = Batches::new(reply);
    let mut pieces = vec![Vec::new(); columns.len()];
    let (mut rows, mut budget, mut truncated) = (0, Budget::default(), false);
    while !truncated {
        let batch = match batches.next().await {
            Ok(Some(batch)) => batch,
            Ok(None) if rows > 0 => break,
            Ok(None) => {
                let arrays = convert_batch(&RecordBatch::new_empty(batches.schema()), &columns).try_collect()?;
                return Ok(Table { columns, arrays, truncated, rows_read });
            }
            Err(fault) => return Err(batches.explain(fault).await),
        };
        truncated = batch.num_rows() > row_limit - rows;
        let batch = batch.slice(0, batch.num_rows().min(row_limit - rows));
        rows += batch.num_rows();
        for (position, array) in convert_batch(&batch, &columns).enumerate() {
            let array = array?;
            budget.spend(size(&array))?;
            pieces[position].push(array);
        }
    }
    drop(batches);
    // Column by column, so that only one is ever held twice.
    let join = |pieces: Vec<ArrayRef>| concat(&pieces.iter().map(AsRef::as_ref).collect_vec());
    let arrays = pieces.into_iter().map(join).try_collect().map_err(|error| Error::internal(error.to_string()))?;
    Ok(Table { columns, arrays, truncated, rows_read })
}

fn convert_batch<'a>(batch: &'a RecordBatch, columns: &'a Columns) -> impl Iterator<Item = Result<ArrayRef>> + 'a {
    batch.columns().iter().zip_longest(columns).map(|pair| {
        let (array, column) = pair
            .both()
            .ok_or_else(|| type_mismatch(format!("it has {} columns, not {}", batch.num_columns(), columns.len())))?;
        convert(array, &column.shape).map_err(|error| match error {
            ArrowError::OffsetOverflowError(_) => too_large(),
            error => type_mismatch(format!("`{}` is {} ({error})", column.name, column.type_name)),
        })
    })
}
