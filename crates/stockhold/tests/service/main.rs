//! Tests of the real binary on real MySQL. `make test` provides the database; to use your own, set
//! `STOCKHOLD_TEST_DATABASE_URL` to an account that may create databases.

mod access;
mod cli;
mod cli_import;
mod cli_support;
mod dev;
mod operations;
mod staged;
#[allow(dead_code, unused_imports)]
mod support;
