//! Web vitals: the schema, the collector and sample data.
