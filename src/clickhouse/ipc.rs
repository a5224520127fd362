//! Reading an `ArrowStream` reply batch by batch.
//!
//! Arrow's own stream reader will not do: ClickHouse labels any bytes as UTF-8, and one invalid value would fail the
//! whole result. Here strings are read as bytes and checked later.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{read_dictionary, read_record_batch};
use arrow::ipc::root_as_message;
use bytes::Bytes;

use super::failure::{cut_short, unreadable};
use super::reply::Reply;
use super::table::{MAX_RESULT_BYTES, too_large};
use crate::error::{Error, Result};

pub(super) const FORMAT: &str = "ArrowStream";
const CONTINUATION: [u8; 4] = [0xff; 4];

pub(super) struct Batches {
    reply: Reply,
    unread: Bytes,
    schema: SchemaRef,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl Batches {
    pub(super) fn new(reply: Reply) -> Self {
        Self { reply, unread: Bytes::new(), schema: Arc::new(Schema::empty()), dictionaries: HashMap::new() }
    }

    /// Known once `next` has returned.
    pub(super) fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// `None` comes only after the stream's end mark and the end of the reply.
    pub(super) async fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            let prefix = self.take(8).await?;
            let length = match prefix.as_chunks::<4>().0 {
                [CONTINUATION, length] => u32::from_le_bytes(*length) as usize,
                _ => return Err(unreadable("it is not in the Arrow format")),
            };
            if length == 0 {
                while self.unread.is_empty() {
                    let Some(chunk) = self.reply.chunk().await? else { return Ok(None) };
                    self.unread = chunk;
                }
                return Err(unreadable("something follows the end of the result"));
            }
            let header = self.take(length).await?;
            let message = root_as_message(&header).map_err(unreadable)?;
            let body = self.take(usize::try_from(message.bodyLength()).map_err(unreadable)?).await?;
            let version = message.version();
            if let Some(schema) = message.header_as_schema() {
                let schema = try_fb_to_schema(schema).map_err(unreadable)?;
                self.schema = Arc::new(Schema::new(schema.fields().iter().map(as_bytes).collect::<Vec<_>>()));
            } else if let Some(values) = message.header_as_dictionary_batch() {
                read_dictionary(&body, values, &self.schema, &mut self.dictionaries, &version).map_err(unreadable)?;
            } else if let Some(batch) = message.header_as_record_batch() {
                // A small compressed batch can unpack to any size. Each buffer begins with its unpacked length.
                let unpacked = batch.compression().and(batch.buffers()).into_iter().flatten().filter_map(|buffer| {
                    let start = body.get(usize::try_from(buffer.offset()).ok().filter(|_| buffer.length() > 0)?..)?;
                    usize::try_from(i64::from_le_bytes(*start.first_chunk()?)).ok()
                });
                if unpacked.fold(0, usize::saturating_add) > MAX_RESULT_BYTES {
                    return Err(too_large());
                }
                let batch = read_record_batch(&body, batch, self.schema(), &self.dictionaries, None, &version);
                return batch.map(Some).map_err(unreadable);
            }
        }
    }

    /// The server's exception, if that is what spoiled the stream.
    pub(super) async fn explain(self, fault: Error) -> Error {
        self.reply.explain(fault).await
    }

    async fn take(&mut self, length: usize) -> Result<Buffer> {
        if length > MAX_RESULT_BYTES {
            return Err(too_large());
        }
        let mut taken = MutableBuffer::with_capacity(length);
        while taken.len() < length {
            if self.unread.is_empty() {
                self.unread = self.reply.chunk().await?.ok_or_else(cut_short)?;
            }
            taken.extend_from_slice(&self.unread.split_to(self.unread.len().min(length - taken.len())));
        }
        Ok(taken.into())
    }
}

/// Also makes every value nullable: ClickHouse's schema is not always right about that.
fn as_bytes(field: &FieldRef) -> FieldRef {
    fn retype(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Utf8 => DataType::Binary,
            DataType::LargeUtf8 => DataType::LargeBinary,
            // A map is laid out as a list of pairs.
            DataType::List(item) | DataType::Map(item, _) => DataType::List(as_bytes(item)),
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(as_bytes).collect()),
            DataType::Dictionary(key, value) => DataType::Dictionary(key.clone(), Box::new(retype(value))),
            other => other.clone(),
        }
    }
    Arc::new(Field::clone(field).with_data_type(retype(field.data_type())).with_nullable(true))
}
