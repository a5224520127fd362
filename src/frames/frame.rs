//! A data frame, and its encoding as an Arrow file.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, TimestampNanosecondArray};
use arrow::compute::cast;
use arrow::datatypes::{self, DataType, Schema, TimestampNanosecondType};
use arrow::error::ArrowError;
use arrow::ipc::writer::FileWriter;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use serde_json::json;

use super::Encoded;
use super::meta::{FrameType, Meta};
use crate::clickhouse::{Kind, Table};
use crate::error::{Error, Result};

pub(super) type Labels = BTreeMap<String, String>;

#[derive(Clone)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) nullable: bool,
    pub(super) labels: Labels,
    pub(super) array: ArrayRef,
}

pub(super) struct Frame {
    pub(super) frame_type: Option<FrameType>,
    pub(super) fields: Vec<Field>,
}

pub(super) fn arrow_fault(error: ArrowError) -> Error {
    Error::internal(format!("A frame could not be built: {error}."))
}

impl Field {
    /// Dates become times, so no field is of [`Kind::Date`].
    pub(super) fn all_of(table: Table, zone: &TimeZone) -> Vec<Self> {
        let fields = table.columns.iter().zip(table.arrays).map(|(column, array)| {
            let (kind, array) = match column.kind() {
                Kind::Date => (Kind::Time, midnights(&array, zone)),
                kind => (kind, array),
            };
            Self { name: column.name.clone(), kind, nullable: column.nullable, labels: Labels::new(), array }
        });
        fields.collect()
    }

    pub(super) fn json_as_text(self) -> Self {
        match Some(&self.array).filter(|_| self.kind == Kind::Json).map(|array| cast(array, &DataType::Utf8)) {
            Some(Ok(array)) => Self { kind: Kind::Text, nullable: true, array, ..self },
            _ => self,
        }
    }
}

fn midnights(days: &ArrayRef, zone: &TimeZone) -> ArrayRef {
    let midnight = |nanos: i64| {
        let day = Offset::UTC.to_datetime(Timestamp::from_nanosecond(nanos.into()).ok()?);
        i64::try_from(zone.to_timestamp(day).ok()?.as_nanosecond()).ok()
    };
    let days = days.as_primitive::<TimestampNanosecondType>();
    let mut known = HashMap::new();
    let values = days.values().iter().map(|&day| *known.entry(day).or_insert_with(|| midnight(day).unwrap_or(day)));
    Arc::new(TimestampNanosecondArray::new(values.collect(), days.nulls().cloned()))
}

impl Frame {
    pub(super) fn untyped(fields: Vec<Field>) -> Self {
        Self { frame_type: None, fields }
    }

    pub(super) fn encode(self, ref_id: &str, meta: Meta) -> Result<Encoded> {
        // Grafana names a series after its frame where frames differ by name, and a multi frame has none.
        let is_one_of_many = matches!(self.frame_type, Some(FrameType::TimeSeriesMulti | FrameType::NumericMulti));
        let metadata = HashMap::from([
            ("name".to_owned(), if is_one_of_many { String::new() } else { ref_id.to_owned() }),
            ("refId".to_owned(), ref_id.to_owned()),
            ("meta".to_owned(), json!(meta.typed(self.frame_type)).to_string()),
        ]);
        let (fields, arrays): (Vec<_>, Vec<_>) = self.fields.into_iter().map(into_arrow).unzip();
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        let mut writer = FileWriter::try_new(Encoded::sharing(&arrays), &schema).map_err(arrow_fault)?;
        // One batch: Grafana is several times slower to decode many.
        if !arrays.is_empty() {
            writer.write(&RecordBatch::try_new(schema, arrays).map_err(arrow_fault)?).map_err(arrow_fault)?;
        }
        writer.into_inner().map_err(arrow_fault)
    }
}

fn into_arrow(field: Field) -> (datatypes::Field, ArrayRef) {
    let nullable = field.nullable || field.array.null_count() > 0;
    let labels = (!field.labels.is_empty()).then(|| ("labels".to_owned(), json!(field.labels).to_string()));
    let described = datatypes::Field::new(field.name, field.array.data_type().clone(), nullable);
    (described.with_metadata(labels.into_iter().collect::<HashMap<_, _>>()), field.array)
}
