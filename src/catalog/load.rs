//! Reading the catalog from the server's own tables.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use itertools::Itertools;
use quick_cache::sync::Cache;
use serde::Deserialize;

use super::{Family, Schema, Types};
use crate::clickhouse::{Client, Statement};
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Context, Functions};
use crate::sql::ddl::Definition;
use crate::sql::types::Type;
use crate::sql::{Expr, TableName, quote};
use crate::time::Zone;

const ACCESS_DENIED: u32 = 497;
/// Of a row of `system.tables`.
const DIGEST: &str = "cityHash64(create_table_query)";

/// By the server's address and version. Listing them takes the server a tenth of a second.
static FUNCTIONS: LazyLock<Cache<String, Arc<Functions>>> = LazyLock::new(|| Cache::new(8));

pub fn is_denied(error: &Error) -> bool {
    error.kind == ErrorKind::Server(ACCESS_DENIED)
}

/// What is known of the whole server. Answers never rest on its being current: it only proposes rollups.
#[derive(Debug, Clone)]
pub struct Catalog {
    pub schema: Arc<Schema>,
    pub functions: Arc<Functions>,
    pub zone: Zone,
    /// When reading it began, and how long that took.
    pub read_at: Instant,
    pub took: Duration,
    definitions: u64,
}

/// A family, and how to tell that it is out of date.
#[derive(Debug, Clone)]
pub struct Loaded {
    pub family: Family,
    pub schema: Arc<Schema>,
    /// A query for one number, which is `digest` while no definition has changed.
    pub digest_sql: String,
    pub digest: u64,
}

#[derive(Deserialize)]
struct Listed {
    database: String,
    name: String,
    engine: String,
    inner: String,
    ddl: String,
    digest: u64,
}

impl Listed {
    fn definition(&self) -> Definition {
        let name = TableName::new(&self.database, &self.name);
        let parsed = Definition::parse(&self.ddl, &self.database).ok().filter(|table| table.engine == self.engine);
        parsed.unwrap_or_else(|| Definition::opaque(name, &self.engine))
    }
}

fn ask(sql: String) -> Statement {
    Statement::new(sql).purpose("catalog")
}

async fn list(client: &Client, filter: &str) -> Result<Vec<Listed>> {
    let inner = "if(empty(uuid), '.inner.' || name, '.inner_id.' || toString(uuid))";
    let columns = format!("database, name, engine, {inner} AS inner, create_table_query AS ddl, {DIGEST} AS digest");
    client.rows(ask(format!("SELECT {columns} FROM system.tables WHERE {filter} ORDER BY database, name"))).await
}

impl Catalog {
    /// Reads the views again, and keeps of `previous` what has not changed.
    pub async fn load(client: &Client, previous: Option<&Self>) -> Result<Self> {
        const LINKING: &str = "engine IN ('MaterializedView', 'Distributed')";
        #[derive(Deserialize)]
        struct Digest {
            digest: u64,
        }
        let read_at = Instant::now();
        let server = client.server().await?;
        let zone = Zone::named(&server.timezone)
            .ok_or_else(|| Error::internal(format!("The server's time zone, {}, is not known.", server.timezone)))?;
        let digest =
            format!("SELECT sum(cityHash64(uuid, create_table_query)) AS digest FROM system.tables WHERE {LINKING}");
        let definitions = client.rows::<Digest>(ask(digest)).await?.first().map_or(0, |row| row.digest);
        let took = read_at.elapsed();
        if let Some(same) = previous.filter(|previous| previous.definitions == definitions && previous.zone == zone) {
            return Ok(Self { read_at, took, ..same.clone() });
        }
        let mut schema = Schema::default();
        for table in list(client, LINKING).await? {
            schema.add(table.definition(), &table.inner);
        }
        let functions = FUNCTIONS
            .get_or_insert_async(&format!("{} {}", client.address(), server.version), functions(client))
            .await?;
        Ok(Self { schema: Arc::new(schema), functions, zone, read_at, took, definitions })
    }

    pub fn context(&self) -> Context<'_> {
        Context { functions: &self.functions, zone: &self.zone, now: None }
    }

    /// The condition that picks some tables from `system.tables`, or from another table with such columns.
    pub fn among<'a>(tables: impl IntoIterator<Item = &'a TableName> + Clone, name_column: &str) -> String {
        let list =
            |part: fn(&TableName) -> &str| tables.clone().into_iter().map(part).unique().map(quote::string).join(", ");
        format!("database IN ({}) AND {name_column} IN ({})", list(|table| &table.database), list(|table| &table.name))
    }

    /// `None` if there is no such table.
    pub async fn family(&self, client: &Client, name: &TableName) -> Result<Option<Loaded>> {
        let related = Self::among(&self.schema.related(name), "name");
        let listed = list(client, &related).await?;
        let tables: HashMap<_, _> =
            listed.iter().map(Listed::definition).map(|table| (table.name.clone(), Arc::new(table))).collect();
        let Some(table) = tables.get(name) else { return Ok(None) };
        let build = |types: &Types| Family::build(table.clone(), &self.schema, &tables, types, self.context());
        let mut types = Types::default();
        // An answer can lead to one more question about the same column.
        for _ in 0..2 {
            build(&types);
            let asked: Vec<Expr> = types.asked.take().into_iter().unique().collect();
            types.known.extend(self.types_of(client, name, &asked).await?);
        }
        Ok(Some(Loaded {
            family: build(&types),
            schema: self.schema.clone(),
            digest_sql: format!("SELECT sum({DIGEST}) FROM system.tables WHERE {related}"),
            digest: listed.iter().fold(0, |sum, table| table.digest.wrapping_add(sum)),
        }))
    }

    /// Leaves out the expressions that the server rejects.
    pub async fn types_of(&self, client: &Client, table: &TableName, exprs: &[Expr]) -> Result<Vec<(Expr, Type)>> {
        let item = |(index, expr): (usize, &Expr)| match self.functions.is_aggregate_call(expr) {
            true => format!("{expr} AS _t{index}"),
            false => format!("any({expr}) AS _t{index}"),
        };
        let mut known = Vec::new();
        let mut batches = vec![exprs];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            let select = format!("SELECT {} FROM {}", batch.iter().enumerate().map(item).join(", "), table.sql());
            match client.describe(&ask(select), None).await {
                Ok(columns) => {
                    known.extend(batch.iter().cloned().zip(columns.iter().map(|column| Type::parse(&column.type_name))))
                }
                Err(Error { kind: ErrorKind::Server(_), .. }) if batch.len() > 1 => {
                    batches.extend(batch.chunks(batch.len().div_ceil(2)))
                }
                Err(Error { kind: ErrorKind::Server(_), .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(known)
    }
}

async fn functions(client: &Client) -> Result<Arc<Functions>> {
    #[derive(Deserialize)]
    struct Function {
        name: String,
        is_aggregate: u8,
        #[serde(default)]
        deterministic: Option<u8>,
    }
    let sql = "SELECT COLUMNS('^(name|is_aggregate|deterministic)$') FROM system.functions WHERE origin = 'System'";
    let mut functions = Functions::default();
    for function in client.rows::<Function>(ask(sql.to_owned())).await? {
        functions.add(&function.name, function.is_aggregate != 0, function.deterministic != Some(0));
    }
    Ok(Arc::new(functions))
}
