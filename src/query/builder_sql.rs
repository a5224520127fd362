//! Writes a builder as SQL, with macros, that a person can go on editing.

use std::collections::HashSet;

use itertools::Itertools;

use super::builder::{Aggregate, Builder, Measure, Top};
use super::choices::{distinct_function, percentile_function};
use super::saved::{Filter, Variables};
use super::schema::{Field, Table, is_date};
use super::template::Reference;
use super::variables::in_name;
use crate::error::{Error, Result};
use crate::sql::{TableName, print, quote};

/// The most measures, groups or filters that a query can have, of each kind.
pub(super) const MAX_PARTS: usize = 200;

impl Builder {
    /// Variables stay in the filters' values and the step. Those in names decide types, so they are written out.
    pub fn to_sql(&self, name: &TableName, table: &Table, variables: &Variables) -> Result<String> {
        let writer = Writer { builder: self, name, table, variables, aliases: HashSet::new() };
        let groups = self.groups.iter().map(|group| writer.keys(&group.key).len()).sum();
        let measure_filters = self.measures.iter().map(|measure| measure.filters.len()).sum();
        if [self.measures.len(), groups, self.filters.len(), measure_filters].iter().any(|&n| n > MAX_PARTS) {
            return Err(Error::limit(format!("A builder takes at most {MAX_PARTS} measures, groups and filters.")));
        }
        writer.select()
    }
}

struct Writer<'a> {
    builder: &'a Builder,
    name: &'a TableName,
    table: &'a Table,
    variables: &'a Variables,
    /// The result's names that hide a column of the same name.
    aliases: HashSet<String>,
}

impl Writer<'_> {
    fn select(mut self) -> Result<String> {
        let builder = self.builder;
        let time = Some(&builder.time_column).filter(|key| !key.is_empty()).map(|key| self.field(key)).transpose()?;
        let stepped = time.as_ref().filter(|_| builder.step != "none");
        let count = [Measure::default()];
        let measures = if builder.measures.is_empty() { &count[..] } else { &builder.measures };

        // All names come first, because they decide how columns are written.
        let mut names = Names::default();
        let time_name = stepped.map(|_| names.unique("time".to_owned()));
        let mut groups = Vec::new();
        for group in builder.groups.iter().filter(|group| !group.key.is_empty()) {
            for key in self.keys(&group.key) {
                let name = if group.alias.is_empty() { label(key) } else { in_name(&group.alias, self.variables)? };
                groups.push((self.field(key)?, names.unique(name)));
            }
        }
        let mut measure_names = Vec::new();
        for measure in measures {
            measure_names.push(names.unique(in_name(&measure_name(measure), self.variables)?));
        }
        let is_itself = |name: &String| groups.iter().any(|(field, n)| n == name && is_plain(field, name));
        self.aliases = names.0.iter().filter(|name| !is_itself(name)).cloned().collect();

        let mut items = Vec::new();
        if let (Some(field), Some(name)) = (stepped, &time_name) {
            items.push(aliased(self.bucket(field)?, name));
        }
        for (field, name) in &groups {
            // Grafana makes series of text columns only.
            let column = self.column(field);
            items.push(aliased(if is_label(field) { column } else { format!("toString({column})") }, name));
        }
        let aggregates: Vec<_> = measures.iter().map(|measure| self.aggregate(measure)).try_collect()?;
        items.extend(aggregates.iter().zip(&measure_names).map(|(sql, name)| aliased(sql.clone(), name)));

        let mut conditions: Vec<_> = time.iter().map(|field| field.in_range(self.qualifier(field))).collect();
        conditions.extend(self.conditions(&builder.filters)?);
        let columns: Vec<_> = groups.iter().map(|(field, _)| self.column(field)).collect();
        let keys = time_name.iter().map(|name| print::name(name)).chain(columns.iter().cloned()).join(", ");
        let mut ending = clause("ORDER BY", &keys);
        if let Some((top, count)) = self.top()?.filter(|_| !groups.is_empty()) {
            let missing = || Error::input(format!("Top N ranks by measure {}, which is not there.", top.measure));
            let (aggregate, name) = aggregates.iter().zip(&measure_names).nth(top.measure).ok_or_else(missing)?;
            let direction = if top.ascending { "" } else { " DESC" };
            let ranking = |by: &str| format!("\nORDER BY {by}{direction}, {}\nLIMIT {count}", columns.join(", "));
            if stepped.is_some() {
                let fields = groups.iter().map(|(field, _)| field);
                conditions.push(self.among_top(fields, &columns, &conditions, &ranking(aggregate)));
            } else {
                ending = ranking(&print::name(name));
            }
        }
        Ok(format!("SELECT\n  {}{}{}{ending}", items.join(",\n  "), self.rows(&conditions), clause("GROUP BY", &keys)))
    }

    fn rows(&self, conditions: &[String]) -> String {
        let table = [&self.name.database, &self.name.name];
        let mut parts =
            table.into_iter().skip(usize::from(self.builder.database.is_empty())).map(|part| print::name(part));
        format!("\nFROM {}{}", parts.join("."), clause("WHERE", &conditions.join("\n  AND ")))
    }

    fn top(&self) -> Result<Option<(&Top, u64)>> {
        let Some(top) = self.builder.top.as_ref().filter(|top| !top.count.is_empty()) else { return Ok(None) };
        let count = in_name(&top.count, self.variables)?;
        let count = count.trim().parse().map_err(|_| Error::input(format!("Top N needs a number, not {count}.")))?;
        Ok((count > 0).then_some((top, count)))
    }

    fn among_top<'f>(
        &self,
        mut fields: impl Iterator<Item = &'f Field>,
        columns: &[String],
        conditions: &[String],
        ranking: &str,
    ) -> String {
        let keys = columns.join(", ");
        // NULL is never IN anything, but a tuple's text keeps it.
        let (member, items) = match columns {
            _ if fields.any(|field| field.data_type.is_nullable()) => {
                (format!("toString(tuple({keys}))"), format!("toString(tuple({keys}))"))
            }
            [column] => (column.clone(), column.clone()),
            _ => (format!("({keys})"), keys.clone()),
        };
        let subquery = format!("\nSELECT {items}{}\nGROUP BY {keys}{ranking}", self.rows(conditions));
        let global = if self.table.distributed { " GLOBAL" } else { "" };
        format!("{member}{global} IN ({}\n  )", subquery.replace('\n', "\n    "))
    }

    /// A group that is one variable groups by each of its values.
    fn keys<'k>(&'k self, key: &'k String) -> &'k [String] {
        let variable = Reference::whole(key).and_then(|reference| self.variables.get(reference.name));
        variable.map_or(std::slice::from_ref(key), |variable| variable.value.values())
    }

    fn field(&self, key: &str) -> Result<Field> {
        let key = in_name(key, self.variables)?;
        self.table.field(&key).ok_or_else(|| Error::input(format!("{} has no column {key}.", self.name)))
    }

    fn qualifier(&self, field: &Field) -> Option<&str> {
        self.aliases.contains(&field.column).then_some(&self.name.name)
    }

    fn column(&self, field: &Field) -> String {
        field.sql(self.qualifier(field))
    }

    fn bucket(&self, field: &Field) -> Result<String> {
        let step = Some(self.builder.step.trim()).filter(|step| !step.is_empty()).unwrap_or("auto");
        let step = if step.chars().all(char::is_alphanumeric) { step.to_owned() } else { quote::string(step) };
        let (column, data_type) = (self.column(field), &field.data_type);
        match data_type {
            _ if is_date(data_type) => Ok(format!("$__dateStep({column}, {step})")),
            _ if data_type.is_temporal() => Ok(format!("$__timeStep({column}, {step})")),
            _ if data_type.integer_bits().is_some() => Ok(format!("$__timeStep(toDateTime({column}), {step})")),
            _ => Err(Error::input(format!("{} is a {data_type}, so it cannot be the time column.", field.column))),
        }
    }

    fn conditions(&self, filters: &[Filter]) -> Result<Vec<String>> {
        filters.iter().filter(|filter| !filter.key.is_empty()).map(|filter| self.condition(filter)).collect()
    }

    fn condition(&self, filter: &Filter) -> Result<String> {
        let field = self.field(&filter.key)?;
        let values = if filter.values.is_empty() { std::slice::from_ref(&filter.value) } else { &filter.values };
        let variable = |value| Reference::whole(value).filter(|r| self.variables.contains_key(r.name));
        let references: Vec<_> = values.iter().filter_map(|value| variable(value)).collect();
        let Some(first) = references.first() else { return filter.predicate(&field, self.qualifier(&field)) };
        let (column, operator) = (self.column(&field), filter.comparison());
        let condition = match operator.as_str() {
            "=" | "IN" | "!=" | "NOT IN" => {
                // A whole string that is a variable stands for all its values, each quoted.
                let members = values.iter().map(|value| quote::string(value)).join(", ");
                format!("{column} {}IN ({members})", if matches!(operator.as_str(), "=" | "IN") { "" } else { "NOT " })
            }
            "<" | "<=" | ">" | ">=" => format!("{column} {operator} {}", quote::string(first.text)),
            _ => filter.predicate(&field, self.qualifier(&field))?,
        };
        // "None of All" is no row, not every row.
        let optional = references.iter().filter(|_| !operator.starts_with(['!', 'N']));
        Ok(optional.fold(condition, |condition, r| format!("$__conditionalAll({condition}, {})", r.text)))
    }

    fn aggregate(&self, measure: &Measure) -> Result<String> {
        let condition = Some(self.conditions(&measure.filters)?.join(" AND ")).filter(|sql| !sql.is_empty());
        let call = |function: &str, parameters: &str, column: Option<String>| {
            let suffix = if condition.is_some() { "If" } else { "" };
            format!("{function}{suffix}{parameters}({})", column.iter().chain(&condition).join(", "))
        };
        let kind = measure.aggregate;
        match kind {
            Aggregate::Count if measure.column.is_empty() => return Ok(call("count", "", None)),
            Aggregate::Share if condition.is_some() => return Ok(call("count", "", None) + " / count()"),
            Aggregate::Share => return Err(Error::input("A share needs a filter that says which rows it counts.")),
            _ if measure.column.is_empty() => return Err(Error::input(format!("The measure {kind} needs a column."))),
            _ => {}
        }
        let field = self.field(&measure.column)?;
        let (function, parameters) = match kind {
            Aggregate::Percentile => {
                let percent = measure.percentile.filter(|percent| (0.0..=100.0).contains(percent));
                let percent = percent.ok_or_else(|| Error::input("A percentile must be from 0 to 100."))?;
                // Rounded, so that 99.9 is 0.999 and not the double next to it.
                let level = (percent * 1e8).round() / 1e10;
                if measure.exact {
                    ("quantileExact".to_owned(), format!("({level})"))
                } else {
                    percentile_function(self.table, &field, level)
                }
            }
            Aggregate::Distinct if measure.exact => ("uniqExact".to_owned(), String::new()),
            Aggregate::Distinct => distinct_function(self.table, &field),
            _ => (kind.to_string(), String::new()),
        };
        Ok(call(&function, &parameters, Some(self.column(&field))))
    }
}

#[derive(Default)]
struct Names(HashSet<String>);

impl Names {
    fn unique(&mut self, wanted: String) -> String {
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let name = std::iter::once(wanted.clone()).chain(numbered).find(|name| !self.0.contains(name));
        let name = name.unwrap_or_default();
        self.0.insert(name.clone());
        name
    }
}

fn is_label(field: &Field) -> bool {
    field.is_text() || field.data_type.base().name.starts_with("Enum")
}

/// The result column `name` is the table's column itself.
fn is_plain(field: &Field, name: &str) -> bool {
    is_label(field) && field.sql(None) == print::name(name)
}

/// `attributes['plan']` is labelled `plan`.
fn label(key: &str) -> String {
    key.strip_suffix("']").and_then(|key| key.split_once("['")).map_or(key, |(_, inner)| inner).to_owned()
}

fn measure_name(measure: &Measure) -> String {
    let column = label(&measure.column);
    match (measure.aggregate, measure.percentile) {
        _ if !measure.alias.is_empty() => measure.alias.clone(),
        (Aggregate::Percentile, Some(percent)) => format!("p{percent}_{column}"),
        (kind, _) if column.is_empty() || kind == Aggregate::Share => kind.to_string(),
        (kind, _) => format!("{kind}_{column}"),
    }
}

fn aliased(sql: String, name: &str) -> String {
    let name = print::name(name);
    if sql == name { sql } else { format!("{sql} AS {name}") }
}

fn clause(keyword: &str, body: &str) -> String {
    if body.is_empty() { String::new() } else { format!("\n{keyword} {body}") }
}
