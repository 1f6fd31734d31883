//! Times on the command line and in tables.

use prost_types::Timestamp;

/// Only a fixed instant is accepted. A time without an offset depends on the machine's zone, and
/// "now" would mean something else when a command is run again.
pub fn parse(text: &str) -> Result<Timestamp, &'static str> {
    let time: jiff::Timestamp = text.parse().map_err(|_| {
        "expected a date, a time and an offset, such as 2026-11-27T06:00:00Z or 2026-11-27T07:00+01:00"
    })?;
    Ok(std::time::SystemTime::from(time).into())
}

/// In UTC, to the second; blank if unset.
pub fn show(time: Option<Timestamp>) -> String {
    time.map(|time| Timestamp { nanos: 0, ..time }.to_string()).unwrap_or_default()
}
