//! From the Arrow arrays that ClickHouse sends to the few types that Grafana reads.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Float64Array, StringArray, TimestampNanosecondArray, UInt32Array,
};
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, Int16Type, Int64Type, TimeUnit, UInt32Type, i256};
use arrow::error::ArrowError;

use super::column::Shape;
use super::json;
use crate::error::{Error, ErrorKind};

const TYPE_MISMATCH: u32 = 53;
const NANOS_A_SECOND: i64 = 1_000_000_000;

/// The result's columns are not those of the description that it was read with.
pub fn is_type_mismatch(error: &Error) -> bool {
    error.kind == ErrorKind::Server(TYPE_MISMATCH)
}

pub(super) fn type_mismatch(detail: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Server(TYPE_MISMATCH), format!("The result does not fit its description: {detail}."))
}

pub(super) type Converted = Result<ArrayRef, ArrowError>;

pub(super) fn misfit(array: &dyn Array) -> ArrowError {
    ArrowError::CastError(format!("it came as {}", array.data_type()))
}

pub(super) fn convert(array: &ArrayRef, shape: &Shape) -> Converted {
    use DataType as Arrow;
    match (shape, array.data_type()) {
        (_, Arrow::Dictionary(_, values)) => convert(&cast(array, values)?, shape),
        (Shape::Number(wanted), sent) if wanted == sent => Ok(array.clone()),
        (Shape::Number(Arrow::UInt8), Arrow::Boolean) => cast(array, &Arrow::UInt8),
        (Shape::Bool, Arrow::Boolean | Arrow::UInt8) => cast(array, &Arrow::Boolean),
        (Shape::Decimal, sent) if sent.is_numeric() && !sent.is_integer() => cast(array, &Arrow::Float64),
        (Shape::WideInteger { signed }, Arrow::FixedSizeBinary(16 | 32)) => Ok(wide_integers(array, *signed)),
        (Shape::Enum(names), Arrow::Int8 | Arrow::Int16) => enum_names(array, names),
        (Shape::Ipv4, Arrow::UInt32) => {
            let addresses = array.as_primitive::<UInt32Type>().iter();
            Ok(Arc::new(addresses.map(|bits| Some(Ipv4Addr::from(bits?).to_string())).collect::<StringArray>()))
        }
        (Shape::Ipv6, Arrow::FixedSizeBinary(16)) => {
            let text = |bytes: &[u8]| Some(Ipv6Addr::from(*bytes.first_chunk::<16>()?).to_canonical().to_string());
            Ok(Arc::new(array.as_fixed_size_binary().iter().map(|bytes| text(bytes?)).collect::<StringArray>()))
        }
        (Shape::Date, Arrow::UInt16 | Arrow::Date32) => instants(array, 86_400 * NANOS_A_SECOND),
        (Shape::DateTime, Arrow::UInt32 | Arrow::Timestamp(TimeUnit::Second, _)) => instants(array, NANOS_A_SECOND),
        (Shape::DateTime, Arrow::Timestamp(TimeUnit::Millisecond, _)) => instants(array, 1_000_000),
        (Shape::DateTime, Arrow::Timestamp(TimeUnit::Microsecond, _)) => instants(array, 1_000),
        (Shape::DateTime, Arrow::Timestamp(TimeUnit::Nanosecond, _)) => instants(array, 1),
        (
            Shape::Text | Shape::Enum(_) | Shape::Printed(_),
            Arrow::Binary | Arrow::LargeBinary | Arrow::FixedSizeBinary(_),
        ) => Ok(Arc::new(text(array)?)),
        (Shape::PrintedNumber, Arrow::Float64) => Ok(array.clone()),
        (Shape::PrintedJson, Arrow::Binary) => Ok(Arc::new(BinaryArray::from(text(array)?))),
        (Shape::Array(_) | Shape::Map(..) | Shape::Tuple(_), _) => json::encode(array, shape),
        _ => Err(misfit(array)),
    }
}

/// Bytes that are not UTF-8 become U+FFFD.
fn text(array: &ArrayRef) -> Result<StringArray, ArrowError> {
    let bytes = cast(array, &DataType::Binary)?;
    let bytes = bytes.as_binary::<i32>();
    Ok(StringArray::try_from_binary(bytes.clone())
        .unwrap_or_else(|_| bytes.iter().map(|value| value.map(String::from_utf8_lossy)).collect()))
}

/// Grafana's times end in 2262 and ClickHouse's in 2299; later ones become the last that Grafana has.
fn instants(array: &ArrayRef, nanos_a_tick: i64) -> Converted {
    let ticks = cast(array, &DataType::Int64)?;
    let nanos: TimestampNanosecondArray =
        ticks.as_primitive::<Int64Type>().unary(|ticks| ticks.saturating_mul(nanos_a_tick));
    Ok(Arc::new(nanos))
}

/// `names` is sorted by value.
fn enum_names(array: &ArrayRef, names: &[(i16, String)]) -> Converted {
    let positions: UInt32Array = cast(array, &DataType::Int16)?.as_primitive::<Int16Type>().try_unary(|value| {
        let position = names.binary_search_by_key(&value, |(value, _)| *value);
        position.map(|position| position as u32).map_err(|_| ArrowError::CastError(format!("it has no value {value}")))
    })?;
    take(&StringArray::from_iter_values(names.iter().map(|(_, name)| name)), &positions, None)
}

fn wide_integers(array: &ArrayRef, signed: bool) -> ArrayRef {
    let to_float = |bytes: &[u8]| {
        let negative = signed && bytes.last().is_some_and(|byte| byte & 0x80 != 0);
        let mut extended = [if negative { 0xff } else { 0 }; 32];
        extended[..bytes.len()].copy_from_slice(bytes);
        let value = i256::from_le_bytes(extended);
        let (low, high) = if negative { value.wrapping_neg() } else { value }.to_parts();
        let magnitude = high as u128 as f64 * 2f64.powi(128) + low as f64;
        if negative { -magnitude } else { magnitude }
    };
    Arc::new(array.as_fixed_size_binary().iter().map(|bytes| bytes.map(to_float)).collect::<Float64Array>())
}
