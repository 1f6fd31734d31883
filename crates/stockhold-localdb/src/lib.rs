//! A private MySQL server for development, tests and benchmarks.
