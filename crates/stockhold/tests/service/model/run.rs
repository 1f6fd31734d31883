//! One seed's run: each call goes to a server and to the model, and their answers must agree.

use std::{collections::BTreeSet, fmt::Debug, thread};

use ReservationState::{Claimed, Expired, Held, Released};
use itertools::Itertools;
use rand::{SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::{books::*, generate::*};
use crate::support::*;

pub struct Run {
    rng: StdRng,
    /// The same shop on each server. Its id is the seed.
    shops: Vec<Shop>,
    pub books: Books,
    calls: Vec<Call>,
    /// Each RPC with each way that it has ended, as in `Claim NOT_HELD`.
    pub outcomes: BTreeSet<String>,
}

impl Run {
    pub fn new(seed: u32, servers: &[Server]) -> Self {
        Self {
            rng: StdRng::seed_from_u64(seed.into()),
            shops: servers.iter().map(|server| server.shop(seed.into())).collect(),
            books: Books { shop_id: seed.into(), ..Default::default() },
            calls: vec![],
            outcomes: BTreeSet::new(),
        }
    }

    pub fn shop(&mut self) -> Shop {
        self.shops.choose(&mut self.rng).unwrap().clone()
    }

    /// Makes one call, and then compares every level.
    pub async fn step(&mut self) {
        let call = Generator { rng: &mut self.rng, books: &self.books, past: &self.calls }.call();
        self.calls.push(call.clone());
        let shop = self.shop();
        let reason = perform(&shop, &mut self.books, &call).await;
        let rpc = format!("{call:?}").split('(').next().unwrap().to_owned();
        self.outcomes.insert(format!("{rpc} {reason}"));

        let levels = self.shop().list(ListStockRequest::default()).await.unwrap();
        self.books.clock.extend(levels.first().map(|level| instant(level.read_time)));
        assert_eq!(Ok(timeless(levels)), self.books.list_stock(""), "levels after the call");
    }

    /// Compares all that is stored.
    pub async fn compare_records(&mut self) {
        let shop = self.shop();
        perform(&shop, &mut self.books, &Call::ListReservations(Default::default())).await;
        for (sku, location) in self.books.levels.keys().cloned().collect_vec() {
            let request = ListMovementsRequest { sku, location, ..Default::default() };
            perform(&shop, &mut self.books, &Call::ListMovements(request)).await;
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- seed {}, step {}", self.books.shop_id, self.calls.len());
            self.calls.iter().tail(5).for_each(|call| eprintln!("{call:?}"));
        }
    }
}

/// Returns how the call ended.
async fn perform(shop: &Shop, books: &mut Books, call: &Call) -> String {
    match call {
        Call::Reserve(request) => {
            let id = &request.reservation_id;
            let is_new = !books.holds.contains_key(id);
            let reason = checkout(shop, books, request, Books::reserve).await;
            if is_new && reason == "OK" && request.ttl == ttl(MOMENT) {
                eventually("the hold runs out", async || shop.state(id).await == Expired).await;
                books.run_out(id);
            }
            reason
        }
        Call::Claim(request) => checkout(shop, books, request, Books::claim).await,
        Call::Release(request) => checkout(shop, books, request, Books::release).await,
        Call::Extend(request) => checkout(shop, books, request, Books::extend).await,
        Call::Amend(request) => checkout(shop, books, request, Books::amend).await,
        Call::GetReservation(id) => {
            let hold = books.hold_in(id, &[Held, Expired, Claimed, Released]);
            agree(shop.get(id).await, hold.map(|hold| hold.shown))
        }
        Call::ListReservations(request) => {
            agree(shop.list(request.clone()).await, Ok(books.list_reservations(request)))
        }
        Call::SetStock(request) => {
            let answer = shop.send(request.clone()).await;
            agree(answer.map(|a| (timeless(a.levels), a.superseded)), books.set_stock(request))
        }
        Call::AdjustStock(request) => {
            let answer = shop.send(request.clone()).await;
            agree(answer.map(|a| (timeless(a.levels), a.superseded)), books.adjust_stock(request))
        }
        Call::SetPolicy(request) => {
            let answer = shop.send(request.clone()).await;
            agree(answer.map(|a| timeless(a.levels)), books.set_policy(request))
        }
        Call::PutLocation(change) => {
            let answer = shop.send(location(&change.name, change.priority, change.paused)).await;
            agree(answer, Ok(books.put_location(change)))
        }
        Call::GetStock(request) => {
            if let Ok(first_page) = shop.send(request.clone()).await {
                let unknown = request.skus.iter().unique().filter(|sku| !books.knows(sku));
                assert_eq!(first_page.unknown_skus, unknown.cloned().collect_vec());
            }
            let levels = shop.list(request.clone()).await.map(timeless);
            agree(levels, books.get_stock(&request.skus, &request.locations))
        }
        Call::ListStock(request) => {
            let levels = shop.list(request.clone()).await.map(timeless);
            agree(levels, books.list_stock(&request.location))
        }
        Call::ListLocations(request) => {
            let by_name = books.locations.iter().sorted_by_key(|l| &l.name).cloned().collect();
            agree(shop.list(request.clone()).await, Ok(by_name))
        }
        Call::ListMovements(request) => {
            let history = shop.list(request.clone()).await.map(undated);
            agree(history, books.list_movements(&key(&request.sku, &request.location)))
        }
    }
}

async fn checkout<R: Rpc<Answer = Reservation> + Clone>(
    shop: &Shop,
    books: &mut Books,
    request: &R,
    rule: fn(&mut Books, &R, &Reservation) -> Verdict<Reservation>,
) -> String {
    let answer = shop.send(request.clone()).await;
    let verdict = rule(books, request, &answer.clone().unwrap_or_default());
    agree(answer, verdict)
}

fn agree<T: PartialEq + Debug>(answer: tonic::Result<T>, verdict: Verdict<T>) -> String {
    let refusal =
        Refusal { reason: answer.reason(), shortages: answer.shortages(), entry: answer.entry() };
    let agreed = match (&answer, &verdict) {
        (Ok(answer), Ok(right)) => answer == right,
        (Err(_), Err(right)) => right.contains(&refusal),
        _ => false,
    };
    assert!(
        agreed,
        "\nserver: {:?}\nmodel:  {verdict:?}",
        answer.map_err(|s| (&refusal, s.message().to_owned()))
    );
    refusal.reason
}

fn timeless(levels: Vec<StockLevel>) -> Vec<StockLevel> {
    levels.into_iter().map(|level| StockLevel { read_time: None, ..level }).collect()
}

/// One level's movements without their times, which must be in order.
pub fn undated(history: Vec<Movement>) -> Vec<Movement> {
    assert!(history.is_sorted_by_key(|movement| instant(movement.time)), "{history:?}");
    history.into_iter().map(|movement| Movement { time: None, ..movement }).collect()
}
