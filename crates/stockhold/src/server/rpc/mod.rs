//! The services. Each call checks its request, asks the store, and renders the answer.

mod admin;
mod entries;
mod reservations;
mod rollout;
mod stock;
mod streams;

pub use admin::Admin;
pub use reservations::Reservations;
pub use stock::Stock;

type Answer<T> = Result<tonic::Response<T>, tonic::Status>;
