//! The plain SELECTs that Rollhouse writes itself.

use itertools::Itertools;

use super::Expr;
use super::print::Printer;

#[derive(Debug, Clone, Default)]
pub struct Composed {
    /// Each with its name.
    pub keys: Vec<(String, Expr)>,
    pub values: Vec<(String, Expr)>,
    pub from: String,
    pub filter: Vec<Expr>,
    /// One row for each distinct key, and none where no row is read.
    pub grouped: bool,
}

impl Composed {
    pub fn print(&self, printer: Printer) -> String {
        let item = |(name, expr): &(String, Expr)| format!("{} AS {name}", printer.print(expr));
        let mut sql =
            format!("SELECT {} FROM {}", self.keys.iter().chain(&self.values).map(item).join(", "), self.from);
        if let Some(alias) = printer.qualifier {
            sql += &format!(" AS {alias}");
        }
        if let Some(filter) = Expr::all(self.filter.iter().cloned()) {
            sql += &format!(" WHERE {}", printer.print(&filter));
        }
        match self.grouped {
            true if self.keys.is_empty() => sql + " HAVING count() > 0",
            true => sql + " GROUP BY " + &self.keys.iter().map(|(name, _)| name).join(", "),
            false => sql,
        }
    }

    pub fn sql(&self) -> String {
        self.print(Printer::default())
    }
}

/// Names the expressions `prefix0`, `prefix1` and so on.
pub fn numbered(prefix: &str, exprs: impl IntoIterator<Item = Expr>) -> Vec<(String, Expr)> {
    exprs.into_iter().enumerate().map(|(index, expr)| (format!("{prefix}{index}"), expr)).collect()
}

/// A reference to the column that [`numbered`] names.
pub fn nth(prefix: &str, index: usize) -> Expr {
    Expr::leaf(super::Op::Name(vec![format!("{prefix}{index}")]))
}

/// The rows of all the SELECTs, as a subquery.
pub fn union(selects: impl IntoIterator<Item = String>) -> String {
    format!("(\n  {}\n)", selects.into_iter().join("\n  UNION ALL\n  "))
}
