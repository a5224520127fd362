//! What the editors ask for besides answers. `docs/queries.md` lists the routes.

mod advice;
mod run;
mod schema;
mod suggest;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::wire::status;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::query::MACROS;

/// The status and JSON body of the reply to `url`, which is a route and its query string.
pub async fn call(
    engine: &Engine,
    default_table: Option<&str>,
    method: &str,
    url: &str,
    body: &[u8],
) -> (u16, Vec<u8>) {
    let (path, parameters) = url.split_once('?').unwrap_or((url, ""));
    let path = path.trim_matches('/');
    let (status, reply) = match route(engine, default_table, (method, path), parameters, body).await {
        Ok(Some(reply)) => (200, reply),
        Ok(None) => (404, json!({ "message": format!("There is no route {method} {path}.") })),
        Err(error) => (status(&error), json!({ "message": error.message })),
    };
    (status, reply.to_string().into_bytes())
}

async fn route(
    engine: &Engine,
    default_table: Option<&str>,
    route: (&str, &str),
    parameters: &str,
    body: &[u8],
) -> Result<Option<Value>> {
    let parameter = |name: &str| {
        let found = url::form_urlencoded::parse(parameters.as_bytes()).find(|(key, _)| key == name);
        found.map(|(_, value)| value.into_owned()).unwrap_or_default()
    };
    let place = schema::Place { database: parameter("database"), table: parameter("table") };
    Ok(Some(match route {
        ("GET", "macros") => json!({ "macros": MACROS }),
        ("GET", "databases") => schema::databases(engine).await?,
        ("GET", "tables") => json!({ "tables": schema::tables(engine, &place.database(engine).await?).await? }),
        ("GET", "columns") => schema::columns(engine, &place).await?,
        ("GET", "rollups") => schema::rollups(engine, &place).await?,
        ("POST", "sql") => run::sql(engine, read(body)?).await?,
        ("POST", "explain") => run::explain(engine, read(body)?).await?,
        ("POST", "check") => run::check(engine, read(body)?).await?,
        ("POST", "advice") => advice::advice(engine, read(body)?).await?,
        ("POST", "adhoc/keys") => suggest::keys(engine, default_table, read(body)?).await?,
        ("POST", "adhoc/values") => suggest::values(engine, default_table, read(body)?).await?,
        _ => return Ok(None),
    }))
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| Error::input(format!("The request cannot be read: {error}.")))
}
