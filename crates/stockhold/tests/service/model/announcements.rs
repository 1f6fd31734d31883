//! What the event feed must have said by the end of a run.

use itertools::Itertools;

use super::{books::*, run::undated};
use crate::support::*;

impl Books {
    /// Reads the feed to its end, and compares it with the books.
    pub async fn compare_feed(&self, feed: &mut Feed, shop: &Shop) {
        feed.until(|feed| self.holds.values().all(|hold| is_swept(hold, feed))).await;
        feed.catch_up(shop).await;

        assert!(feed.reservations.iter().all(|r| self.holds.contains_key(&r.reservation_id)));
        for hold in self.holds.values() {
            let told = told_of(hold, feed);
            let states = told.iter().map(|reservation| reservation.state()).collect_vec();
            assert!(fits(&states, &hold.events), "{told:?} is not {:?}", hold.events);
            if hold.shown.end_time.is_some() {
                assert_eq!(told.last(), Some(&&hold.shown));
            }
        }

        let moved: usize = self.levels.values().map(|level| level.history.len()).sum();
        assert_eq!(feed.movements.len(), moved);
        for (at, level) in &self.levels {
            let told = feed.movements.iter().filter(|m| key(&m.sku, &m.location) == *at);
            assert_eq!(undated(told.cloned().collect()), level.history);

            let figures = |level: &StockLevel| (level.unsold, level.held, level.available);
            let latest = feed.levels.iter().rfind(|l| key(&l.sku, &l.location) == *at);
            assert_eq!(latest.map_or((0, 0, 0), figures), figures(&self.show(at)), "{at:?}");
        }
    }
}

fn told_of<'a>(hold: &Hold, feed: &'a Feed) -> Vec<&'a Reservation> {
    feed.reservations.iter().filter(|r| r.reservation_id == hold.shown.reservation_id).collect()
}

/// False while the sweeper still owes an event for a hold that ran out and was left alone.
fn is_swept(hold: &Hold, feed: &Feed) -> bool {
    hold.shown.state() != ReservationState::Expired || !told_of(hold, feed).is_empty()
}

/// Whether `told` is `due`, less some of the events that are not certain.
fn fits(told: &[ReservationState], due: &[Announcement]) -> bool {
    let Some((next, later)) = due.split_first() else { return told.is_empty() };
    (told.first() == Some(&next.state) && fits(&told[1..], later))
        || (!next.certain && fits(told, later))
}
