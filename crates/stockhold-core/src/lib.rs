//! Stockhold's rules for carts, holds and stock, as pure functions.
