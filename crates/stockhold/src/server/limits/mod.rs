//! What clients can make the server hold: connections, calls and bytes.

mod budget;
mod connection;
mod listener;
mod message;

use std::time::Duration;

use tonic::transport::Server;

pub use self::budget::Budgets;
pub use self::listener::{Listener, room_for_clients};
pub use self::message::Message;

/// Calls under way on one connection. A client queues the rest.
const STREAMS_PER_CONNECTION: u32 = 8_192;
/// h2 closes a connection whose unread small frames, charged at 256 bytes each, fill half of this.
/// It leaves room for a burst with a request on every stream.
const CONNECTION_WINDOW: u32 = STREAMS_PER_CONNECTION * 256 * 2;
/// A call's headers, with 32 bytes added for each.
const HEADER_BYTES: u32 = 16 << 10;
/// Pings find clients that have vanished, and so end their event streams.
const KEEPALIVE: Duration = Duration::from_secs(30);
/// How long a client may take over a handshake, or over a request's message.
const PATIENCE: Duration = Duration::from_secs(10);

/// A reflection request holds one name.
pub const REFLECTION_BYTES: usize = 4 << 10;

/// A server with the limits of HTTP/2 set.
pub fn server() -> Server {
    Server::builder()
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .http2_max_header_list_size(HEADER_BYTES)
        .http2_keepalive_interval(Some(KEEPALIVE))
        // h2 takes 20 calls that were cancelled before it saw them for an attack. After a pause of
        // the server, a load balancer's connection can have one on every stream.
        .http2_max_pending_accept_reset_streams(Some(STREAMS_PER_CONNECTION as usize))
        // This count never goes down, so any limit would end a connection that lives long enough.
        .http2_max_local_error_reset_streams(None)
}
