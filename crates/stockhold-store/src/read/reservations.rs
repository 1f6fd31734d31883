//! Reservations, one or a page at a time.

use std::collections::HashMap;

use itertools::Itertools;
use stockhold_core::{Refusal, Reservation, ShopId, State, Time, limits};

use super::Page;
use crate::budget::within;
use crate::db::{Script, Tag};
use crate::tables::reservations::{self, Outline};
use crate::{Result, Store, tables};

/// Rows that one filtered page looks at before it returns with what it has.
const WINDOW: usize = 5_000;

/// `None` matches everything.
#[derive(Debug, Default)]
pub struct ReservationFilter {
    pub state: Option<State>,
    pub sku: Option<String>,
    pub location: Option<String>,
}

impl Store {
    pub async fn get_reservation(&self, shop: ShopId, id: &str) -> Result<Reservation> {
        Ok(self
            .get_reservations(shop, &[id.to_owned()])
            .await?
            .pop()
            .ok_or(Refusal::UnknownReservation)?)
    }

    /// Those of `ids` that exist, as they stand now.
    pub async fn get_reservations(&self, shop: ShopId, ids: &[String]) -> Result<Vec<Reservation>> {
        let mut script = Script::default();
        let stored = script.select(reservations::read(ids.iter().map(|id| (shop, id.as_str()))));
        let now = script.select(tables::now(shop));
        let answers = self.db.conn(Tag::Read).await?.run(script).await?;
        let (stored, now): (Vec<Reservation>, _) = (answers.rows(stored)?, answers.one(now)?);
        Ok(stored.into_iter().map(|reservation| reservation.seen_at(now)).collect())
    }

    /// In order of id, or of expiry for held ones. A position is the last expiry and id looked at.
    pub async fn list_reservations(
        &self,
        shop: ShopId,
        filter: &ReservationFilter,
        size: usize,
        from: Option<(Time, String)>,
    ) -> Result<Page<Reservation, (Time, String)>> {
        let conn = &mut self.db.conn(Tag::Read).await?;
        let now = conn.fetch_one(tables::now(shop)).await?;
        let (sku, location) = (filter.sku.as_deref(), filter.location.as_deref());
        let names = sku.into_iter().chain(location).collect_vec();
        let (due_at, id) = from.unwrap_or_default();
        let by_expiry = filter.state == Some(State::Held);
        let window = if names.is_empty() && (by_expiry || filter.state.is_none()) {
            size + 1
        } else {
            WINDOW
        };
        let select = if by_expiry {
            reservations::by_expiry(shop, (due_at, id.as_str()).max((now, "")), &names, window)
        } else {
            reservations::by_id(shop, &id, &names, window)
        };
        let outlines: Vec<Outline> = conn.fetch(select).await?;

        let in_state = |state| filter.state.is_none_or(|wanted| wanted == state);
        let likely = outlines
            .iter()
            .enumerate()
            .filter(|(_, row)| row.may_match && in_state(row.state.at(row.due_at, now)));
        let likely = likely.collect_vec();
        let read = within(limits::PAGE_BYTES, likely.iter().take(size), |(_, row)| row.bytes);
        let select = reservations::read(read.iter().map(|(_, row)| (shop, row.id.as_str())));
        let mut stored: HashMap<_, _> = conn
            .fetch::<_, Vec<Reservation>>(select)
            .await?
            .into_iter()
            .map(|it| (it.id.clone(), it))
            .collect();

        let (mut entries, mut bytes, mut examined) = (Vec::new(), 0, 0);
        for (_, row) in read {
            let found = stored.remove(&row.id).map(|it| it.seen_at(now));
            if let Some(reservation) =
                found.filter(|it| in_state(it.state) && it.concerns(sku, location))
            {
                bytes += reservation.bytes();
                if bytes > limits::PAGE_BYTES && !entries.is_empty() {
                    break;
                }
                entries.push(reservation);
            }
            examined += 1;
        }
        let last = match likely.get(examined) {
            Some(&(unread, _)) => outlines.get(unread - 1),
            None => outlines.get(window - 1),
        };
        Ok(Page { entries, next: last.map(|row| (row.due_at, row.id.clone())) })
    }
}
