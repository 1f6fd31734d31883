//! The `stockhold` binary.

fn main() {}
