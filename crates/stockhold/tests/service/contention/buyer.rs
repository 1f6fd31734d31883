//! A buyer who tries one cart after another, and notes when each call was in flight.

use std::{collections::VecDeque, time::Instant};

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::history::*;
use crate::support::*;

/// The `ttl` of carts that are left to run out.
const BRIEF: Duration = Duration::from_millis(150);

struct Hold {
    id: String,
    units: Units,
    taken: Window,
}

pub struct Buyer<'a> {
    shops: &'a [Shop],
    rng: StdRng,
    /// Oldest first.
    live: VecDeque<Hold>,
    /// Holds that have surely expired, or will have by the time given, and may yet be paid for.
    lapsed: VecDeque<(Hold, Instant)>,
    pub history: History,
}

impl<'a> Buyer<'a> {
    pub fn new(seed: u64, shops: &'a [Shop]) -> Self {
        let (live, lapsed, history) = Default::default();
        Self { shops, rng: StdRng::seed_from_u64(seed), live, lapsed, history }
    }

    /// Tries a cart. Unless things are `still`, it may be left to expire and an older one may end.
    pub async fn try_cart(&mut self, id: String, still: bool) {
        let routes = [("x", [1, 0]), ("y", [0, 1]), ("x,y", [1, 1]), ("y,x", [1, 1])];
        let &(route, locations) = routes.choose(&mut self.rng).unwrap();
        let &quantity = [1, 1, 1, 2, 2, 3, 5, 8].choose(&mut self.rng).unwrap();
        let brief = !still && self.rng.random_bool(0.1);
        let ttl = ttl(if brief { BRIEF } else { HOUR });
        let request = ReserveRequest { ttl, ..cart(&id, &format!("A@{route}:{quantity}")) };

        let (mut answer, call) = self.call(request).await;
        if brief && answer.reason() == "RESERVATION_EXPIRED" {
            // The first try was granted but not answered, and the hold ran out before the next.
            let get = GetReservationRequest { reservation_id: id.clone(), ..Default::default() };
            (answer, _) = self.call(get).await;
        }
        if let Ok(reservation) = &answer {
            let hold = Hold { id, units: units(reservation), taken: call };
            assert_eq!(hold.units[0] + hold.units[1], i64::from(quantity));
            assert!((0..2).all(|n| hold.units[n] == 0 || locations[n] == 1), "{reservation:?}");
            if brief {
                self.lapse(
                    hold,
                    Window { earliest: call.earliest + BRIEF, latest: call.latest + BRIEF },
                );
            } else {
                self.live.push_back(hold);
            }
        } else {
            assert_eq!(answer.reason(), "INSUFFICIENT_STOCK", "{answer:?}");
            let [(0, offered)] = answer.shortages()[..] else { panic!("{answer:?}") };
            assert!(offered < quantity, "{answer:?}");
            self.history.refusals.push(Refusal { call, locations, offered: offered.into() });
        }

        if !still && self.rng.random_bool(0.2) {
            self.end_a_hold().await;
        }
        if !still && self.rng.random_bool(0.02) {
            self.pay_late().await;
        }
    }

    /// Ends every hold that is still live.
    pub async fn finish(&mut self) {
        while !self.live.is_empty() {
            self.end_a_hold().await;
        }
    }

    async fn end_a_hold(&mut self) {
        let Some(hold) = self.live.pop_front() else { return };
        match self.rng.random_range(0..10) {
            0..3 => {
                let (answer, _) = self.call(claim(&hold.id)).await;
                assert_eq!(units(&answer.unwrap()), hold.units);
                self.note(&hold, None);
            }
            3..8 => {
                let (answer, call) = self.call(release(&hold.id)).await;
                answer.unwrap();
                self.note(&hold, Some(call));
            }
            _ => {
                let request = ReleaseRequest { keep_claimable: true, ..release(&hold.id) };
                let (answer, call) = self.call(request).await;
                answer.unwrap();
                self.lapse(hold, call);
            }
        }
    }

    async fn pay_late(&mut self) {
        let Some((hold, _)) = self.lapsed.pop_front_if(|(_, by)| *by < Instant::now()) else {
            return;
        };
        let (answer, call) = self.call(claim(&hold.id)).await;
        if let Ok(sale) = &answer {
            assert_eq!(units(sale), hold.units);
            self.note(&Hold { taken: call, ..hold }, None);
        } else {
            assert_eq!(answer.reason(), "RESERVATION_EXPIRED", "{answer:?}");
            // Of a hold split over both locations, the answer does not say which was short.
            if hold.units.contains(&0) {
                let (locations, offered) = (hold.units.map(i64::signum), answer.shortages()[0].1);
                self.history.refusals.push(Refusal { call, locations, offered: offered.into() });
            }
        }
    }

    fn lapse(&mut self, hold: Hold, expiry: Window) {
        self.note(&hold, Some(expiry));
        self.lapsed.push_back((hold, expiry.latest));
    }

    fn note(&mut self, hold: &Hold, freed: Option<Window>) {
        self.history.takings.push(Taking { units: hold.units, taken: hold.taken, freed });
    }

    /// Calls either server, and again after `UNAVAILABLE`, as the contract tells a client to.
    async fn call<R: Rpc + Clone>(&mut self, request: R) -> (tonic::Result<R::Answer>, Window) {
        let (shop, earliest) = (self.shops.choose(&mut self.rng).unwrap(), Instant::now());
        loop {
            let answer = shop.send(request.clone()).await;
            let again = answer.as_ref().is_err_and(|s| s.code() == tonic::Code::Unavailable);
            if !again || earliest.elapsed() > PATIENCE {
                return (answer, Window { earliest, latest: Instant::now() });
            }
        }
    }
}

fn units(reservation: &Reservation) -> Units {
    ["x", "y"].map(|location| {
        let there = reservation.allocations.iter().filter(|a| a.location == location);
        there.map(|allocation| i64::from(allocation.quantity)).sum()
    })
}
