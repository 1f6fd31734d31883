//! Requests on their way to MySQL. Each first takes its units in Redis, and is noted there.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::json;
use stockhold_core::{Action, ShopId, Time};
use stockhold_store::Error::Unavailable;

use super::{MOST_OWED, RENEW, Record, Redis, TAKE};
use crate::Result;
use crate::units::{Units, Want};

/// How long after the last word from its sender a request may still commit. MySQL ends a session
/// that is silent for 5 s, and a commit that came just in time gets as long again.
pub(super) const LEASE_MILLIS: i64 = 10_000;
/// So a request is covered for however long it waits in the store's queues and retries.
pub const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Holds of one shop that may wait to be checked against MySQL: those that are owed, and as many
/// whose calls have failed. It bounds Redis's memory in an outage.
const MOST_QUEUED: usize = 2 * MOST_OWED;

/// Names a request. Those of one name may be carried out in any order, and any number of times.
pub struct Ask(pub(super) String);

impl Ask {
    pub fn of(action: &Action, record: &Record) -> Self {
        let kind = match action {
            Action::Claim { .. } => "claim",
            // Neither can make another request's answer wrong.
            Action::Extend { .. } => return Self("harmless".to_owned()),
            Action::Reserve { .. } if record.view.is_some() => return Self("harmless".to_owned()),
            _ => "change",
        };
        // Servers whose hashes differ only take a repeat for another request, and wait for MySQL.
        let mut hasher = DefaultHasher::new();
        format!("{action:?}").hash(&mut hasher);
        Self(format!("{kind}:{:x}", hasher.finish()))
    }
}

pub struct Consent {
    pub at: Time,
    /// The SKUs of which a partial cart got less than it asked for, with the units that it got.
    pub short: Units,
    /// Whether MySQL must first be paid the [`Turn::URGENT`](super::Turn::URGENT) answers.
    pub behind: bool,
}

pub enum Verdict {
    Granted(Consent),
    /// The SKUs that are short, with the units that each could have.
    Short(Units),
    /// SKUs that have no counter, or whose counter has never been compared with the ledger.
    Missing(Vec<String>),
    /// The record is no longer the one that was read.
    Changed,
}

impl Redis {
    /// Takes units for an ask about the hold with this id and revision, whose revision then rises
    /// by one. Without a hold, only says what would happen.
    pub async fn take(
        &self,
        shop: ShopId,
        hold: Option<(&str, i64, &Ask)>,
        want: &Want,
    ) -> Result<Verdict> {
        let mut request =
            json!({ "units": want.units, "partial": want.partial, "trial": hold.is_none() });
        if let Some((id, revision, ask)) = hold {
            (request["id"], request["revision"]) = (id.into(), revision.into());
            (request["ask"], request["lease"]) = (ask.0.as_str().into(), LEASE_MILLIS.into());
            request["ttl"] = json!(want.ttl.as_millis());
            request["most_queued"] = MOST_QUEUED.into();
        }
        let (verdict, now, skus): (String, i64, Units) = self.run(&TAKE, shop, request).await?;
        Ok(match verdict.as_str() {
            "granted" | "behind" => {
                let behind = verdict == "behind";
                Verdict::Granted(Consent { at: Time(now * 1_000), short: skus, behind })
            }
            "full" => {
                return Err(Unavailable("it has yet to catch up with Redis".to_owned()).into());
            }
            "short" => Verdict::Short(skus),
            "missing" => Verdict::Missing(skus.into_keys().collect()),
            _ => Verdict::Changed,
        })
    }

    /// Keeps an ask's units from being given back. Returns false once it has been answered.
    pub async fn renew(&self, (shop, id): (ShopId, &str), ask: &Ask) -> Result<bool> {
        self.run(&RENEW, shop, json!({ "id": id, "ask": ask.0, "lease": LEASE_MILLIS })).await
    }
}
