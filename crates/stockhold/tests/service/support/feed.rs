//! Follows a shop's events.

use stockhold_proto::v1::{event::Change, *};
use tonic::Streaming;

use super::{Shop, in_time};

/// An open `WatchEvents` stream, and what it has brought so far.
pub struct Feed {
    stream: Streaming<WatchEventsResponse>,
    pub cursor: String,
    pub reservations: Vec<Reservation>,
    pub movements: Vec<Movement>,
    pub levels: Vec<StockLevel>,
}

impl Shop {
    /// Opens the feed at `cursor`, or from now on for "", and reads its first message.
    pub async fn watch(&self, cursor: &str) -> tonic::Result<Feed> {
        let request = WatchEventsRequest { cursor: cursor.into(), ..Default::default() };
        let mut feed = Feed {
            stream: self.send(request).await?,
            cursor: String::new(),
            reservations: vec![],
            movements: vec![],
            levels: vec![],
        };
        feed.read().await?;
        Ok(feed)
    }
}

impl Feed {
    /// Reads one message; false once the stream has ended.
    pub async fn read(&mut self) -> tonic::Result<bool> {
        let Some(message) = in_time("an event comes", self.stream.message()).await? else {
            return Ok(false);
        };
        assert!(!message.cursor.is_empty(), "a message came without a cursor");
        self.cursor = message.cursor;
        for event in message.events {
            match event.change.unwrap() {
                Change::ReservationChanged(reservation) => self.reservations.push(reservation),
                Change::StockMoved(movement) => self.movements.push(movement),
                Change::LevelChanged(level) => self.levels.push(level),
            }
        }
        Ok(true)
    }

    pub async fn until(&mut self, done: impl Fn(&Self) -> bool) {
        while !done(self) {
            assert!(self.read().await.unwrap(), "the feed ended");
        }
    }

    /// Reads all that has happened so far, by causing one more event and waiting for that.
    pub async fn catch_up(&mut self, shop: &Shop) {
        let marker = format!("marker-{:x}", rand::random::<u64>());
        shop.release(&marker).await.unwrap();
        self.until(|feed| feed.reservations.iter().any(|r| r.reservation_id == marker)).await;
        self.reservations.retain(|r| !r.reservation_id.starts_with("marker-"));
    }
}
