//! The answers that Redis gives by itself.

use stockhold_core::{Action, Reservation, ShopId, State, Time};
use stockhold_store::ShopMode;

use crate::follow::Grant;
use crate::predict::{Case, Places, Prediction};
use crate::redis::Record;
use crate::{Bridge, Result};

impl Bridge {
    /// Answers a repeat, or a request that the reservation's state rules out, if Redis is sure of
    /// that state. MySQL must not get it then: arriving late, it might be carried out after all.
    pub(crate) async fn answer_unchanged(
        &self,
        mode: ShopMode,
        (id, action): (&str, &Action),
        record: &Record,
    ) -> Result<Option<Reservation>> {
        let Some(view) = &record.view else { return Ok(None) };
        let request = (mode.shop, id, action);
        let prediction = self.predict(request, Some(view), &Places::new(), record.read_at);
        let Prediction::Unchanged(answer) = prediction else { return Ok(None) };
        let is_sure =
            view.ended_at().is_some() || self.redis.is_sure(mode, record.revision, view).await?;
        Ok(is_sure.then_some(answer).transpose()?)
    }

    /// For when MySQL is slow or away. `None` if only MySQL can answer.
    pub(crate) async fn answer_alone(
        &self,
        mode: ShopMode,
        grant: &Grant,
    ) -> Result<Option<Reservation>> {
        if grant.takes_less {
            return Ok(None);
        }
        let Grant { shop, ref id, ref action, ref want, ref record, .. } = *grant;
        let (now, skus) = (grant.consent.at, want.skus());
        let view = record.view.clone().map(|view| view.seen_at(now));
        let items = self.redis.items(shop, &skus).await?;
        let places = skus.into_iter().zip(items).map(|(sku, item)| (sku, item.places)).collect();
        let answer = match self.predict((shop, id, action), view.as_ref(), &places, now) {
            Prediction::Changed(answer) | Prediction::Unchanged(Ok(answer)) => answer,
            Prediction::Unchanged(Err(_)) | Prediction::Unknown => return Ok(None),
        };
        let revives = view.as_ref().is_some_and(|view| view.state == State::Expired)
            && matches!(answer.state, State::Held | State::Claimed);
        if revives && !can_revive(grant, &answer, &places) {
            return Ok(None);
        }
        let ask = (&grant.ask, grant.revision());
        Ok(self.redis.promise(mode, ask, view.as_ref(), &answer).await?.then_some(answer))
    }

    fn predict(
        &self,
        (shop, id, action): (ShopId, &str, &Action),
        view: Option<&Reservation>,
        places: &Places,
        now: Time,
    ) -> Prediction {
        let max_hold = self.store.settings().max_hold;
        Case { shop, id, action, view, places, now, max_hold }.predict()
    }
}

/// Whether the units that an expired hold has taken from the counters are all that MySQL will need.
fn can_revive(grant: &Grant, answer: &Reservation, places: &Places) -> bool {
    // It needs them at the same locations as before.
    let is_in_place = answer.allocations().iter().all(|units| {
        places.get(answer.sku(units)).is_some_and(|open| *open == [units.location_name.as_str()])
    });
    // Paying for the hold itself takes the whole of each cart that it has had.
    let is_whole = answer.contents.version == 1 && answer.contents.sold.is_none();
    is_in_place && (is_whole || !grant.record.owed)
}
