//! A client that records its calls, and may be an unruly one.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tonic::Status;

use crate::fleet::{Fleet, SERVERS};
use crate::history::{Answer, Call, Span, Story, now};
use crate::rpc::{Page, Rpc};

const DEADLINE: Duration = Duration::from_secs(4);
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// No fault lasts this long.
pub const GIVE_UP: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// Waits for each answer, from any server.
    Steady,
    /// The same, from one server.
    Loyal(usize),
    /// Now and then cancels a call, or sends it to two servers at once.
    Unruly,
}

pub struct Caller {
    fleet: Arc<Fleet>,
    manner: Manner,
    rng: SmallRng,
}

impl Caller {
    pub fn new(fleet: &Arc<Fleet>, manner: Manner, seed: u64) -> Self {
        Self { fleet: Arc::clone(fleet), manner, rng: SmallRng::seed_from_u64(seed) }
    }

    fn server(&mut self) -> usize {
        match self.manner {
            Manner::Loyal(server) => server,
            _ => self.rng.random_range(0..SERVERS),
        }
    }

    /// Sends the request, whatever comes of it.
    pub async fn attempt<Q: Rpc>(&mut self, request: &Q, story: &mut Story<Q>) -> Answer<Q::Reply> {
        let (mut deadline, mut polls, mut patience) = (DEADLINE, usize::MAX, DEADLINE);
        if self.manner == Manner::Unruly {
            // From 0.1 to 400 ms, so that it ends at any stage of a call, on any machine.
            let moment =
                Duration::from_micros(100).mul_f64(self.rng.random_range(0.0..12.0f64).exp2());
            match self.rng.random_range(0..100) {
                0 => polls = self.rng.random_range(1..=3),
                1 | 2 => patience = moment,
                3 => deadline = moment,
                4 => story.push(self.send_twin(request)),
                _ => {}
            }
        }
        let (server, start) = (self.server(), now());
        let sent = cancel_after(polls, self.fleet.send(server, request, deadline));
        let sent = tokio::time::timeout(patience, sent).await.ok().flatten();
        let sent = sent.unwrap_or_else(|| Err(Status::cancelled("the caller gave up")));
        let span = Span { start, end: now() };
        let answer = self.fleet.answer(request, sent);
        story.push(Call { span, request: request.clone(), answer: answer.clone() });
        answer
    }

    /// Sends a copy that nobody waits for.
    fn send_twin<Q: Rpc>(&mut self, request: &Q) -> Call<Q> {
        let call =
            Call { span: Span::at(now()), request: request.clone(), answer: Answer::Unknown };
        let (fleet, server, request) = (Arc::clone(&self.fleet), self.server(), request.clone());
        tokio::spawn(async move {
            fleet.answer(&request, fleet.send(server, &request, DEADLINE).await);
        });
        call
    }

    /// Sends the request until it is answered. `None` is a refusal.
    pub async fn ask<Q: Rpc>(
        &mut self,
        request: &Q,
        story: &mut Story<Q>,
    ) -> Result<Option<Q::Reply>> {
        let start = Instant::now();
        loop {
            match self.attempt(request, story).await {
                Answer::Done(reply) => return Ok(Some(reply)),
                Answer::Refused(_) => return Ok(None),
                Answer::Unknown => ensure!(start.elapsed() < GIVE_UP, "no answer to {request:?}"),
            }
            // The first retry races the call that it repeats.
            if story.iter().rev().nth(1).is_some_and(Call::is_unknown) {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// For a request that goes unrecorded and must succeed.
    pub async fn require<Q: Rpc>(&mut self, request: &Q) -> Result<Q::Reply> {
        let mut story = Vec::new();
        match self.ask(request, &mut story).await? {
            Some(reply) => Ok(reply),
            None => bail!("refused: {:?}", story.last()),
        }
    }

    /// Every page. `request` is given each page's token.
    pub async fn list<T, Q>(&mut self, request: impl Fn(String) -> Q) -> Result<Vec<T>>
    where
        Q: Rpc<Reply = Page<T>>,
    {
        let (mut all, mut token) = self.require(&request(String::new())).await?;
        while !token.is_empty() {
            let page;
            (page, token) = self.require(&request(token)).await?;
            all.extend(page);
        }
        Ok(all)
    }
}

/// Drops `call` the `polls`-th time that it has to wait.
async fn cancel_after<T>(mut polls: usize, call: impl Future<Output = T>) -> Option<T> {
    let mut call = pin!(call);
    poll_fn(|context| {
        polls -= 1;
        match call.as_mut().poll(context) {
            Poll::Pending if polls == 0 => Poll::Ready(None),
            poll => poll.map(Some),
        }
    })
    .await
}
