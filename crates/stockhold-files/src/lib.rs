//! Reads and writes stock files: plain CSV, and the exports of Shopify, Magento and WooCommerce.
//!
//! [`read`] checks a whole file and gives either its counts or its faults. What [`Writer`] writes
//! reads back exactly. Nothing here knows about a server.

mod header;
mod layout;
mod name;
mod number;
mod read;
mod report;
mod rows;
mod shape;
mod table;
mod write;

pub use name::likeness;
pub use read::{Count, StockFile, read};
pub use report::{Error, Fault, Faults, Problem, Skip, SkipReason};
pub use write::Writer;
