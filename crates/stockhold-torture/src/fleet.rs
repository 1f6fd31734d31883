//! The servers as clients see them.

use std::error::Error;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use stockhold_proto::v1::ErrorReason;
use tonic::transport::Channel;
use tonic::{Code, Status, TimeoutExpired};
use tonic_types::StatusExt;

use crate::history::Answer;
use crate::rpc::Rpc;

pub const SERVERS: usize = 3;
/// h2 closes a connection whose unread small frames fill half of this.
const CONNECTION_WINDOW: u32 = 8 << 20;

#[derive(Default)]
pub struct Fleet {
    channels: [Mutex<Option<Channel>>; SERVERS],
    /// Errors that no fault excuses, such as INTERNAL.
    pub surprises: Mutex<Vec<String>>,
}

impl Fleet {
    pub fn join(&self, server: usize, address: &str) -> Result<()> {
        let endpoint = Channel::from_shared(format!("http://{address}"))?;
        let channel = endpoint.initial_connection_window_size(CONNECTION_WINDOW).connect_lazy();
        *self.channels[server].lock() = Some(channel);
        Ok(())
    }

    /// Forgets the port of a server that has ended, since another program may be given it.
    pub fn leave(&self, server: usize) {
        *self.channels[server].lock() = None;
    }

    pub fn channel(&self, server: usize) -> Result<Channel, Status> {
        self.channels[server].lock().clone().ok_or_else(|| Status::unavailable("no such server"))
    }

    /// One attempt, with the codes that the gRPC specification gives to its failures.
    pub async fn send<Q: Rpc>(
        &self,
        server: usize,
        request: &Q,
        deadline: Duration,
    ) -> Result<Q::Reply, Status> {
        match tokio::time::timeout(deadline, request.send(self.channel(server)?, deadline)).await {
            // tonic calls a broken connection UNKNOWN, INTERNAL or CANCELLED, and its own timer CANCELLED.
            Ok(Err(status)) if status.message() == TimeoutExpired(()).to_string() => {
                Err(Status::deadline_exceeded("no answer"))
            }
            Ok(Err(status)) if status.source().is_some() => {
                Err(Status::unavailable(status.message()))
            }
            Ok(answer) => answer,
            Err(_) => Err(Status::deadline_exceeded("no answer")),
        }
    }

    pub fn answer<Q: Rpc>(&self, request: &Q, sent: Result<Q::Reply, Status>) -> Answer<Q::Reply> {
        let status = match sent {
            Ok(reply) => return Answer::Done(reply),
            Err(status) => status,
        };
        if matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled) {
            return Answer::Unknown;
        }
        let reason =
            status.get_details_error_info().and_then(|info| ErrorReason::from_word(&info.reason));
        reason.map(Answer::Refused).unwrap_or_else(|| {
            self.surprises.lock().push(format!("{request:?} failed with {status}"));
            Answer::Unknown
        })
    }
}
