//! The end of a sale: the holds run out, one cart takes all that is left, and everything is read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use stockhold_proto::v1::event::Change;
use stockhold_proto::v1::*;

use super::Actor;
use super::catalog::SKUS;
use super::feed::Feed;
use crate::history::{Answer, Call, Closing, History, Span, Step, now, time};

const PAGE_SIZE: i32 = 500;
/// More than a shop has of anything.
const EVERYTHING: i32 = 1_000_000;

impl Actor {
    pub(super) async fn close(mut self, feed: Feed) -> Result<History> {
        self.pause(false).await?;
        let open = self.history.reservations().filter(|seen| seen.end_time.is_none());
        let last_expiry = open.map(|seen| time(seen.expire_time)).max().unwrap_or_default();
        tokio::time::sleep(Duration::from_micros((last_expiry - now()).max(0).cast_unsigned()))
            .await;
        self.clear_out().await?;

        let (shop_id, time) = (self.shop_id, now());
        let levels = self.read(&SKUS).await?;
        let locations = ListLocationsRequest { shop_id, ..Default::default() };
        let locations = self.caller.require(&locations).await?;
        self.list_reservations().await?;
        let mut movements = Vec::new();
        for StockLevel { sku, location, .. } in &levels {
            let request = |page_token| ListMovementsRequest {
                shop_id,
                sku: sku.clone(),
                location: location.clone(),
                page_size: PAGE_SIZE,
                page_token,
            };
            movements.extend(self.caller.list(request).await?);
        }
        let events = feed.finish(|events| every_end_is_in(events, &self.history)).await;
        self.history.closing = Closing { time, levels, locations, movements, events };
        Ok(self.history)
    }

    /// Stock that has not come back makes this cart an undersell, and stock that has come back
    /// twice an oversell.
    async fn clear_out(&mut self) -> Result<()> {
        let (id, mut story) = ("clearance", Vec::new());
        let line = |sku: &str| Line { sku: sku.into(), quantity: EVERYTHING, locations: vec![] };
        let reserve = Step::Reserve(ReserveRequest {
            shop_id: self.shop_id,
            reservation_id: id.into(),
            lines: SKUS.map(line).into(),
            ttl: Duration::from_hours(1).try_into().ok(),
            allow_partial: true,
            ..Default::default()
        });
        self.caller.ask(&reserve, &mut story).await?;
        self.caller.ask(&self.release(id, false), &mut story).await?;
        self.history.carts.insert(id.into(), story);
        Ok(())
    }

    /// Ends each cart's story with what the listing has under its id.
    async fn list_reservations(&mut self) -> Result<()> {
        let (shop_id, start) = (self.shop_id, now());
        let request = |page_token| ListReservationsRequest {
            shop_id,
            page_size: PAGE_SIZE,
            page_token,
            ..Default::default()
        };
        let listed = self.caller.list(request).await?;
        let span = Span { start, end: now() };
        let mut listed: HashMap<_, _> =
            listed.into_iter().map(|listed| (listed.reservation_id.clone(), listed)).collect();
        let ids: BTreeSet<_> = self.history.carts.keys().chain(listed.keys()).cloned().collect();
        for id in ids {
            let missing = Answer::Refused(ErrorReason::UnknownReservation);
            let answer = listed.remove(&id).map_or(missing, Answer::Done);
            let request = Step::Get(GetReservationRequest { shop_id, reservation_id: id.clone() });
            self.history.carts.entry(id).or_default().push(Call { span, request, answer });
        }
        Ok(())
    }
}

fn every_end_is_in(events: &[Change], history: &History) -> bool {
    let told = events.iter().filter_map(|event| match event {
        Change::ReservationChanged(told) => Some(end_of(told)),
        _ => None,
    });
    let told: HashSet<_> = told.collect();
    history.reservations().all(|listed| told.contains(&end_of(listed)))
}

fn end_of(reservation: &Reservation) -> (&str, i32, i64) {
    (&reservation.reservation_id, reservation.state, time(reservation.expire_time))
}
