//! A frame's `meta`, in the shape that Grafana decodes.

use itertools::Itertools;
use serde::Serialize;

use crate::clickhouse::Table;
use crate::plan::indicator::{Indicator, Status};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(super) enum FrameType {
    #[serde(rename = "timeseries-wide")]
    TimeSeriesWide,
    #[serde(rename = "timeseries-multi")]
    TimeSeriesMulti,
    #[serde(rename = "numeric-multi")]
    NumericMulti,
}

#[serde_with::skip_serializing_none]
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Meta {
    r#type: Option<FrameType>,
    type_version: [u8; 2],
    executed_query_string: Option<String>,
    pub(super) preferred_visualisation_type: Option<&'static str>,
    custom: Option<Indicator>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stats: Vec<Stat>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<Notice>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stat {
    display_name: &'static str,
    value: u64,
}

#[derive(Serialize)]
struct Notice {
    severity: &'static str,
    text: String,
}

impl Meta {
    pub(super) fn of_sql(sql: String) -> Self {
        Self { executed_query_string: Some(sql), ..Self::default() }
    }

    pub(super) fn of_answer(table: &Table, sql: String, indicator: Indicator) -> Self {
        let rollups_used = indicator.rollups.iter().filter(|rollup| rollup.status == Status::Used).count();
        let cached = indicator.segments.iter().filter(|segment| segment.cached).count();
        let stats = [
            ("Rows returned", Some(table.rows() as u64)),
            ("Rows read", table.rows_read),
            ("Rollups used", Some(rollups_used as u64)),
            ("Segments from the cache", Some(cached as u64)),
        ];
        let stats = stats.into_iter().filter_map(|(display_name, value)| Some(Stat { display_name, value: value? }));
        let notices = vec![Notice { severity: "info", text: summary(&indicator) }];
        let mut meta = Self { stats: stats.collect(), notices, ..Self::of_sql(sql) };
        for note in indicator.notes.iter().filter(|note| note.warning) {
            meta.warn(note.message.clone());
        }
        Self { custom: Some(indicator), ..meta }
    }

    /// A panel's header shows only the last notice of each severity, so warnings share one.
    pub(super) fn warn(&mut self, text: String) {
        match self.notices.iter_mut().find(|notice| notice.severity == "warning") {
            Some(notice) => notice.text = format!("{} {text}", notice.text),
            None => self.notices.push(Notice { severity: "warning", text }),
        }
    }

    pub(super) fn typed(self, frame_type: Option<FrameType>) -> Self {
        Self { r#type: frame_type, type_version: [0, frame_type.is_some().into()], ..self }
    }
}

fn summary(indicator: &Indicator) -> String {
    let route = match &indicator.reason {
        _ if indicator.accelerated => {
            let tables = indicator.segments.iter().map(|segment| &segment.table).unique().join(", ");
            format!("Accelerated: read from {tables}.")
        }
        Some(reason) => format!("Not accelerated. {}", reason.message),
        None => "Not accelerated.".to_owned(),
    };
    let notes = indicator.notes.iter().filter(|note| !note.warning).map(|note| &note.message);
    std::iter::once(&route).chain(notes).join(" ")
}
