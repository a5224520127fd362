//! Frames as Grafana writes them, and assertions on the route that an answer took.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) status: u16,
    pub(crate) message: String,
    /// `plugin` or `downstream`.
    pub(crate) source: String,
}

#[derive(Debug, Clone)]
pub(crate) struct Answer {
    pub(crate) frames: Vec<Frame>,
}

#[derive(Debug, Clone)]
pub(crate) struct Frame {
    pub(crate) name: String,
    pub(crate) meta: Value,
    pub(crate) fields: Vec<Field>,
}

#[derive(Debug, Clone)]
pub(crate) struct Field {
    pub(crate) name: String,
    /// Go's name of the type, with `*` if it is nullable: `time.Time`, `uint64`, `*float64`, `json.RawMessage`.
    pub(crate) kind: String,
    pub(crate) labels: BTreeMap<String, String>,
    /// Times are epoch milliseconds. Floats that JSON lacks are `"NaN"`, `"Inf"` and `"NegInf"`.
    pub(crate) values: Vec<Value>,
    /// What each time has beyond its millisecond, or nothing if all are whole.
    pub(crate) nanos: Vec<Value>,
}

impl Answer {
    pub(super) fn read((status, body): &(u16, Value), ref_id: &str) -> Result<Self, Failure> {
        let result = &body["results"][ref_id];
        assert!(result.is_object(), "the whole request failed with status {status}: {body}");
        match result["error"].as_str() {
            Some(message) => Err(Failure {
                status: result["status"].as_u64().unwrap() as u16,
                message: message.into(),
                source: text(&result["errorSource"]),
            }),
            None => Ok(Self { frames: items(&result["frames"]).iter().map(Frame::read).collect() }),
        }
    }

    /// The only frame.
    #[track_caller]
    pub(crate) fn frame(&self) -> &Frame {
        assert_eq!(self.frames.len(), 1, "expected one frame: {self:?}");
        &self.frames[0]
    }

    /// The only frame's rows, to compare with `json!([[1, "a"], [2, "b"]])`.
    #[track_caller]
    pub(crate) fn rows(&self) -> Value {
        self.frame().rows().into()
    }

    /// The only cell.
    #[track_caller]
    pub(crate) fn value(&self) -> Value {
        let mut cells = self.frame().rows().concat();
        assert_eq!(cells.len(), 1, "expected one cell: {cells:?}");
        cells.remove(0)
    }

    /// The values of the first field with this name, as a JSON array.
    #[track_caller]
    pub(crate) fn column(&self, name: &str) -> Value {
        self.frame().field(name).values.clone().into()
    }

    pub(crate) fn meta(&self) -> &Value {
        self.frames.first().map_or(&Value::Null, |frame| &frame.meta)
    }

    pub(crate) fn indicator(&self) -> &Value {
        &self.meta()["custom"]
    }

    pub(crate) fn executed_sql(&self) -> &str {
        self.meta()["executedQueryString"].as_str().unwrap_or_default()
    }

    /// The text of each notice.
    pub(crate) fn notices(&self) -> Vec<String> {
        items(&self.meta()["notices"]).iter().map(|notice| text(&notice["text"])).collect()
    }

    pub(crate) fn accelerated(&self) -> bool {
        self.indicator()["accelerated"] == true
    }

    /// The rollups that served a part of the range, without their database.
    pub(crate) fn rollups_used(&self) -> BTreeSet<String> {
        let used = items(&self.indicator()["rollups"]).iter().filter(|rollup| rollup["status"] == "used");
        used.map(table_name).collect()
    }

    /// The table of each segment in turn, without its database.
    pub(crate) fn segment_tables(&self) -> Vec<String> {
        items(&self.indicator()["segments"]).iter().map(table_name).collect()
    }

    #[track_caller]
    pub(crate) fn assert_accelerated(&self) -> &Self {
        assert!(self.accelerated(), "not accelerated\n{}", self.explanation());
        self
    }

    /// Exactly these rollups served it, with or without raw edges.
    #[track_caller]
    pub(crate) fn assert_via(&self, rollups: &[&str]) -> &Self {
        let expected: BTreeSet<String> = rollups.iter().map(ToString::to_string).collect();
        assert_eq!(self.assert_accelerated().rollups_used(), expected, "\n{}", self.explanation());
        self
    }

    /// This rollup served a part of it. Others may have served the edges.
    #[track_caller]
    pub(crate) fn assert_uses(&self, rollup: &str) -> &Self {
        assert!(self.assert_accelerated().rollups_used().contains(rollup), "no {rollup}\n{}", self.explanation());
        self
    }

    /// Raw served all of it, and `code` is the reason given for the query or for one of its rollups.
    #[track_caller]
    pub(crate) fn assert_raw(&self, code: &str) -> &Self {
        assert!(!self.accelerated(), "accelerated, but should be refused with {code}\n{}", self.explanation());
        let mut verdicts = items(&self.indicator()["rollups"]).iter().chain([self.indicator()]);
        assert!(verdicts.any(|verdict| verdict["reason"]["code"] == code), "no {code}\n{}", self.explanation());
        self
    }

    /// This rollup was not used, for the reason `code`.
    #[track_caller]
    pub(crate) fn assert_refused(&self, rollup: &str, code: &str) -> &Self {
        let verdict = items(&self.indicator()["rollups"]).iter().find(|verdict| table_name(verdict) == rollup);
        let refused = verdict.is_some_and(|verdict| verdict["status"] != "used" && verdict["reason"]["code"] == code);
        assert!(refused, "{rollup} should be refused with {code}\n{}", self.explanation());
        self
    }

    pub(crate) fn explanation(&self) -> String {
        format!("indicator: {}\nexecuted: {}", self.indicator(), self.executed_sql())
    }
}

impl Frame {
    fn read(frame: &Value) -> Self {
        let (schema, data) = (&frame["schema"], &frame["data"]);
        let fields = items(&schema["fields"]).iter().enumerate().map(|(index, field)| {
            let mut values = items(&data["values"][index]).to_vec();
            for entity in ["NaN", "Inf", "NegInf"] {
                for row in items(&data["entities"][index][entity]) {
                    values[row.as_u64().unwrap() as usize] = entity.into();
                }
            }
            let pointer = if field["typeInfo"]["nullable"] == true { "*" } else { "" };
            Field {
                name: text(&field["name"]),
                kind: pointer.to_owned() + &text(&field["typeInfo"]["frame"]),
                labels: serde_json::from_value(field["labels"].clone()).unwrap_or_default(),
                values,
                nanos: items(&data["nanos"][index]).to_vec(),
            }
        });
        Self { name: text(&schema["name"]), meta: schema["meta"].clone(), fields: fields.collect() }
    }

    #[track_caller]
    pub(crate) fn field(&self, name: &str) -> &Field {
        let field = self.fields.iter().find(|field| field.name == name);
        field.unwrap_or_else(|| panic!("no field {name} among {:?}", self.names()))
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.fields.iter().map(|field| field.name.as_str()).collect()
    }

    pub(crate) fn kinds(&self) -> Vec<&str> {
        self.fields.iter().map(|field| field.kind.as_str()).collect()
    }

    pub(crate) fn rows(&self) -> Vec<Vec<Value>> {
        let length = self.fields.first().map_or(0, |field| field.values.len());
        (0..length).map(|row| self.fields.iter().map(|field| field.values[row].clone()).collect()).collect()
    }
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn text(string: &Value) -> String {
    string.as_str().unwrap_or_default().to_owned()
}

fn table_name(entry: &Value) -> String {
    let table = text(&entry["table"]);
    table.split_once('.').map_or(table.as_str(), |(_, name)| name).to_owned()
}
