//! Keys that the server may fold into a constant though they read a column, such as `id IS NULL` or `id = NULL`.
//!
//! It then makes other subtotals than of a column, and a GROUP BY ALL that is left without keys gives a row even of no
//! rows. A rewrite hides the key from it. A later version may fold more, so only what is known to stay is trusted.

use super::{Block, starts_with_any};
use crate::reason::{Code, Reason};
use crate::sql::ddl::Definition;
use crate::sql::select::{Grouping, Select};
use crate::sql::{Expr, Op};

/// Prefixes of names, in lower case, of functions that are computed for each row if any argument is.
const ROWWISE: &str = "to date fromunix add subtract format cast plus minus multiply divide intdiv modulo negate abs \
    round floor ceil equals notequals less greater least like notlike ilike match startswith endswith position has \
    empty not length lower upper concat substr left right trim replace extract cut path domain split json \
    arrayelement tuple dictget";

impl Block {
    /// Refuses a SELECT whose rows depend on what is folded.
    pub fn check_folding(&self, select: &Select, table: &Definition) -> Result<(), Reason> {
        let loses_all = matches!(select.grouping, Grouping::All) && !self.keys.iter().any(|key| varies(key, table));
        if !select.subtotals && !loses_all {
            return Ok(());
        }
        self.keys.iter().find(|key| key.reads_columns() && !varies(key, table)).map_or(Ok(()), |key| {
            Err(Code::UnsupportedSql.because(format!("Its rows depend on whether {key} is taken for a constant.")))
        })
    }
}

fn varies(expr: &Expr, table: &Definition) -> bool {
    let Some((name, args)) = expr.as_call() else { return expr.as_column().is_some() };
    let varies = |arg: &Expr| varies(arg, table);
    match (name, args) {
        ("isNull" | "isNotNull", [arg]) => {
            arg.as_column().and_then(|name| table.column(name)).is_some_and(|own| own.data_type.is_nullable())
        }
        ("and" | "or", [_, ..]) => args.iter().all(varies),
        ("if" | "multiIf" | "caseWithExpression" | "transform" | "coalesce" | "ifNull" | "in", [first, ..]) => {
            varies(first)
        }
        _ => {
            starts_with_any(&name.to_ascii_lowercase(), ROWWISE)
                && expr.reads_columns()
                && args.iter().all(|arg| if arg.reads_columns() { varies(arg) } else { !may_be_null(arg) })
        }
    }
}

fn may_be_null(constant: &Expr) -> bool {
    constant.contains(&|node| match &node.op {
        Op::Literal(text) => text == "NULL",
        Op::Call { name, .. } => name.to_ascii_lowercase().contains("null"),
        _ => true,
    })
}
