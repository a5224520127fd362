//! From a saved query to the SQL that it means.
