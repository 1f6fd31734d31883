//! The services. Each call checks its request, asks the store, and renders the answer.

mod entries;
mod reservations;
mod stock;

pub use reservations::Reservations;
pub use stock::Stock;

type Answer<T> = Result<tonic::Response<T>, tonic::Status>;
