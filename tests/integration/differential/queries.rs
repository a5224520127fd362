//! Queries, each aimed at one rollup and now and then beyond what it holds.

use itertools::Itertools;

use super::dice::Dice;
use super::schema::{CONDITIONS, Measure, Rollup};
use super::world::World;

pub(super) struct Drawn {
    pub(super) sql: String,
    /// Its rows have one right order.
    pub(super) ordered: bool,
    /// The columns that a t-digest may answer.
    pub(super) approximate: Vec<String>,
}

pub(super) struct Author<'a> {
    dice: &'a mut Dice,
    world: &'a World,
    aim: &'a Rollup,
    /// Ranges follow the panel's.
    sliding: bool,
    /// Every filter has this condition.
    required: Option<String>,
}

/// One aggregating SELECT. Its keys are named `k0` and so on, and its values `a0`.
struct Block {
    keys: Vec<String>,
    values: Vec<String>,
    filter: Vec<String>,
}

impl Block {
    fn items(&self) -> String {
        let keys = self.keys.iter().enumerate().map(|(at, key)| format!("{key} AS k{at}"));
        keys.chain(self.values.iter().enumerate().map(|(at, value)| format!("{value} AS a{at}"))).join(", ")
    }

    fn input(&self) -> String {
        clause("FROM ev", " WHERE ", &self.filter.join(" AND "))
    }

    fn names(&self) -> String {
        (0..self.keys.len()).map(|at| format!("k{at}")).join(", ")
    }

    fn sql(&self) -> String {
        clause(&format!("SELECT {} {}", self.items(), self.input()), " GROUP BY ", &self.names())
    }
}

fn clause(before: &str, keyword: &str, body: &str) -> String {
    if body.is_empty() { before.into() } else { format!("{before}{keyword}{body}") }
}

fn is_sketched(call: &str) -> bool {
    call.contains("TDigest") || call.contains("/*digest*/")
}

/// The rollup's own SELECT, with finished values.
pub(super) fn whole(rollup: &Rollup) -> Drawn {
    let keys = [vec![rollup.bucket.clone()], rollup.dimensions.clone()].concat();
    let values = rollup.measures.iter().map(Measure::call).collect();
    let block = Block { keys, values, filter: rollup.filter.iter().cloned().collect() };
    let counts = (0..block.values.len()).map(|at| format!("count(a{at})")).join(", ");
    Drawn { sql: format!("SELECT count(), {counts} FROM ({})", block.sql()), ordered: false, approximate: Vec::new() }
}

impl<'a> Author<'a> {
    pub(super) fn new(dice: &'a mut Dice, world: &'a World, sliding: bool) -> Self {
        Self { aim: dice.pick(&world.rollups), dice, world, sliding, required: None }
    }

    fn dimension(&mut self) -> String {
        match self.aim.dimensions.is_empty() || self.dice.percent(2) {
            true => self.dice.text("{site|path|status}"),
            false => self.dice.pick(&self.aim.dimensions).clone(),
        }
    }

    fn key(&mut self) -> String {
        let dimension = self.dimension();
        let template = match dimension.as_str() {
            _ if self.dice.percent(70) => return dimension,
            "site" | "path" => {
                "{upper(toString(@))|ev.@|if(@ = 'a', 'x', 'y')|ifNull(toString(@), '-')|(@, 1).1|CASE WHEN @ = 'b' THEN 1 END}"
            }
            "status" => {
                "{intDiv(@, 100)|@ >= 500|toString(@)|-@|@ % 3|@::Nullable(Float64)|multiIf(@ < 300, 'ok', @ < 500, 'bad', 'down')}"
            }
            _ => "{toString(@)|(@) IS NULL|(@) = NULL|[@]|arrayMap(x -> (x, @), [1])}",
        };
        self.dice.text(template).replace('@', &dimension)
    }

    fn condition(&mut self) -> String {
        let dimension = self.dimension();
        let template = match dimension.as_str() {
            _ if self.dice.percent(3) => *self.dice.pick(&CONDITIONS),
            _ if self.dice.percent(8) => return self.time_condition(),
            "site" => {
                "{@ {=|!=|>} '{a|b}'|@ {IN|NOT IN} ('a'{|, 'c'})|@ IS {|NOT }NULL|NOT @ = 'c'|ev.@ = 'a'|has(['a', 'b'], toString(@))}"
            }
            "status" => {
                "{@ {=|!=|<|>=|>} {200|404|500}|@ {IN|NOT IN} (200, 500)|@ {|NOT }BETWEEN 300 AND 499|404 <= @|(@ = 200 OR @ IS NULL)}"
            }
            "path" | "lower(path)" => {
                "{@ {LIKE|NOT LIKE|ILIKE} '/a%'|@ = '/b?q=1'|@ != ''|match(@, '^/\\\\w$')|@ = 'no\\'ne -- x'}"
            }
            "attrs['plan']" => "@ {=|!=} 'paid'",
            "status >= 500" => "{@|NOT (@)}",
            _ => "@ {>|=|!=|<=} {2|2.5|4}",
        };
        self.dice.text(template).replace('@', &dimension)
    }

    fn time_condition(&mut self) -> String {
        let clock = &self.world.clock;
        let at = clock.instant(self.dice, clock.centre - clock.reach, clock.centre + clock.reach);
        let constant = clock.constant(self.dice, at);
        self.dice.text(&format!("ts {{<|<=|>|>=}} {constant}"))
    }

    /// A call that the measure should answer.
    fn variant(&mut self, measure: &Measure) -> String {
        let (function, parameters, arguments) = (measure.function.as_str(), measure.parameters(), measure.arguments());
        let condition = self.condition();
        let template = match function {
            _ if self.dice.percent(45) => return measure.call(),
            "count" if arguments.is_empty() => {
                let number = self
                    .aim
                    .dimensions
                    .iter()
                    .find(|own| ["status", "price", "intDiv(status, 100)"].contains(&own.as_str()));
                match number.filter(|_| self.dice.percent(30)) {
                    Some(number) => format!("{{{{sum|avg|count}}({number})|{{sum|avg}}If({number}, ?)}}"),
                    None => "{COUNT(*)|count(1)|sum({1|2|-1|0.5})|countIf(?)|countIf(?)|sum(?)|avg(?)|sum(if(?, 1, 0))|countOrNull()|\
                        count(*) FILTER (WHERE ?)|count(CASE WHEN ? THEN 1 END)|sum(CASE WHEN ? THEN 1 ELSE 0 END)|countOrNullIf(?)}".into(),
                }
            }
            "sum" if !arguments.contains(' ') => {
                "{avg(@)|SUM(@)|sumIf(@, ?)|avgIf(@, ?)|sumOrNull(@)|sum(if(?, @, 0))|avgOrNull(@)|sumOrNullIf(@, ?)}"
                    .into()
            }
            "uniqExact" => "{count(DISTINCT @)|uniqExactIf(@, ?)|uniqExactOrNull(@)}".into(),
            _ if function.starts_with("quantile") || function == "median" => {
                let rest = function.trim_start_matches("median").trim_start_matches("quantile").trim_start_matches('s');
                let (rest, mark) = match rest.strip_prefix("TDigest").filter(|_| self.dice.percent(40)) {
                    Some(rest) => (rest, " /*digest*/"),
                    None => (rest, ""),
                };
                let accuracy = if rest == "DD" { "0.01, " } else { "" };
                let (suffix, more) =
                    if !rest.ends_with("If") && self.dice.percent(25) { ("If", ", ?") } else { ("", "") };
                format!(
                    "{{quantile{rest}{suffix}({accuracy}{{0.1|0.5|0.95}})|quantiles{rest}{suffix}({accuracy}0.25, 0.75)}}(@{more}){mark}"
                )
            }
            _ if function.ends_with("If") => format!("{function}{parameters}(@ AND ?)"),
            _ if function.ends_with("OrNull") || function.ends_with("Map") => format!("{function}If{parameters}(@, ?)"),
            _ => format!("{{{function}If{parameters}(@, ?)|{function}OrNull{parameters}(@)}}"),
        };
        self.dice.text(&template).replace('?', &condition).replace('@', arguments)
    }

    fn value(&mut self) -> String {
        let call = match self.dice.between(0, 39) {
            0 => Measure::draw(self.dice).call(),
            1..=3 => {
                let (dimension, condition) = (self.dimension(), self.condition());
                let template =
                    "{{uniq|uniqExact|min|max|groupUniqArray|maxOrNull}(@)|count(DISTINCT @)|{uniq|min}If(@, ?)}";
                self.dice.text(template).replace('?', &condition).replace('@', &dimension)
            }
            _ => {
                let measure = self.dice.pick(&self.aim.measures);
                self.variant(measure)
            }
        };
        let is_count = (call.starts_with("count") || call.starts_with("uniq")) && !call.contains("FILTER");
        match call.starts_with("groupUniq") {
            true => format!("arraySort({call})"),
            false if is_count && self.dice.percent(20) => {
                self.dice.text("{@ / 60|round(100 * @ / 7, 2)|-@|toString(@)|if(@ > 3, @, NULL)}").replace('@', &call)
            }
            false => call,
        }
    }

    /// A value that is the same to the last digit, so that it can order or choose rows.
    fn exact_value(&mut self) -> String {
        let exact = |measure: &&Measure| {
            ["count", "countIf", "sum", "min", "max", "uniqExact"].contains(&measure.function.as_str())
                && !["w", "ts", "path"].contains(&measure.arguments())
        };
        let measures: Vec<String> = self.aim.measures.iter().filter(exact).map(Measure::call).collect();
        self.dice.some(&measures, 1, 1).pop().unwrap_or_else(|| format!("uniqExact({})", self.dimension()))
    }

    fn filter(&mut self) -> Vec<String> {
        let clock = &self.world.clock;
        let range =
            if self.sliding { Some(clock.panel_filter(self.dice)) } else { clock.filter(self.dice, self.aim.grain) };
        let mut filter: Vec<String> = range.into_iter().collect();
        filter.extend(self.aim.filter.iter().map(|own| match self.dice.percent(75) {
            true => own.clone(),
            false => self.dice.one_of(&CONDITIONS[..if own.starts_with("st") { 1 } else { 3 }]),
        }));
        for _ in 0..*self.dice.pick(&[0, 0, 1, 1, 2]) {
            filter.push(if self.dice.percent(8) { self.dice.text("{1 = 1|1|true}") } else { self.condition() });
        }
        filter.extend(self.required.clone());
        filter
    }

    fn bucket(&mut self) -> String {
        if self.dice.percent(10) {
            self.aim.bucket.clone()
        } else {
            self.world.clock.bucket(self.dice, self.aim.grain.max(3600))
        }
    }

    fn block(&mut self, least_keys: usize, sketches: bool) -> Block {
        let mut keys: Vec<String> = self.dice.percent(55).then(|| self.bucket()).into_iter().collect();
        while keys.len() < least_keys || keys.len() < 2 && self.dice.percent(35) {
            keys.push(self.key());
        }
        let mut values: Vec<String> = (0..self.dice.between(1, 3)).map(|_| self.value()).collect();
        // A t-digest of the same values may answer any plain `quantile`.
        let has_digest = self.world.rollups.iter().flat_map(|own| &own.measures).any(|own| is_sketched(&own.function));
        for value in &mut values {
            if has_digest
                && ["quantile(", "quantiles(", "quantileIf(", "quantilesIf(", "quantileOrNull(", "median"]
                    .iter()
                    .any(|name| value.starts_with(name))
            {
                *value += " /*digest*/";
            }
            if is_sketched(value) && !sketches {
                *value = self.exact_value();
            }
        }
        Block { keys: keys.into_iter().unique().collect(), values, filter: self.filter() }
    }

    pub(super) fn query(&mut self) -> Drawn {
        let (sql, ordered) = match self.dice.between(0, 9) {
            0..=2 => {
                let block = self.block(0, true);
                let approximate = block.values.iter().positions(|value| is_sketched(value)).map(|at| format!("a{at}"));
                return Drawn { sql: block.sql(), ordered: false, approximate: approximate.collect() };
            }
            3..=6 => self.spelled(),
            _ => (self.nested(), false),
        };
        Drawn { sql: self.dice.text(&sql), ordered, approximate: Vec::new() }
    }

    /// One query for each of three values of a column, as a repeated panel sends them.
    pub(super) fn siblings(&mut self) -> [Drawn; 3] {
        let columns =
            [("site", ["'a'", "'b'", "'c'"]), ("path", ["'/a'", "''", "'/b?q=1'"]), ("status", ["200", "404", "7"])];
        let stored = columns.into_iter().filter(|(name, _)| self.aim.dimensions.iter().any(|own| own == name));
        let (column, values) = self.dice.some(&stored.collect_vec(), 1, 1).pop().unwrap_or(columns[0]);
        self.required = Some(self.dice.text(&format!("{column} {{= VALUE|IN (VALUE)}}")));
        let Drawn { sql, ordered, approximate } = self.query();
        values.map(|value| Drawn { sql: sql.replace("VALUE", value), ordered, approximate: approximate.clone() })
    }

    /// One SELECT in one of the ways to write it, and whether it is ordered.
    fn spelled(&mut self) -> (String, bool) {
        let block = self.block(1, false);
        let (items, input, names, sql) = (block.items(), block.input(), block.names(), block.sql());
        let (keys, values, exact) = (block.keys.join(", "), block.values.join(", "), self.exact_value());
        let positions = (1..=block.keys.len()).join(", ");
        let (first, value, dimension) = (&block.keys[0], &block.values[0], self.dimension());
        let unordered = match self.dice.between(0, 21) {
            0 => format!("SELECT {keys}, {values}{{|,}} {input} GROUP BY {keys}"),
            1 => format!("SELECT {items} {input} GROUP BY ALL"),
            2 => format!("SELECT {values} {input} GROUP BY {keys} HAVING {exact} {{>|<=}} {{1|5|40}}"),
            3 => format!("{sql} WITH {{ROLLUP|CUBE|TOTALS}}"),
            4 => format!("SELECT DISTINCT {keys} {input}"),
            5 => format!("SELECT {{|DISTINCT }}{first} {input} GROUP BY {keys}"),
            6 => format!("WITH {first} AS g, {value} AS x, 2 AS two SELECT g, x, two * {exact} {input} GROUP BY g"),
            7 => {
                let time = self.world.clock.stand_in(self.dice, &input);
                format!("SELECT {time} AS ts, {exact} AS {{v|n|m0|bucket|`a b`}} {input} GROUP BY ts")
            }
            8 => format!(
                "SELECT toString({dimension}) AS {{site|path|status|d0}}, {exact} AS {{m1|c}} {input} GROUP BY 1"
            ),
            9 => format!(
                "SELECT {items}, sum({exact}) OVER ({{|PARTITION BY k0|ORDER BY {names}}}) AS s {input} GROUP BY {names}"
            ),
            10 => format!(
                "SELECT {items}, lagInFrame({exact}) OVER w, rank() OVER w {input} GROUP BY {names} WINDOW w AS (ORDER BY {names})"
            ),
            11 => format!(
                "select /* a, b */ {items} -- from t\n{} group by {names} SETTINGS max_threads = 1;",
                input.replacen(" WHERE ", " {PREWHERE|where} ", 1)
            ),
            12 => format!(
                "SELECT ({exact} AS x) + (1 AS one) AS y, x, {{one|2}}, 'c' AS c {input} GROUP BY {{c|c, {first}}}"
            ),
            13 => sql.replace("ev.", "e.").replace("FROM ev", "FROM ev {AS |}e"),
            14 => format!("SELECT {items}, grouping(k0) AS g {input} GROUP BY ROLLUP({names})"),
            15 => return (format!("SELECT {items} {input} GROUP BY {positions} ORDER BY {positions} {{|DESC}}"), true),
            16 | 17 => return (format!("{sql} ORDER BY {exact} DESC, {names} LIMIT {{3|10|2, 5}}"), true),
            18 => return (format!("{sql} ORDER BY {names} LIMIT {{1|2}} BY k0"), true),
            19 => return (format!("{sql} ORDER BY {keys} DESC NULLS FIRST LIMIT 20 OFFSET 1"), true),
            _ => {
                let day = self.world.clock.day(self.dice);
                let fill = "WITH FILL {|STEP 1|FROM toDate($__fromTime) TO toDate($__toTime)} {|INTERPOLATE (x AS x)}";
                return (format!("SELECT {day} AS t, {exact} AS x {input} GROUP BY t ORDER BY t {fill}"), true);
            }
        };
        (unordered, false)
    }

    /// Aggregating SELECTs inside other SQL.
    fn nested(&mut self) -> String {
        let mut block = self.block(1, false);
        let (sql, names, exact, dimension) = (block.sql(), block.names(), self.exact_value(), self.dimension());
        let other = Block { keys: block.keys.clone(), values: vec![exact.clone()], filter: self.filter() };
        let top = format!("SELECT {dimension} {} GROUP BY 1 ORDER BY {exact} DESC, 1 LIMIT 2", other.input());
        let total = format!("(SELECT {exact} {})", other.input());
        match self.dice.between(0, 10) {
            0 => format!("SELECT *, toString(k0) FROM ({sql})"),
            1 => format!("SELECT count(), max(a0), uniqExact(k0) FROM ({})", other.sql()),
            2 => format!("WITH c AS ({sql}) SELECT * FROM c {{|WHERE k0 IS NOT NULL|UNION ALL SELECT * FROM c}}"),
            3 => format!(
                "SELECT l.*, r.a0 AS b FROM ({sql}) AS l {{LEFT|INNER}} JOIN ({}) AS r USING ({names})",
                other.sql()
            ),
            4 => format!("{sql} UNION ALL {}", Block { filter: other.filter, ..block }.sql()),
            5 | 6 => {
                block.filter.push(format!("({dimension}) {{IN|IN|NOT IN|GLOBAL IN}} ({top})"));
                block.sql()
            }
            7 => {
                block.keys = vec![format!("if(({dimension}) IN {{top|({top})}}, toString({dimension}), 'other')")];
                format!("WITH top AS ({top}) {}", block.sql())
            }
            8 => {
                block.values.push(format!("toFloat64({exact}) / {{toFloat64(total)|toFloat64({total})}}"));
                format!("WITH {total} AS total {}", block.sql())
            }
            9 => {
                block.filter.push(format!("{{EXISTS ({top})|{total} > 3}}"));
                block.sql()
            }
            _ => format!("WITH 'b' AS {{chosen|m0|bucket}}, 1 AS one SELECT *, one FROM ({sql})"),
        }
    }
}
