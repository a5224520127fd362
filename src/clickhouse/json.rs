//! Arrays, maps and tuples as JSON. Their leaves are converted by column first; only the punctuation is per value.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder, ListArray, StructArray};
use arrow::datatypes::{
    DataType, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimestampNanosecondType, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow::error::ArrowError;
use serde::ser::{Serialize, Serializer};

use super::column::Shape;
use super::convert::{Converted, convert, misfit};
use super::table::MAX_RESULT_BYTES;

pub(super) fn encode(array: &ArrayRef, shape: &Shape) -> Converted {
    let node = Node::new(array, shape)?;
    let mut column = BinaryBuilder::with_capacity(array.len(), 0);
    for row in 0..array.len() {
        serde_json::to_writer(&mut column, &Cell(&node, row))
            .map_err(|error| ArrowError::JsonError(error.to_string()))?;
        if column.values_slice().len() > MAX_RESULT_BYTES {
            return Err(ArrowError::OffsetOverflowError(column.values_slice().len()));
        }
        column.append_value([]);
    }
    Ok(Arc::new(column.finish()))
}

enum Node {
    Leaf(ArrayRef),
    Array(ListArray, Box<Node>),
    Map(ListArray, Box<(Node, Node)>),
    /// With the names of its elements, if it has them.
    Tuple(StructArray, Vec<String>, Vec<Node>),
}

impl Node {
    fn new(array: &ArrayRef, shape: &Shape) -> Result<Self, ArrowError> {
        let list = || array.as_list_opt::<i32>().ok_or_else(|| misfit(array));
        let columns = |array: &ArrayRef, count: usize| {
            array.as_struct_opt().filter(|tuple| tuple.num_columns() == count).cloned().ok_or_else(|| misfit(array))
        };
        Ok(match shape {
            Shape::Array(item) => Self::Array(list()?.clone(), Box::new(Self::new(list()?.values(), item)?)),
            Shape::Map(key, value) => {
                let pairs = columns(list()?.values(), 2)?;
                let pair = (Self::new(pairs.column(0), key)?, Self::new(pairs.column(1), value)?);
                Self::Map(list()?.clone(), Box::new(pair))
            }
            Shape::Tuple(elements) => {
                let tuple = columns(array, elements.len())?;
                let nodes = tuple.columns().iter().zip(elements).map(|(array, (_, shape))| Self::new(array, shape));
                let nodes = nodes.collect::<Result<_, _>>()?;
                Self::Tuple(tuple, elements.iter().filter_map(|(name, _)| name.clone()).collect(), nodes)
            }
            leaf => Self::Leaf(convert(array, leaf)?),
        })
    }
}

struct Cell<'a>(&'a Node, usize);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let &Self(node, row) = self;
        let items = |list: &ListArray| list.value_offsets()[row] as usize..list.value_offsets()[row + 1] as usize;
        match node {
            Node::Array(list, item) => out.collect_seq(items(list).map(|row| Cell(item, row))),
            Node::Map(list, pair) => out.collect_map(items(list).map(|row| (Key(&pair.0, row), Cell(&pair.1, row)))),
            Node::Tuple(tuple, ..) if tuple.is_null(row) => out.serialize_none(),
            Node::Tuple(_, names, nodes) if names.is_empty() => {
                out.collect_seq(nodes.iter().map(|node| Cell(node, row)))
            }
            Node::Tuple(_, names, nodes) => out.collect_map(names.iter().zip(nodes.iter().map(|node| Cell(node, row)))),
            Node::Leaf(array) if array.is_null(row) => out.serialize_none(),
            Node::Leaf(array) => match array.data_type() {
                DataType::Utf8 => array.as_string::<i32>().value(row).serialize(out),
                DataType::Boolean => array.as_boolean().value(row).serialize(out),
                DataType::Int8 => array.as_primitive::<Int8Type>().value(row).serialize(out),
                DataType::Int16 => array.as_primitive::<Int16Type>().value(row).serialize(out),
                DataType::Int32 => array.as_primitive::<Int32Type>().value(row).serialize(out),
                DataType::Int64 => array.as_primitive::<Int64Type>().value(row).serialize(out),
                DataType::UInt8 => array.as_primitive::<UInt8Type>().value(row).serialize(out),
                DataType::UInt16 => array.as_primitive::<UInt16Type>().value(row).serialize(out),
                DataType::UInt32 => array.as_primitive::<UInt32Type>().value(row).serialize(out),
                DataType::UInt64 => array.as_primitive::<UInt64Type>().value(row).serialize(out),
                DataType::Float32 => array.as_primitive::<Float32Type>().value(row).serialize(out),
                DataType::Float64 => array.as_primitive::<Float64Type>().value(row).serialize(out),
                _ => {
                    let nanos = array.as_primitive::<TimestampNanosecondType>().value(row);
                    out.collect_str(&jiff::Timestamp::from_nanosecond(nanos.into()).map_err(serde::ser::Error::custom)?)
                }
            },
        }
    }
}

/// A key must be a string in JSON, and may be anything in ClickHouse.
struct Key<'a>(&'a Node, usize);

impl Serialize for Key<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let cell = Cell(self.0, self.1);
        match self.0 {
            Node::Leaf(array) if matches!(array.data_type(), DataType::Utf8 | DataType::Timestamp(..)) => {
                cell.serialize(out)
            }
            _ => serde_json::to_string(&cell).map_err(serde::ser::Error::custom)?.serialize(out),
        }
    }
}
