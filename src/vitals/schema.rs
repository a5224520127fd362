//! The raw table and its rollups. `docs/web-vitals-schema.md` has the measurements behind this choice of rollups.

use itertools::Itertools;
use serde::Deserialize;

use super::{UNKNOWN_DATABASE, fill};
use crate::clickhouse::{Client, Connection, Statement};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::quote;

const RAW: &str = include_str!("../../provisioning/schema/raw.sql");
const ROLLUP: &str = include_str!("../../provisioning/schema/rollup.sql");
const VIEW: &str = include_str!("../../provisioning/schema/view.sql");

const RAW_COLUMNS: [&str; 11] =
    ["ts", "project", "metric", "route", "device_tier", "network", "country", "session", "id", "value", "rating"];

/// The end of a rollup's name, and the function that makes its buckets.
type Grain = (&'static str, &'static str);

const FIVE_MINUTES: Grain = ("5m", "toStartOfFiveMinutes");
const HOUR: Grain = ("1h", "toStartOfHour");
const DAY: Grain = ("1d", "toStartOfDay");

/// Rollups with the same dimensions. Each also keeps the metric and the project.
struct Family {
    name: &'static str,
    dimensions: &'static [&'static str],
    grains: &'static [Grain],
    /// It is only worth reading with a filter on a dimension, so those come before time in its sorting key.
    read_filtered: bool,
}

const FAMILIES: [Family; 7] = [
    Family { name: "total", dimensions: &[], grains: &[FIVE_MINUTES, HOUR, DAY], read_filtered: false },
    Family::single("route", &["route"]),
    Family::single("client", &["device_tier", "network"]),
    Family::single("country", &["country"]),
    Family::pair("route_client", &["route", "device_tier", "network"]),
    Family::pair("route_country", &["route", "country"]),
    Family::pair("country_client", &["country", "device_tier", "network"]),
];

impl Family {
    const fn single(name: &'static str, dimensions: &'static [&'static str]) -> Self {
        Self { name, dimensions, grains: &[HOUR, DAY], read_filtered: false }
    }

    const fn pair(name: &'static str, dimensions: &'static [&'static str]) -> Self {
        Self { read_filtered: true, ..Self::single(name, dimensions) }
    }

    fn statements(&self, (suffix, bucket): Grain) -> [String; 2] {
        let names = || self.dimensions.iter().chain(&["project"]);
        let name = format!("web_vitals_{}_{suffix}", self.name);
        let dimensions = names().join(", ");
        let columns = names().map(|name| format!("{name} LowCardinality(String)")).join(",\n    ");
        let key = if self.read_filtered { format!("{dimensions}, ts") } else { format!("ts, {dimensions}") };
        [
            fill(ROLLUP, &[("name", &name), ("columns", &columns), ("key", &key)]),
            fill(VIEW, &[("name", &name), ("bucket", bucket), ("dimensions", &dimensions)]),
        ]
    }
}

/// Every `CREATE` statement, in order. None changes what already exists.
pub fn statements() -> Vec<String> {
    let rollups = FAMILIES.iter().flat_map(|family| family.grains.iter().flat_map(|&grain| family.statements(grain)));
    [RAW.trim_end().to_owned()].into_iter().chain(rollups).collect()
}

#[derive(Debug)]
pub struct Applied {
    /// Tables and views that were missing.
    pub created: Vec<String>,
    /// Raw rows that were already there, which a new rollup lacks.
    pub earlier_rows: u64,
}

/// Creates whatever is missing, the connection's database included.
pub async fn apply(connection: Connection) -> Result<Applied> {
    let client = Client::new(connection.clone())?;
    let existing = match tables(&client).await {
        Err(error) if error.kind == ErrorKind::Server(UNKNOWN_DATABASE) => {
            let create = format!("CREATE DATABASE IF NOT EXISTS {}", quote::identifier(&connection.database));
            Client::new(Connection { database: String::new(), ..connection })?.execute(statement(create)).await?;
            Vec::new()
        }
        other => other?,
    };
    refuse_foreign_table(&client).await?;
    for sql in statements() {
        client.execute(statement(sql)).await?;
    }
    let earlier_rows = existing.iter().find(|table| table.name == "web_vitals").map_or(0, |table| table.rows);
    let created = tables(&client).await?.into_iter().map(|table| table.name);
    let created = created.filter(|name| existing.iter().all(|table| table.name != *name)).collect();
    Ok(Applied { created, earlier_rows })
}

#[derive(Deserialize)]
struct Table {
    name: String,
    rows: u64,
}

async fn tables(client: &Client) -> Result<Vec<Table>> {
    let sql = "SELECT name, ifNull(total_rows, 0) AS rows FROM system.tables \
               WHERE database = currentDatabase() AND startsWith(name, 'web_vitals') ORDER BY name";
    client.rows(statement(sql)).await
}

/// Views on somebody else's table of the same name would break their inserts.
async fn refuse_foreign_table(client: &Client) -> Result<()> {
    #[derive(Deserialize)]
    struct Column {
        name: String,
    }
    let sql = "SELECT name FROM system.columns WHERE database = currentDatabase() AND table = 'web_vitals'";
    let columns: Vec<Column> = client.rows(statement(sql)).await?;
    let missing = RAW_COLUMNS.iter().filter(|name| columns.iter().all(|column| column.name != **name)).join(", ");
    if columns.is_empty() || missing.is_empty() {
        return Ok(());
    }
    Err(Error::input(format!(
        "This database already has a different table named web_vitals (it lacks {missing}). \
         Nothing was changed. Choose another --database."
    )))
}

fn statement(sql: impl Into<String>) -> Statement {
    Statement::new(sql).purpose("init")
}
