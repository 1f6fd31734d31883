//! The load driver. It knows only the gRPC contract.

pub mod command;
mod connection;
mod outcome;
mod remote;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::SmallRng};
use stockhold_proto::v1::{ClaimRequest, ReleaseRequest};
use tokio::{sync::Semaphore, task::JoinSet};
use tonic::Status;

use self::connection::{Caller, Connection, Frame, Method};
pub use self::outcome::{Latency, Outcome};
pub use self::remote::{Remote, Transport};
use crate::workload::{Carts, Workload};

/// Below the 200 streams that many HTTP/2 servers allow a connection.
const CLIENTS_PER_CONNECTION: usize = 128;
/// A cart not done this long after it was due has failed.
const PATIENCE: Duration = Duration::from_secs(30);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

/// What a client does with a cart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Steps {
    /// Reserve, then Claim.
    Checkout,
    /// Reserve, then Release four carts in five and Claim the fifth.
    MostlyRelease,
    /// Reserve only.
    Reserve,
    /// Claim what a run with the same seed reserved.
    Claim,
    /// Reserve, and expect INSUFFICIENT_STOCK.
    Refusal,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub workload: Workload,
    pub steps: Steps,
    pub clients: usize,
    /// Carts arriving each second. Without it, a client starts a cart when its last one ends.
    pub rate: Option<f64>,
    /// At a fixed rate, carts are started no more often than this, and those that are due together.
    pub tick: Duration,
    /// No cart arrives after this long, or after `max_carts` have.
    pub duration: Duration,
    pub max_carts: u64,
    /// Decides the ids and the carts. Without it they are new to the server.
    pub seed: Option<u64>,
    /// When every hold is to end. Without it, the server's default applies.
    pub expire_at: Option<Instant>,
}

impl Plan {
    /// Checkouts in a closed loop.
    pub fn new(workload: Workload, clients: usize, duration: Duration) -> Self {
        let steps = Steps::Checkout;
        Self {
            workload,
            steps,
            clients,
            rate: None,
            tick: Duration::ZERO,
            duration,
            max_carts: u64::MAX,
            seed: None,
            expire_at: None,
        }
    }

    pub async fn run(self, remote: &Remote) -> anyhow::Result<Outcome> {
        self.run_until(remote, std::future::pending()).await
    }

    /// Ends early when `stop` completes. Carts under way are always finished.
    pub async fn run_until(
        mut self,
        remote: &Remote,
        stop: impl Future<Output = ()>,
    ) -> anyhow::Result<Outcome> {
        let mut connections = Vec::new();
        let each = self.clients.div_ceil(CLIENTS_PER_CONNECTION * remote.addresses.len());
        for address in remote.addresses.iter().cycle().take(each * remote.addresses.len()) {
            connections.push(Connection::open(remote, address).await?);
        }
        if let Some(rate) = self.rate {
            self.max_carts = self.max_carts.min((rate * self.duration.as_secs_f64()).ceil() as u64);
        }
        let run = Arc::new(Run {
            plan: self,
            carts: Mutex::new(self.workload.carts()),
            seed: self.seed.unwrap_or_else(rand::random),
            start: Instant::now(),
            next_cart: AtomicU64::new(0),
            arrivals: Semaphore::new(0),
            stopped: AtomicBool::new(false),
            outcome: Mutex::default(),
        });

        let mut clients = JoinSet::new();
        for connection in connections.iter().cycle().take(self.clients) {
            clients.spawn(run.clone().client(connection.caller().await));
        }
        if self.rate.is_some() {
            let run = run.clone();
            std::thread::spawn(move || run.announce_arrivals());
        }
        tokio::select! {
            _ = clients.join_all() => {}
            () = run.show_progress() => {}
            () = run.stop_after(stop) => {}
        }

        let mut outcome = std::mem::take(&mut *run.outcome.lock());
        outcome.seconds = run.start.elapsed().as_secs_f64();
        outcome.rate = outcome.successes as f64 / outcome.seconds;
        Ok(outcome)
    }
}

struct Run {
    plan: Plan,
    /// One for all clients, so that it stays in the cache.
    carts: Mutex<Carts>,
    seed: u64,
    start: Instant,
    next_cart: AtomicU64,
    /// At a fixed rate: a permit for each cart that is due and not yet started.
    arrivals: Semaphore,
    stopped: AtomicBool,
    outcome: Mutex<Outcome>,
}

impl Run {
    async fn client(self: Arc<Self>, mut caller: Caller) {
        while let Some((number, due)) = self.next_cart().await {
            self.outcome.lock().record_start(self.start.elapsed());
            let steps = self.take_steps(&mut caller, number);
            let result = tokio::time::timeout_at((due + PATIENCE).into(), steps)
                .await
                .unwrap_or_else(|_| Err(Status::deadline_exceeded("no answer")));
            let now = Instant::now();
            self.outcome.lock().record(result, now - due, now - self.start);
        }
    }

    /// A cart's number, and the time from which its latency counts. At a fixed rate that is when
    /// it was due, so the wait for a free client is charged to the server.
    async fn next_cart(&self) -> Option<(u64, Instant)> {
        if self.plan.rate.is_some()
            && let Ok(arrival) = self.arrivals.acquire().await
        {
            arrival.forget();
        }
        let number = self.next_cart.fetch_add(1, Relaxed);
        let due = self.due(number);
        let open = number < self.plan.max_carts
            && due - self.start < self.plan.duration
            && !self.stopped.load(Relaxed);
        open.then_some((number, due))
    }

    fn due(&self, number: u64) -> Instant {
        let scheduled = |rate| self.start + Duration::from_secs_f64(number as f64 / rate);
        self.plan.rate.map_or_else(Instant::now, scheduled)
    }

    /// Runs on a thread of its own: tokio's timers round up to a millisecond, which would show
    /// in every latency.
    fn announce_arrivals(&self) {
        for number in (0..self.plan.max_carts).take_while(|_| !self.stopped.load(Relaxed)) {
            let wait = self.due(number).saturating_duration_since(Instant::now());
            if !wait.is_zero() {
                std::thread::sleep(wait.max(self.plan.tick));
            }
            self.arrivals.add_permits(1);
        }
        self.arrivals.close();
    }

    /// A cart's Reserve, and its Claim.
    fn draw(&self, number: u64) -> (Frame, ClaimRequest) {
        let mut carts = self.carts.lock();
        let cart = carts.draw(&mut SmallRng::seed_from_u64(self.seed.rotate_left(32) ^ number));
        let left = self.plan.expire_at.map(|at| at.saturating_duration_since(Instant::now()));
        cart.ttl = left.and_then(|left| prost_types::Duration::try_from(left).ok());
        let (shop_id, reservation_id) = (cart.shop_id, cart.reservation_id.clone());
        (Frame::of(cart), ClaimRequest { shop_id, reservation_id, ..Default::default() })
    }

    async fn take_steps(&self, caller: &mut Caller, number: u64) -> Result<(), Status> {
        let (cart, claim) = self.draw(number);
        match self.plan.steps {
            Steps::MostlyRelease if !number.is_multiple_of(5) => {
                caller.call(Method::Reserve, cart).await?;
                let ClaimRequest { shop_id, reservation_id, .. } = claim;
                let release = ReleaseRequest { shop_id, reservation_id, keep_claimable: false };
                caller.call(Method::Release, Frame::of(&release)).await
            }
            Steps::Checkout | Steps::MostlyRelease => {
                caller.call(Method::Reserve, cart).await?;
                caller.call(Method::Claim, Frame::of(&claim)).await
            }
            Steps::Reserve => caller.call(Method::Reserve, cart).await,
            Steps::Claim => caller.call(Method::Claim, Frame::of(&claim)).await,
            Steps::Refusal => match caller.call(Method::Reserve, cart).await {
                Err(status) if status.message().starts_with("INSUFFICIENT_STOCK:") => Ok(()),
                Err(status) => Err(status),
                Ok(()) => Err(Status::ok("the cart was held")),
            },
        }
    }

    /// Never returns.
    async fn stop_after(&self, stop: impl Future<Output = ()>) {
        stop.await;
        self.stopped.store(true, Relaxed);
        std::future::pending().await
    }

    /// Never returns. The bar is drawn only on a terminal.
    async fn show_progress(&self) {
        const STEPS: f64 = 1_000.0;
        let style = ProgressStyle::with_template("{bar:30} {elapsed} {msg}").expect("it parses");
        let bar = ProgressBar::new(STEPS as u64).with_style(style);
        loop {
            tokio::time::sleep(PROGRESS_INTERVAL).await;
            let by_time = self.start.elapsed().div_duration_f64(self.plan.duration);
            let by_carts = self.next_cart.load(Relaxed) as f64 / self.plan.max_carts as f64;
            bar.set_position((by_time.max(by_carts) * STEPS) as u64);
            let outcome = self.outcome.lock();
            bar.set_message(format!("{} done, {} failed", outcome.successes, outcome.failed()));
        }
    }
}
