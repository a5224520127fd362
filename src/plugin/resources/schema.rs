//! Databases, tables, columns and rollups.

use futures::try_join;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use serde_with::{DefaultOnNull, serde_as};

use crate::clickhouse::Statement;
use crate::engine::{Engine, prepare};
use crate::error::{Error, Result};
use crate::sql::TableName;

/// Either name may be empty.
#[serde_as]
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Place {
    #[serde_as(as = "DefaultOnNull")]
    pub database: String,
    #[serde_as(as = "DefaultOnNull")]
    pub table: String,
}

impl Place {
    pub(super) async fn database(&self, engine: &Engine) -> Result<String> {
        if self.database.is_empty() { prepare::default_database(engine).await } else { Ok(self.database.clone()) }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ListedTable {
    pub name: String,
    engine: String,
    rows: Option<u64>,
    /// It has a rollup that can be used.
    #[serde(default)]
    accelerated: bool,
    /// It is a rollup, or the view that fills one.
    #[serde(default)]
    pub rollup: bool,
}

pub(super) async fn databases(engine: &Engine) -> Result<Value> {
    #[derive(Deserialize)]
    struct Database {
        name: String,
    }
    let list = Statement::new("SELECT name FROM system.databases ORDER BY name").purpose("schema");
    let (default, databases) = try_join!(prepare::default_database(engine), engine.client().rows::<Database>(list))?;
    Ok(json!({ "default": default, "databases": databases.into_iter().map(|row| row.name).collect::<Vec<_>>() }))
}

/// Tables with rollups first, and the rollups themselves last.
pub(super) async fn tables(engine: &Engine, database: &str) -> Result<Vec<ListedTable>> {
    let list = Statement::new(
        "SELECT name, engine, total_rows AS rows FROM system.tables \
         WHERE database = {database:String} AND NOT startsWith(name, '.inner') ORDER BY name",
    );
    let list = engine.client().rows::<ListedTable>(list.param("database", database).purpose("schema"));
    let (mut tables, rollups) = try_join!(list, engine.rollups(Some(database)))?;
    for table in &mut tables {
        let name = TableName::new(database, &table.name).to_string();
        table.accelerated = rollups.iter().any(|rollup| rollup.source == name && rollup.refusal.is_none());
        table.rollup = table.engine == "MaterializedView"
            || rollups.iter().any(|rollup| rollup.table == name && !rollup.measures.is_empty());
    }
    tables.sort_by_key(|table| (table.rollup, !table.accelerated));
    Ok(tables)
}

pub(super) async fn columns(engine: &Engine, place: &Place) -> Result<Value> {
    if place.table.is_empty() {
        return Err(Error::input("Name a table: columns?table=NAME."));
    }
    let name = TableName::new(place.database(engine).await?, &place.table);
    Ok(json!(prepare::table(engine, &name).await?.choices()))
}

pub(super) async fn rollups(engine: &Engine, place: &Place) -> Result<Value> {
    let rollups = match place.table.as_str() {
        "" => engine.rollups(None).await?,
        table => engine.table(&place.database(engine).await?, table).await?.rollups,
    };
    Ok(json!({ "rollups": rollups }))
}
