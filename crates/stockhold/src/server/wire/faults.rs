//! Checks a request's fields, and collects what is wrong with them.
//!
//! Each check returns a value even for a faulty field, so that a request is read in one pass.
//! [`Faults::check`] then refuses it before any of those values is used.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use stockhold_core::{ShopId, Time, limits};
use tonic::Status;

use super::status::bad_request;

/// Faults that are named. More might not fit a client's trailers.
const NAMED: usize = 5;

#[derive(Default)]
pub struct Faults(Vec<(String, String)>);

impl Faults {
    pub fn check(self) -> Result<(), Status> {
        if self.0.is_empty() { Ok(()) } else { Err(bad_request(self.0)) }
    }

    pub fn require(&mut self, holds: bool, field: impl Display, problem: impl Display) {
        if !holds && self.0.len() < NAMED {
            self.0.push((field.to_string(), problem.to_string()));
        }
    }

    pub fn number<T: PartialOrd + Display>(
        &mut self,
        field: impl Display,
        value: T,
        range: RangeInclusive<T>,
    ) -> T {
        self.require(
            range.contains(&value),
            field,
            format_args!("must be from {} to {}, not {value}", range.start(), range.end()),
        );
        value
    }

    pub fn shop(&mut self, id: i64) -> ShopId {
        self.require(id > 0, "shop_id", "must be above zero");
        ShopId(id)
    }

    pub fn text(
        &mut self,
        field: impl Display,
        text: String,
        bytes: RangeInclusive<usize>,
    ) -> String {
        let (least, most, length) = (bytes.start(), bytes.end(), text.len());
        self.require(
            bytes.contains(&length),
            field,
            format_args!("must have {least} to {most} bytes, not {length}"),
        );
        text
    }

    /// A SKU or a location.
    pub fn name(&mut self, field: impl Display, name: String) -> String {
        self.text(field, name, 1..=limits::NAME_BYTES)
    }

    /// A SKU or a location that may be left out.
    pub fn optional_name(&mut self, field: impl Display, name: String) -> Option<String> {
        (!name.is_empty()).then(|| self.name(field, name))
    }

    pub fn reservation_id(&mut self, id: String) -> String {
        self.text("reservation_id", id, 1..=limits::ID_BYTES)
    }

    /// Reads each entry of a list, unless the list has the wrong length.
    pub fn list<T, U>(
        &mut self,
        field: impl Display,
        list: Vec<T>,
        length: RangeInclusive<usize>,
        mut read: impl FnMut(&mut Self, &dyn Display, T) -> U,
    ) -> Vec<U> {
        let (least, most, fits) = (length.start(), length.end(), length.contains(&list.len()));
        self.require(
            fits,
            &field,
            format_args!("must have {least} to {most} entries, not {}", list.len()),
        );
        let entries = list.into_iter().take_while(|_| fits).enumerate();
        entries.map(|(index, entry)| read(self, &format_args!("{field}[{index}]"), entry)).collect()
    }

    pub fn names(
        &mut self,
        field: impl Display,
        names: Vec<String>,
        length: RangeInclusive<usize>,
    ) -> Vec<String> {
        self.list(field, names, length, |faults, field, name| faults.name(field, name))
    }

    pub fn duration(
        &mut self,
        field: &str,
        given: Option<prost_types::Duration>,
        default: Duration,
        most: Duration,
    ) -> Duration {
        let time = given.map_or(default, |time| time.try_into().unwrap_or_default());
        self.require(
            !time.is_zero() && time <= most,
            field,
            format_args!("must be above zero and at most {}", humantime::format_duration(most)),
        );
        time
    }

    pub fn time(&mut self, field: impl Display, time: prost_types::Timestamp) -> Time {
        const YEAR_10000: i64 = 253_402_300_800;
        let valid =
            (1..YEAR_10000).contains(&time.seconds) && (0..1_000_000_000).contains(&time.nanos);
        self.require(valid, field, "must be a time from 1970 to 9999, in seconds and nanoseconds");
        Time(if valid { time.seconds * 1_000_000 + i64::from(time.nanos / 1_000) } else { 0 })
    }

    pub fn enumerated<T: TryFrom<i32> + Default>(&mut self, field: impl Display, number: i32) -> T {
        let known = T::try_from(number).ok();
        self.require(known.is_some(), field, format_args!("{number} is not a known value"));
        known.unwrap_or_default()
    }

    pub fn page_size(&mut self, size: i32) -> usize {
        self.require(size >= 0, "page_size", "must not be negative");
        if size == 0 {
            limits::DEFAULT_PAGE
        } else {
            limits::PAGE.min(size.unsigned_abs() as usize)
        }
    }
}
