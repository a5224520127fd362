//! An encoded frame that shares its large parts with the columns that it was made from.

use std::io::{self, Write};

use arrow::array::{Array, ArrayRef};
use arrow::buffer::Buffer;
use bytes::Bytes;

/// Less than this is cheaper to copy than to send as a piece of its own.
const LARGE_BYTES: usize = 64 << 10;

/// An Arrow file, in pieces.
#[derive(Default)]
pub struct Encoded {
    columns: Vec<Buffer>,
    pieces: Vec<Bytes>,
    last_piece: Vec<u8>,
}

impl Encoded {
    pub(super) fn sharing(arrays: &[ArrayRef]) -> Self {
        let buffers = arrays.iter().flat_map(|array| array.to_data().buffers().to_vec());
        Self { columns: buffers.filter(|buffer| buffer.len() >= LARGE_BYTES).collect(), ..Self::default() }
    }

    pub fn into_pieces(mut self) -> Vec<Bytes> {
        self.pieces.push(self.last_piece.into());
        self.pieces
    }

    /// The part of a column that `bytes` borrows, if it borrows one.
    fn owner_of(&self, bytes: &[u8]) -> Option<Buffer> {
        self.columns.iter().find_map(|column| {
            let offset = bytes.as_ptr().addr().checked_sub(column.as_ptr().addr())?;
            (offset + bytes.len() <= column.len()).then(|| column.slice_with_length(offset, bytes.len()))
        })
    }
}

impl Write for Encoded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match Some(bytes).filter(|bytes| bytes.len() >= LARGE_BYTES).and_then(|bytes| self.owner_of(bytes)) {
            Some(shared) => {
                self.pieces.extend([std::mem::take(&mut self.last_piece).into(), Bytes::from_owner(shared)])
            }
            None => self.last_piece.extend_from_slice(bytes),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
