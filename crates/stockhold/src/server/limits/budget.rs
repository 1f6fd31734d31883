//! Each kind of call has a budget of its own, so that a flood of one kind sheds no other.
//!
//! tower's concurrency limit would not do: it admits a call before its method is known, counts no
//! bytes, and lets go before the answer is sent.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use http_body_util::BodyExt;
use stockhold_store::Error;
use strum::VariantArray;
use tonic::Status;
use tonic::body::Body;

use super::message::Message;
use crate::server::kind::Kind;
use crate::server::wire::status;

/// The calls that may be under way, and the MiB that their requests and unsent answers may fill.
fn allowance(kind: Kind) -> (usize, usize) {
    match kind {
        // Above what the checkout queues hold, since those shed fairly among shops.
        Kind::Hold | Kind::Settle => (32_768, 256),
        // About what their share of the connections works off before callers give up.
        Kind::Read => (1_024, 128),
        Kind::StockWrite => (512, 64),
        // Above the limit on streams, and what that many stalled readers leave unsent.
        Kind::Events => (512, 512),
        Kind::Admin => (64, 16),
        Kind::Reflection => (512, 16),
        // Clients that check health keep a stream open on each connection.
        Kind::Health => (16_384, 32),
    }
}

/// What an unsent answer is charged at least, since it keeps its stream's state alive too.
const SMALLEST_ANSWER: usize = 8 << 10;

struct Meter {
    used: AtomicUsize,
    most: usize,
}

/// A part of a [`Meter`], given back when it is dropped.
struct Share {
    meter: Arc<Meter>,
    amount: usize,
}

impl Share {
    /// Taken whether there is room or not.
    fn of(meter: &Arc<Meter>, amount: usize) -> Self {
        meter.used.fetch_add(amount, Relaxed);
        Self { meter: Arc::clone(meter), amount }
    }

    fn grow(&mut self, more: usize) -> Result<(), Status> {
        let Meter { used, most } = &*self.meter;
        used.try_update(Relaxed, Relaxed, |used| Some(used + more).filter(|sum| sum <= most))
            .map_err(|_| status(Error::Overloaded))?;
        self.amount += more;
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.meter.used.fetch_sub(self.amount, Relaxed);
    }
}

/// The meters of calls and of bytes, by [`Kind`].
pub struct Budgets(Vec<[Arc<Meter>; 2]>);

impl Budgets {
    pub fn new() -> Self {
        let meters = |&kind| {
            let (calls, mebibytes) = allowance(kind);
            [calls, mebibytes << 20].map(|most| Arc::new(Meter { used: 0.into(), most }))
        };
        Self(Kind::VARIANTS.iter().map(meters).collect())
    }

    pub fn admit(&self, kind: Kind) -> Result<Ticket, Status> {
        let [mut call, bytes] = self.0[kind as usize].each_ref().map(|meter| Share::of(meter, 0));
        call.grow(1)?;
        Ok(Ticket { kind, _call: call, bytes })
    }
}

/// One call's part of its budget.
pub struct Ticket {
    kind: Kind,
    _call: Share,
    bytes: Share,
}

impl Ticket {
    pub async fn receive(&mut self, request: Body) -> Result<Message, Status> {
        Message::receive(request, self.kind, |bytes| self.bytes.grow(bytes)).await
    }

    /// Keeps the ticket until the answer ends, and counts each part of the answer until the client
    /// has taken it. The work is done by then, so a full budget refuses only later calls.
    pub fn until_sent(self, answer: Body) -> Body {
        Body::new(answer.map_frame(move |frame| frame.map_data(|data| self.count(data))))
    }

    fn count(&self, data: Bytes) -> Bytes {
        let _share = Share::of(&self.bytes.meter, data.len().max(SMALLEST_ANSWER));
        Bytes::from_owner(Unsent { data, _share })
    }
}

struct Unsent {
    data: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}
