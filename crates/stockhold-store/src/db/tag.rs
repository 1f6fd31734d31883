//! The `conn_tag` that starts every statement.

/// The business process that holds a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Tag {
    Reserve,
    Claim,
    Release,
    Extend,
    Amend,
    Expire,
    /// A batch with several of the kinds above.
    Checkout,
    StockWrite,
    Read,
    Watch,
    Replenish,
    Sweep,
    Sequence,
    Purge,
    Audit,
    Monitor,
    Admin,
    Heartbeat,
    Health,
}

impl Tag {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
