//! Tests of the real binary on real MySQL. `make test` provides the database; to use your own, set
//! `STOCKHOLD_TEST_DATABASE_URL` to an account that may create databases.

mod access;
mod amend;
mod bad_input;
mod cases;
mod cli;
mod cli_import;
mod cli_support;
mod contention;
mod dev;
mod events;
mod ledger;
mod limits;
mod model;
mod operations;
mod paging;
mod partial;
mod policies;
mod protocol;
mod readme;
mod retention;
mod rollout;
mod routing;
mod scaling;
mod staged;
mod states;
mod support;
