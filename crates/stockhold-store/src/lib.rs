//! Stockhold's MySQL storage: group commit, pools, expiry and the event feed.
