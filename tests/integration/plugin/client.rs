//! What the engine counts on from the ClickHouse client.

use rollhouse::clickhouse::{Client, Connection, Statement, is_type_mismatch};
use tokio::runtime::Runtime;

use super::proxy::{Action, Proxy};
use crate::support::*;

fn client(proxy: &Proxy, user: User) -> Client {
    let connection = Connection::new(format!("http://127.0.0.1:{}", proxy.port).parse().unwrap());
    Client::new(Connection { user: user.name.into(), password: user.password.into(), ..connection }).unwrap()
}

#[test]
fn a_query_is_described_once_for_each_version_of_the_schema() {
    let proxy = Proxy::new(|_| Action::Relay);
    let (client, runtime) = (client(&proxy, User::DEFAULT), Runtime::new().unwrap());
    let descriptions_after = |time: u32, version| {
        let sql = format!("SELECT now() > toDateTime({time}) AS later");
        runtime.block_on(client.query(&sql, Statement::new(&sql), version, 10)).unwrap();
        proxy.seen(|request| request.sql().starts_with("DESCRIBE")).len()
    };
    assert_eq!(descriptions_after(1_700_000_000, Some(1)), 1);
    assert_eq!(descriptions_after(1_700_000_030, Some(1)), 1);
    assert_eq!(descriptions_after(1_700_000_030, Some(2)), 2);
    assert_eq!(descriptions_after(1_700_000_030, None), 3);
}

#[test]
fn a_rewrite_takes_the_originals_names_and_must_have_its_types() {
    let proxy = Proxy::new(|_| Action::Relay);
    let (client, runtime) = (client(&proxy, User::READER), Runtime::new().unwrap());
    let run = |rewrite| {
        runtime.block_on(client.query("SELECT 1 + 1, generateUUIDv4() AS u", Statement::new(rewrite), None, 10))
    };
    let table = run("SELECT toUInt16(2) AS u, generateUUIDv4() AS x").unwrap();
    assert_eq!(table.columns.iter().map(|column| &column.name).collect::<Vec<_>>(), ["plus(1, 1)", "u"]);
    assert!(is_type_mismatch(&run("SELECT 2.5, generateUUIDv4()").unwrap_err()));
    let short = runtime.block_on(client.query("SELECT 1, 2", Statement::new("SELECT 1 WHERE 0"), None, 10));
    assert!(is_type_mismatch(&short.unwrap_err()));
}

#[test]
fn a_readonly_user_sends_tables_and_parameters_and_gets_numbers() {
    let proxy = Proxy::new(|_| Action::Relay);
    let text = "a\\n\t'b'\n&+%";
    let statement = Statement::new("SELECT count() AS n, [sum(a)] AS s, {p:String} AS p FROM e")
        .param("p", text)
        .setting("max_threads", 1)
        .external("e", "a UInt8", "RowBinary", b"\r\n".repeat(1 << 20));
    let rows = Runtime::new().unwrap().block_on(client(&proxy, User::READER).rows::<Value>(statement));
    assert_eq!(rows.unwrap(), [json!({"n": 2 << 20, "s": [23 << 20], "p": text})]);
}
