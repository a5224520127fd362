//! The planner: query, catalog, coverage and clock in, a plan out. It does no I/O.

pub mod indicator;
