//! Every ClickHouse type reaches a frame.

use crate::support::*;

const UUID: &str = "61f0c404-5cb3-11e7-907b-a6006ad3dba0";

/// Each expression alone, then all in one query, then with no rows, for a user who may not change settings too.
#[track_caller]
fn assert_cells(cases: &[(&str, &str, Value)]) {
    let db = Database::new();
    for source in [db.source_as(User::DEFAULT), db.source_as(User::READER)] {
        for (expression, kind, value) in cases {
            let answer = source.query(&format!("SELECT {expression} AS v")).run();
            assert_eq!((answer.frame().kinds(), answer.value()), (vec![*kind], value.clone()), "{expression}");
        }
        let all =
            cases.iter().enumerate().map(|(i, case)| format!("{} AS c{i}", case.0)).collect::<Vec<_>>().join(", ");
        let row: Vec<_> = cases.iter().map(|case| &case.2).collect();
        assert_eq!(source.query(&format!("SELECT {all} FROM numbers(2)")).run().rows(), json!([row, row]));
        let empty = source.query(&format!("SELECT {all} WHERE 0")).run();
        assert_eq!(empty.frame().kinds(), cases.iter().map(|case| case.1).collect::<Vec<_>>());
    }
}

#[test]
fn numbers_keep_their_type_or_become_floats() {
    assert_cells(&[
        ("toUInt8(255)", "uint8", json!(255)),
        ("toInt16(-3)", "int16", json!(-3)),
        ("toUInt32(7)", "uint32", json!(7)),
        ("18446744073709551615", "uint64", json!(u64::MAX)),
        ("toNullable(toInt64(-1))", "*int64", json!(-1)),
        ("CAST(NULL, 'Nullable(Int8)')", "*int8", json!(null)),
        ("toFloat32(0.5)", "float32", json!(0.5)),
        ("nan", "float64", json!("NaN")),
        ("toLowCardinality(toUInt16(9))", "uint16", json!(9)),
        ("CAST('12345.678', 'Decimal(38, 8)')", "float64", json!(12345.678)),
        ("toDecimal32('-0.25', 2)", "float64", json!(-0.25)),
        ("toNullable(toDecimal64('0.1', 4))", "*float64", json!(0.1)),
        ("toDecimal256('-1.5', 10)", "float64", json!(-1.5)),
        ("toInt128(-5)", "float64", json!(-5)),
        ("toInt256('-1000000000000000000000000000000')", "float64", json!(-1e30)),
        ("toUInt128('340282366920938463463374607431768211455')", "float64", json!(2f64.powi(128))),
        ("bitNot(toUInt256(0))", "float64", json!(2f64.powi(256))),
        ("CAST(4, 'SimpleAggregateFunction(sum, UInt64)')", "uint64", json!(4)),
        ("true", "bool", json!(true)),
        ("CAST(NULL, 'Nullable(Bool)')", "*bool", json!(null)),
        ("toIntervalDay(3)", "float64", json!(3)),
    ]);
}

#[test]
fn text_of_every_kind_is_shown() {
    assert_cells(&[
        ("'é'", "string", json!("é")),
        ("unhex('61ff62')", "string", json!("a\u{fffd}b")),
        ("toFixedString('de', 2)", "string", json!("de")),
        ("toNullable(toFixedString(unhex('c3'), 1))", "*string", json!("\u{fffd}")),
        ("CAST(NULL, 'LowCardinality(Nullable(String))')", "*string", json!(null)),
        ("toLowCardinality(toNullable('a'))", "*string", json!("a")),
        ("CAST('b', 'SimpleAggregateFunction(any, LowCardinality(Nullable(String)))')", "*string", json!("b")),
        ("CAST(-2 AS Enum8('it\\'s, = (' = -2, 'b' = 5))", "string", json!("it's, = (")),
        ("CAST(1000 AS Enum16('a' = 1, 'z' = 1000))", "string", json!("z")),
        ("CAST(1 AS Enum8('a\\tb' = 1))", "string", json!("a\tb")),
        ("CAST(NULL AS Nullable(Enum8('a' = 1)))", "*string", json!(null)),
        (&format!("toUUID('{UUID}')"), "string", json!(UUID)),
        ("CAST(NULL, 'Nullable(UUID)')", "*string", json!(null)),
        ("toIPv4('10.1.2.3')", "string", json!("10.1.2.3")),
        ("toNullable(toIPv6('2001:db8::1'))", "*string", json!("2001:db8::1")),
        ("NULL", "*string", json!(null)),
        ("initializeAggregation('sumState', 5)", "string", json!("0500000000000000")),
    ]);
}

#[test]
fn times_are_instants() {
    assert_cells(&[
        ("toDateTime(1700000000, 'Asia/Tokyo')", "time.Time", json!(1_700_000_000_000_i64)),
        ("toDateTime(4000000000)", "time.Time", json!(4_000_000_000_000_i64)),
        ("toDateTime64(1700000000, 0)", "time.Time", json!(1_700_000_000_000_i64)),
        ("toDateTime64('2024-01-01 00:00:00.5', 1, 'UTC')", "time.Time", json!(ms("2024-01-01 00:00:00.5"))),
        ("toDateTime64('1960-01-01 00:00:00.25', 4, 'UTC')", "time.Time", json!(ms("1960-01-01 00:00:00.25"))),
        ("toDateTime64('2299-01-01', 3, 'UTC')", "time.Time", json!(i64::MAX / 1_000_000)),
        ("CAST(NULL, 'Nullable(DateTime)')", "*time.Time", json!(null)),
        ("CAST(NULL, 'Nullable(Date)')", "*time.Time", json!(null)),
    ]);
    let answer = Database::new().query("SELECT fromUnixTimestamp64Nano(toInt64(1700000000123456789))").run();
    assert_eq!(answer.frame().fields[0].nanos, [456_789]);
}

#[test]
fn composites_are_json() {
    let cases = [
        ("[]", json!([])),
        ("[toUInt64(1), NULL]", json!([1, null])),
        ("[[1.5, nan], []]", json!([[1.5, null], []])),
        ("['a\"/', unhex('ff')]", json!(["a\"/", "\u{fffd}"])),
        ("[toLowCardinality('a')]", json!(["a"])),
        ("[true]", json!([true])),
        ("[CAST(1 AS Enum8('a' = 1))]", json!(["a"])),
        ("[toDateTime(0)]", json!(["1970-01-01T00:00:00Z"])),
        (&format!("[toUUID('{UUID}')]"), json!([UUID])),
        ("(1, 'a')", json!([1, "a"])),
        (
            "CAST((1, ('x', 2)) AS Tuple(n Int64, `a b` Tuple(s String, d Decimal(9, 2))))",
            json!({"n": 1, "a b": {"s": "x", "d": 2.0}}),
        ),
        ("map('k', [toIPv4('1.2.3.4')])", json!({"k": ["1.2.3.4"]})),
        ("map(1, 'a', 2, 'b')", json!({"1": "a", "2": "b"})),
        ("map()", json!({})),
        ("CAST([(1, 'a')], 'Nested(n UInt8, s String)')", json!([{"n": 1, "s": "a"}])),
        ("CAST((1.5, 2.5), 'Point')", json!([1.5, 2.5])),
    ];
    assert_cells(&cases.map(|(expression, value)| (expression, "json.RawMessage", value)));
}

#[test]
fn semi_structured_columns_are_json() {
    let allow =
        "allow_experimental_json_type = 1, allow_experimental_dynamic_type = 1, allow_experimental_variant_type = 1";
    let db = Database::with(&format!(
        r#"CREATE TABLE t (id UInt8, j JSON, d Dynamic, v Variant(UInt8, String)) ORDER BY id SETTINGS {allow};
           INSERT INTO t FORMAT JSONEachRow {{"id":1,"j":{{"a":{{"b":"c"}}}},"d":"x","v":7}} {{"id":2,"j":{{}},"d":null,"v":null}}"#
    ));
    let answer = db.source_as(User::READER).query("SELECT j, d, v FROM t ORDER BY id").run();
    assert_eq!(answer.rows(), json!([[{"a": {"b": "c"}}, "x", 7], [{}, null, null]]));
}

#[test]
fn a_date_is_midnight_for_the_viewer_or_else_for_the_server() {
    let db = Database::new();
    let query = db.query("SELECT toDate('2026-03-01'), toDate32('1960-03-01')");
    let in_tokyo = query.clone().set("meta", json!({"timezone": "Asia/Tokyo"})).run();
    assert_eq!(in_tokyo.rows(), json!([[ms("2026-02-28 15:00"), ms("1960-02-29 15:00")]]));
    assert_eq!(query.run().rows()[0][0], db.query("SELECT toDateTime('2026-03-01 00:00:00')").run().value());

    let tokyo = db.source(json!({"customSettings": [{"setting": "session_timezone", "value": "Asia/Tokyo"}]}));
    let query = tokyo.query("SELECT toDate('2026-03-01')");
    assert_eq!(query.run().value(), ms("2026-02-28 15:00"));
    assert_eq!(query.set("meta", json!({"timezone": "America/New_York"})).run().value(), ms("2026-03-01 05:00"));
}

#[test]
fn many_batches_make_one_column_in_order() {
    let db = Database::new();
    for settings in ["max_block_size = 7", "max_block_size = 7, output_format_arrow_low_cardinality_as_dictionary = 1"]
    {
        let sql = format!(
            "SELECT number, toLowCardinality(toString(number)) AS s, [number] AS a, generateUUIDv4() \
             FROM numbers(100) ORDER BY number DESC SETTINGS {settings}"
        );
        let answer = db.query(&sql).run();
        assert_eq!(answer.column("s"), (0..100).rev().map(|n| n.to_string()).collect::<Value>());
        assert_eq!(answer.column("a"), (0..100).rev().map(|n| json!([n])).collect::<Value>());
    }
}

#[test]
fn large_columns_arrive_whole_beside_another_query() {
    let db = Database::new();
    let large = db.query("SELECT number AS n, if(n % 3 = 0, NULL, toString(n)) AS s FROM numbers(100000)");
    let answers = run_together(&[large.clone(), db.query("SELECT 7"), large]);
    let rows: Value = (0..100_000).map(|n| json!([n, (n % 3 != 0).then(|| n.to_string())])).collect();
    assert!([0, 2].iter().all(|&index| answers[index].as_ref().unwrap().rows() == rows));
    assert_eq!(answers[1].as_ref().unwrap().value(), 7);
}
