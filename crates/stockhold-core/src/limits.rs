//! The stated limits of a request.

/// Bytes in a SKU, a location's name or a reason.
pub const NAME_BYTES: usize = 255;
/// Bytes in a reservation id or a request id.
pub const ID_BYTES: usize = 128;
/// Lines in a cart.
pub const LINES: usize = 500;
/// Locations in one list of a cart.
pub const LISTED_LOCATIONS: usize = 100;
/// Units in one line.
pub const QUANTITY: i64 = 1_000_000_000;
/// Bytes in a Reserve or an Amend.
pub const CART_BYTES: usize = 1 << 20;
/// Allocations of one cart. With the longest names its answer still fits a client's default 4 MiB.
pub const ALLOCATIONS: usize = 5_000;
/// Entries in one stock write, and SKUs in one stock read.
pub const ENTRIES: usize = 1_000;
/// The size of a count, an adjustment or a policy figure. Sums of many stay far inside 64 bits.
pub const UNITS: i64 = 1_000_000_000_000_000;
/// Locations of one shop. Servers read them whole.
pub const SHOP_LOCATIONS: usize = 10_000;
/// Entries in a page when the caller names no size.
pub const DEFAULT_PAGE: usize = 100;
/// Entries in a page.
pub const PAGE: usize = 1_000;
/// Bytes in a page or a message of events, unless its only entry is larger.
pub const PAGE_BYTES: usize = 1 << 20;
