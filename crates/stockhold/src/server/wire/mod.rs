//! Between the contract's messages and the values that the store works with.

mod faults;
pub mod render;
mod status;
mod token;

pub use faults::Faults;
pub use status::{bad_request, status};
pub use token::Tokens;
