//! Which of ClickHouse's settings a rewrite is safe under.

use std::collections::BTreeMap;

use crate::model::starts_with_any;
use crate::reason::{Code, Reason};
use crate::sql::select::Statement;

/// Prefixes of settings that change how a query runs, or only what the user's own text does, and not what a rewrite
/// must reproduce.
const HARMLESS: &str = "max_ min_ log_ priority workload os_thread timeout_before join_ use_uncompressed_cache \
    use_skip_indexes use_query_condition_cache optimize_read_in_order optimize_aggregation_in_order \
    optimize_move_to_prewhere optimize_use_projections optimize_skip_unused_shards output_format_ enable_analyzer \
    allow_experimental_ short_circuit_function_evaluation distributed_product_mode prefer_localhost_replica \
    load_balancing distributed_aggregation_memory_efficient enable_http_compression send_ joined_subquery_requires_alias \
    use_with_fill_by_sorting_prefix allow_suspicious_ memory_";

/// Settings that change what raw's rows or a function mean, with the values under which they do not.
const SEMANTIC: [(&str, &str); 22] = [
    ("additional_result_filter", ""),
    ("additional_table_filters", "{}"),
    ("aggregate_functions_null_for_empty", "0"),
    ("apply_deleted_mask", "1"),
    ("apply_patch_parts", "1"),
    ("cast_keep_nullable", "0"),
    ("count_distinct_implementation", "uniqExact"),
    ("date_time_overflow_behavior", "ignore"),
    ("distributed_group_by_no_merge", "0"),
    ("empty_result_for_aggregation_by_constant_keys_on_empty_set", "1"),
    ("empty_result_for_aggregation_by_empty_set", "0"),
    ("enable_extended_results_for_datetime_functions", "0"),
    ("enable_global_with_statement", "1"),
    ("enable_positional_arguments", "1"),
    ("group_by_use_nulls", "0"),
    ("limit", "0"),
    ("offset", "0"),
    ("prefer_column_name_to_alias", "0"),
    ("session_timezone", ""),
    ("skip_unavailable_shards", "0"),
    ("transform_null_in", "0"),
    ("use_query_cache", "0"),
];

fn refusal(name: &str, place: &str) -> Reason {
    Code::UnsupportedSetting.because(format!("The setting {name}, {place}, can change what a query means."))
}

/// Whether the setting is one of those known to matter, and if so whether this value does.
fn matters(name: &str, value: &str, server_zone: &str) -> Option<bool> {
    let value = match value.trim_matches('\'') {
        "false" => "0",
        "true" => "1",
        zone if name == "session_timezone" && zone == server_zone => "",
        value => value,
    };
    let neutral = SEMANTIC.iter().find(|(own, _)| *own == name).map(|(_, neutral)| *neutral);
    neutral.or(name.contains("overflow_mode").then_some("throw")).map(|neutral| neutral != value)
}

/// A query's own settings are few and deliberate, so an unknown one is refused.
pub(super) fn check_query(statement: &Statement, server_zone: &str) -> Result<(), Reason> {
    let mut settings = statement.selects.iter().flat_map(|select| &select.settings);
    let unsafe_setting = settings.find(|(name, value)| {
        matters(name, &value.to_string(), server_zone).unwrap_or_else(|| !starts_with_any(name, HARMLESS))
    });
    unsafe_setting.map_or(Ok(()), |(name, _)| Err(refusal(name, "in the query")))
}

/// The settings of the user and the connection apply to proofs too, so only those known to matter are refused.
pub fn check_profile(settings: Option<&BTreeMap<String, String>>, server_zone: &str) -> Result<(), Reason> {
    let settings =
        settings.ok_or_else(|| Code::UnsupportedSetting.because("The user's limits forbid reading its settings."))?;
    let unsafe_setting = settings.iter().find(|(name, value)| matters(name, value, server_zone) == Some(true));
    unsafe_setting.map_or(Ok(()), |(name, _)| Err(refusal(name, "in the user's profile or the data source")))
}
