//! The driver and the baselines, through the real binary, on real MySQL and Redis.

mod baselines;
mod driver;
mod support;
