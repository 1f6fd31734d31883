//! A reader of a shop's events that resumes from its cursor, on any server, whenever it is cut off.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use stockhold_proto::v1::stock_service_client::StockServiceClient;
use stockhold_proto::v1::{WatchEventsRequest, event::Change};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::caller::GIVE_UP;
use crate::fleet::{Fleet, SERVERS};

/// A stream that is silent for this long may be a frozen server's.
const SILENCE: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(100);

pub struct Feed {
    events: watch::Receiver<Vec<Change>>,
    _reader: AbortOnDropHandle<()>,
}

impl Feed {
    /// Returns once the reader has its first cursor.
    pub async fn follow(fleet: Arc<Fleet>, shop_id: i64) -> Result<Self> {
        let (sender, mut events) = watch::channel(Vec::new());
        let reader = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut request = WatchEventsRequest { shop_id, cursor: String::new() };
            for server in (0..SERVERS).cycle().skip(shop_id as usize % SERVERS) {
                // However a stream ends, the check of the events shows what it has lost.
                let _ = read(&fleet, server, &mut request, &sender).await;
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }));
        timeout(GIVE_UP, events.changed()).await.context("WatchEvents gave no cursor")??;
        Ok(Self { events, _reader: reader })
    }

    /// The events so far, once they are `complete` or it is clear that they never will be.
    pub async fn finish(mut self, complete: impl Fn(&[Change]) -> bool) -> Vec<Change> {
        let _ = timeout(GIVE_UP, self.events.wait_for(|events| complete(events))).await;
        self.events.borrow().clone()
    }
}

async fn read(
    fleet: &Fleet,
    server: usize,
    request: &mut WatchEventsRequest,
    events: &watch::Sender<Vec<Change>>,
) -> Result<Infallible> {
    let mut stock = StockServiceClient::new(fleet.channel(server)?);
    let mut stream = timeout(SILENCE, stock.watch_events(request.clone())).await??.into_inner();
    loop {
        let message = timeout(SILENCE, stream.message()).await??.context("the stream ended")?;
        request.cursor = message.cursor;
        let changes = message.events.into_iter().filter_map(|event| event.change);
        events.send_modify(|events| events.extend(changes));
    }
}
