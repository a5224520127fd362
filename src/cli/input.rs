//! The queries that a command is given: dashboard files, or SQL.

use std::io::Read;
use std::path::Path;

use clap::Args;

use super::Options;
use crate::clickhouse::Client;
use crate::dashboard::{Dashboard, View, time};
use crate::engine::{self, Engine};
use crate::error::{Error, Result};

const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Args)]
pub(super) struct Viewing {
    /// The start of the range, such as now-30d or 2026-03-01 [default: the dashboard's; for SQL, now-24h]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// The end of the range [default: the dashboard's; for SQL, now]
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// The step of $__timeInterval, such as 1h [default: the one that Grafana would choose]
    #[arg(long, value_name = "STEP", value_parser = step)]
    interval: Option<i64>,
    /// A variable's value; repeat it for several [default: the one saved in the dashboard]
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<(String, String)>,
}

fn step(text: &str) -> Result<i64, &'static str> {
    time::length_ms(text).ok_or("write a step such as 30s, 5m, 1h or 1d")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().trim_start_matches('$').to_owned(), value.to_owned()))
}

impl Viewing {
    pub(super) fn view(self) -> View {
        View { from: self.from, to: self.to, interval_ms: self.interval, variables: self.variables }
    }
}

/// An engine that takes all the time that it needs for proofs.
pub(super) fn engine(options: &Options) -> Result<Engine> {
    let mut settings = engine::Options::default();
    settings.proof_budget = f64::from(u16::MAX);
    Ok(Engine::new(Client::new(options.reader()?)?, settings))
}

/// `argument` is a file, `-` for standard input, or SQL.
pub(super) fn load(argument: &str) -> Result<Dashboard> {
    let word = argument.trim_start_matches(['(', ' ', '\n']).split_whitespace().next().unwrap_or_default();
    let looks_like_sql = ["SELECT", "WITH"].iter().any(|own| word.eq_ignore_ascii_case(own))
        || word.starts_with("$__")
        || argument.contains('\n');
    if looks_like_sql && !Path::new(argument).exists() {
        return Ok(Dashboard::of_sql("Query", argument));
    }
    let name = if argument == "-" { "Standard input" } else { argument };
    let dashboard = read(argument).and_then(|text| match text.trim_start().chars().next() {
        None => Err(Error::input("It is empty.")),
        Some('<') => Err(Error::input("It is a web page, not a dashboard. A download may have led to a login page.")),
        Some(first) if "{[".contains(first) || argument.to_lowercase().ends_with(".json") => Dashboard::read(&text),
        _ if text.lines().any(|line| line.starts_with("apiVersion:")) => {
            Err(Error::input("It is YAML. Export the dashboard as JSON."))
        }
        _ => Ok(Dashboard::of_sql(name, &text)),
    });
    let dashboard = dashboard.map_err(|error| Error::new(error.kind, format!("{name}: {error}")))?;
    for panel in &dashboard.unexported {
        eprintln!(
            "warning: {name}: The library panel \"{panel}\" is left out. Share the dashboard externally to include it."
        );
    }
    Ok(dashboard)
}

fn read(path: &str) -> Result<String> {
    let failure = |error: std::io::Error| Error::input(format!("It cannot be read: {error}."));
    let source: Box<dyn Read> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(path).map_err(failure)?) };
    let mut bytes = Vec::new();
    source.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(failure)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::limit(format!("It is larger than the limit of {} MiB.", MAX_FILE_BYTES >> 20)));
    }
    let text =
        String::from_utf8(bytes).map_err(|_| Error::input("It is not UTF-8 text. Save it with that encoding."))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
