//! A bounded queue that deals out batches fairly among shops.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use parking_lot::Mutex;
use stockhold_core::{Action, ShopId};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::Job;
use super::pace::Pace;

/// Requests in a batch. By this size a commit's cost has long been spread thin.
const BATCH_JOBS: usize = 512;
/// A batch is closed at this [`weight`]: some 2,000 lines.
const BATCH_WEIGHT: usize = 512 << 10;
/// The [`weight`] that may wait in a queue: some 30,000 lines, which is a few seconds of work.
/// With more, callers would time out in the queue instead of being refused at once.
const WAITING_WEIGHT: usize = 8 << 20;
/// A shop with fewer waiting than this is let into a full queue, up to twice its limits, so that
/// one shop's sale sheds no other shop's checkouts.
const SHOP_ALLOWANCE: usize = 32;

/// A shop's requests lag once the first of at least [`SHOP_ALLOWANCE`] is this old.
const LAG: Duration = Duration::from_millis(250);
const RECHECK: Duration = Duration::from_millis(20);

/// A request's bytes, plus a charge for the rows that each line costs.
fn weight(job: &Job) -> usize {
    let size = match &job.request.action {
        Action::Claim { partial: Some(units), .. } => units.len() * 512,
        action => action.cart().map_or(0, |cart| cart.bytes() + cart.lines.len() * 224),
    };
    size + job.request.id.len()
}

pub struct Limits {
    pub waiting: usize,
    /// The backlog from which a shop may be in a second batch while its first is under way.
    pub parallel_from: usize,
}

#[derive(Default)]
struct Shop {
    jobs: VecDeque<Job>,
    /// Batches under way that have jobs of this shop.
    batches: usize,
    /// Whether the job that was dealt last had met a stuck row.
    blocked: bool,
}

impl Shop {
    fn is_free(&self, limits: &Limits) -> bool {
        self.batches == 0 || self.jobs.len() >= limits.parallel_from
    }
}

#[derive(Default)]
struct State {
    shops: HashMap<ShopId, Shop>,
    /// The shops with jobs, longest unserved first.
    turns: VecDeque<ShopId>,
    jobs: usize,
    weight: usize,
    /// When the latest job came, and since when the next batch could have started.
    latest: Option<Instant>,
    ready_since: Option<Instant>,
    /// Requests in the next batch, if trouble has made that fewer than [`BATCH_JOBS`].
    batch_jobs: Option<usize>,
}

impl State {
    fn waiting(&self, shop: ShopId) -> usize {
        self.shops.get(&shop).map_or(0, |shop| shop.jobs.len())
    }

    fn add(&mut self, job: Job, push: fn(&mut VecDeque<Job>, Job)) {
        self.jobs += 1;
        self.latest = self.latest.max(Some(job.queued));
        self.weight += weight(&job);
        let shop = self.shops.entry(job.request.shop).or_default();
        if shop.jobs.is_empty() {
            self.turns.push_back(job.request.shop);
        }
        push(&mut shop.jobs, job);
    }
}

pub struct Queue {
    limits: Limits,
    state: Mutex<State>,
    wake: Notify,
    pace: Arc<Pace>,
}

/// Keeps a batch's shops out of other batches until it is dropped.
pub struct Turn<'a> {
    queue: &'a Queue,
    shops: HashSet<ShopId>,
    requests: usize,
    began: Instant,
}

impl Queue {
    pub fn new(limits: Limits, pace: Arc<Pace>) -> Self {
        Self { limits, pace, state: Mutex::default(), wake: Notify::new() }
    }

    /// Whether the queue is half full and this shop has a part in that, or many small shops have
    /// nearly used up their allowance.
    pub fn is_behind(&self, shop: ShopId) -> bool {
        let state = self.state.lock();
        self.has_reached(&state, if state.waiting(shop) < SHOP_ALLOWANCE { 3 } else { 1 })
    }

    /// Whether so many `halves` of a limit are reached.
    fn has_reached(&self, state: &State, halves: usize) -> bool {
        2 * state.jobs >= halves * self.limits.waiting
            || 2 * state.weight >= halves * WAITING_WEIGHT
    }

    /// How many batches the shop should have under way in the lane before this one.
    ///
    /// None while its requests here come faster than they are served, of which a stuck row is no
    /// sign. One while it has any here, since a second would cost more and end no checkout sooner.
    pub fn takes_batches(&self, shop: ShopId) -> usize {
        let state = self.state.lock();
        let Some(Shop { jobs, blocked, .. }) = state.shops.get(&shop) else { return usize::MAX };
        let lags = jobs.len() >= SHOP_ALLOWANCE
            && !blocked
            && !jobs[0].blocked
            && jobs[0].queued.elapsed() > LAG;
        usize::from(!lags)
    }

    /// Sets the most requests in a batch, given the present figure.
    pub fn limit_batches(&self, limit: impl FnOnce(usize) -> usize) {
        let most = &mut self.state.lock().batch_jobs;
        *most = Some(limit(most.unwrap_or(BATCH_JOBS)).clamp(1, BATCH_JOBS));
    }

    pub fn is_full(&self, shop: ShopId) -> bool {
        let state = self.state.lock();
        self.has_reached(&state, if state.waiting(shop) < SHOP_ALLOWANCE { 4 } else { 2 })
    }

    pub fn add(&self, job: Job) {
        let (mut state, id) = (self.state.lock(), job.request.shop);
        state.add(job, VecDeque::push_back);
        if state.shops[&id].is_free(&self.limits) {
            self.wake.notify_one();
        }
    }

    /// Puts jobs that were admitted before at the head of their shops' lines.
    pub fn resume(&self, jobs: Vec<Job>) {
        self.readmit(jobs.into_iter().rev(), VecDeque::push_front);
    }

    /// Puts jobs that were admitted to another lane behind those that wait in this one.
    pub fn forward(&self, jobs: Vec<Job>) {
        let queued = Instant::now();
        self.readmit(jobs.into_iter().map(|job| Job { queued, ..job }), VecDeque::push_back);
    }

    fn readmit(&self, jobs: impl ExactSizeIterator<Item = Job>, push: fn(&mut VecDeque<Job>, Job)) {
        if jobs.len() > 0 {
            let mut state = self.state.lock();
            jobs.for_each(|job| state.add(job, push));
            self.wake.notify_one();
        }
    }

    /// Waits until there is work, and takes whatever is there: a lone request waits for no other.
    /// The jobs of a batch are on one shard, and no two have the same id.
    pub async fn next_batch(&self, most_batches: impl Fn(ShopId) -> usize) -> (Vec<Job>, Turn<'_>) {
        loop {
            if let Some(pause) = self.gathering() {
                // Whether the time is up or a request has come, the queue is looked at again.
                let _ = timeout(pause, self.wake.notified()).await;
                continue;
            }
            let (jobs, shops) = self.deal(&most_batches);
            let turn = Turn::new(self, shops, jobs.len());
            if !jobs.is_empty() {
                return (jobs, turn);
            }
            drop(turn);
            if self.state.lock().jobs == 0 {
                self.wake.notified().await;
            } else {
                // Nothing announces that a shop is no longer held back.
                let _ = timeout(RECHECK, self.wake.notified()).await;
            }
        }
    }

    fn gathering(&self) -> Option<Duration> {
        let mut state = self.state.lock();
        state.shops.values().find(|shop| shop.batches == 0)?;
        let since = *state.ready_since.get_or_insert_with(Instant::now);
        self.pace.pause(state.jobs, since, state.latest?)
    }

    fn deal(&self, most_batches: impl Fn(ShopId) -> usize) -> (Vec<Job>, HashSet<ShopId>) {
        let state = &mut *self.state.lock();
        state.ready_since = None;
        let mut batch: Vec<Job> = Vec::new();
        let mut shops = HashSet::new();
        let (mut ids, mut repeats, mut passed_over) = (HashSet::new(), Vec::new(), Vec::new());
        let mut batch_weight = 0;
        while batch.len() + repeats.len() < state.batch_jobs.unwrap_or(BATCH_JOBS)
            && batch_weight < BATCH_WEIGHT
            && let Some(id) = state.turns.pop_front()
        {
            let shop = state.shops.get_mut(&id).expect("a shop in turn has jobs");
            let joins = shops.contains(&id) || {
                let next = &shop.jobs[0];
                let mixes =
                    |first: &Job| first.shard == next.shard && !first.blocked && !next.blocked;
                shop.is_free(&self.limits)
                    && batch.first().is_none_or(mixes)
                    && shop.batches < most_batches(id)
            };
            if !joins {
                passed_over.push(id);
                continue;
            }
            let job = shop.jobs.pop_front().expect("a shop in turn has jobs");
            shop.batches += usize::from(shops.insert(id));
            shop.blocked = job.blocked;
            if !shop.jobs.is_empty() {
                state.turns.push_back(id);
            }
            state.jobs -= 1;
            state.weight -= weight(&job);
            // A caller whose deadline has passed is gone, and MySQL never hears of its request.
            if job.reply.is_closed() {
                continue;
            }
            if ids.insert(ids.hasher().hash_one(job.request.key())) {
                batch_weight += weight(&job);
                batch.push(job);
            } else {
                repeats.push(job);
            }
        }
        if !batch.is_empty() && state.turns.len() + passed_over.len() > 0 {
            self.wake.notify_one();
        }
        passed_over.into_iter().rev().for_each(|id| state.turns.push_front(id));
        repeats.into_iter().rev().for_each(|job| state.add(job, VecDeque::push_front));
        (batch, shops)
    }
}

impl<'a> Turn<'a> {
    fn new(queue: &'a Queue, shops: HashSet<ShopId>, requests: usize) -> Self {
        if requests > 0 {
            queue.pace.began();
        }
        Self { queue, shops, requests, began: Instant::now() }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        if self.requests > 0 {
            self.queue.pace.ended(self.requests, self.began);
        }
        for id in &self.shops {
            let shop = state.shops.get_mut(id).expect("a shop is kept while it is in a batch");
            shop.batches -= 1;
            if !shop.jobs.is_empty() {
                // They came while the shop was busy, and so woke nobody.
                self.queue.wake.notify_one();
            } else if shop.batches == 0 {
                state.shops.remove(id);
            }
        }
    }
}
