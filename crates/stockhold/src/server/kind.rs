//! The list of RPCs that the server answers. One that is missing here is refused.

/// What a call does, which decides who may make it and whose budget it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::VariantArray)]
pub enum Kind {
    /// Makes or changes a hold.
    Hold,
    /// Ends a hold.
    Settle,
    Read,
    Events,
    StockWrite,
    Admin,
    Reflection,
    Health,
}

impl Kind {
    pub fn of(path: &str) -> Option<Self> {
        let (service, method) = path.strip_prefix('/')?.split_once('/')?;
        Some(match service {
            "stockhold.v1.ReservationService" => match method {
                "Reserve" | "Extend" | "Amend" => Self::Hold,
                "Claim" | "Release" => Self::Settle,
                "GetReservation" | "ListReservations" => Self::Read,
                _ => return None,
            },
            "stockhold.v1.StockService" => match method {
                "GetStock" | "ListStock" | "ListLocations" | "ListMovements" => Self::Read,
                "SetStock" | "AdjustStock" | "SetPolicy" | "PutLocation" => Self::StockWrite,
                "WatchEvents" => Self::Events,
                _ => return None,
            },
            "stockhold.v1.AdminService" => Self::Admin,
            "grpc.reflection.v1.ServerReflection" | "grpc.reflection.v1alpha.ServerReflection" => {
                Self::Reflection
            }
            "grpc.health.v1.Health" => Self::Health,
            _ => return None,
        })
    }

    /// Whether the request's first field is the `shop_id` that it acts on.
    pub fn names_a_shop(self) -> bool {
        !matches!(self, Self::Admin | Self::Reflection | Self::Health)
    }
}
