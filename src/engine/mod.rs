//! The one path that every query takes.
