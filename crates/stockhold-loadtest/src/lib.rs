//! Stockhold's load driver, baselines and benchmark.
