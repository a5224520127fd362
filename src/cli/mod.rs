//! The `rollhouse` command.
