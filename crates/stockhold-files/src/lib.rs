//! Reads and writes stock files: plain CSV and shop exports.
