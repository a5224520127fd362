//! OpenTelemetry's attribute maps as the one `labels` field that Grafana's logs view reads.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BinaryBuilder};
use serde_json::{Map, Value};

use super::frame::{Field, Labels};
use crate::clickhouse::{Kind, MAX_RESULT_BYTES};
use crate::error::{Error, Result};

const ATTRIBUTES: [&str; 3] = ["ResourceAttributes", "ScopeAttributes", "LogAttributes"];

pub(super) fn with_labels(fields: Vec<Field>) -> Result<Vec<Field>> {
    let is_attributes = |field: &Field| field.kind == Kind::Json && ATTRIBUTES.contains(&field.name.as_str());
    if fields.iter().any(|field| field.name == "labels") || !fields.iter().any(is_attributes) {
        return Ok(fields);
    }
    let (attributes, mut fields): (Vec<_>, Vec<_>) = fields.into_iter().partition(is_attributes);
    let mut column = BinaryBuilder::new();
    for row in 0..attributes[0].array.len() {
        let mut labels = Map::new();
        for field in &attributes {
            if let Ok(object @ Value::Object(_)) = serde_json::from_slice(field.array.as_binary::<i32>().value(row)) {
                flatten(field.name.clone(), object, &mut labels);
            }
        }
        column.append_value(Value::Object(labels).to_string());
        if column.values_slice().len() > MAX_RESULT_BYTES {
            return Err(Error::limit("The attributes of these log lines are too large. Select fewer lines."));
        }
    }
    let array = Arc::new(column.finish());
    fields.push(Field { name: "labels".to_owned(), kind: Kind::Json, nullable: false, labels: Labels::new(), array });
    Ok(fields)
}

fn flatten(path: String, value: Value, labels: &mut Map<String, Value>) {
    match value {
        Value::Object(members) => {
            members.into_iter().for_each(|(key, value)| flatten(format!("{path}.{key}"), value, labels))
        }
        value => drop(labels.insert(path, value)),
    }
}
