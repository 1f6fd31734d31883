//! Stockhold's rules for carts, holds and stock, as pure functions over plain values.
//!
//! Nothing here does I/O, reads a clock or knows protobuf. The store loads what a transaction has
//! locked into [`Books`], applies requests to it, and writes back the difference.
//!
//! Types that derive `Serialize` are stored, their fields by position and their variants by name. So
//! rename no variant, and add fields only at the end, with `#[serde(default)]`. A [`StockWrite`] is
//! stored as a hash, so a new field of it must also be skipped while it has its default.

mod books;
mod cart;
mod catalog;
mod checkout;
mod ids;
mod level;
pub mod limits;
mod refusal;
mod reservation;
mod routing;
mod sale;
mod stock;

pub use books::{Books, HoldKey, Movement, MovementKind};
pub use cart::{Cart, Demand, Line, Ration, Routing};
pub use catalog::{Item, Location, Locations};
pub use checkout::{Action, Context};
pub use ids::{BatchId, ItemId, LevelKey, LocationId, ShopId, Time};
pub use level::{Level, Policy, PolicyChange, StockLevel, UNLIMITED};
pub use refusal::{Refusal, Shortage};
pub use reservation::{Allocation, Contents, Reservation, State};
pub use routing::{Plan, Take, route};
pub use sale::ClaimedUnits;
pub use stock::{Change, Entry, Guard, StockWrite};
