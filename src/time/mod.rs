//! Arithmetic on instants: ranges, and the buckets that calendars cut them into.

mod grain;
mod interval;
mod zone;

pub use grain::Grain;
pub use interval::{Interval, Intervals};
pub use zone::Zone;

/// Nanoseconds since the epoch, or between two instants. The least and the greatest value stand for an open end.
pub type Nanos = i64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000 * MILLISECOND;
pub const MINUTE: Nanos = 60 * SECOND;
pub const HOUR: Nanos = 60 * MINUTE;
pub const DAY: Nanos = 24 * HOUR;

pub fn is_open(at: Nanos) -> bool {
    at == Nanos::MIN || at == Nanos::MAX
}

pub fn timestamp(at: Nanos) -> jiff::Timestamp {
    jiff::Timestamp::from_nanosecond(at.into()).unwrap_or_default()
}

pub fn nanos(timestamp: jiff::Timestamp) -> Nanos {
    timestamp.as_nanosecond().clamp(Nanos::MIN.into(), Nanos::MAX.into()) as Nanos
}

/// Epoch milliseconds, or `None` for an open end.
pub fn millis(at: Nanos) -> Option<i64> {
    (!is_open(at)).then(|| at.div_euclid(MILLISECOND))
}
