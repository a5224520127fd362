//! Why something is not accelerated. `docs/acceleration.md` gives each code's remedy.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, strum::IntoStaticStr, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    // The query
    Disabled,
    Shadow,
    UnsupportedSql,
    NotAggregating,
    UnsupportedFunction,
    UnsupportedSetting,
    NoRollup,
    // The query against one rollup
    MissingDimension,
    MissingState,
    Granularity,
    FilterNotImplied,
    // The rollup
    Excluded,
    UnsupportedSource,
    UnsupportedView,
    UnsupportedTarget,
    LossyMerge,
    // The data
    NotCovered,
    ProofPending,
    RowPolicy,
    MissingGrant,
    // The choice
    RangeTooShort,
    Costlier,
    RewriteFailed,
}

impl Code {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn because(self, message: impl Into<String>) -> Reason {
        Reason { code: self, message: message.into() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Reason {
    pub code: Code,
    pub message: String,
}
