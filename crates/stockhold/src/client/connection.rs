//! The channel to the server, and the deadline and retries of every call on it.

use std::time::Duration;

use clap::Args;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{
    Request, Status,
    metadata::AsciiMetadataValue,
    transport::{Channel, Endpoint},
};
use tonic_types::StatusExt;

use super::{
    credentials::Credentials,
    failure::{Exit, Result, is_transient, root_cause},
    rpc::Rpc,
};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Pings find a dead server under a quiet event stream.
const PING_INTERVAL: Duration = Duration::from_secs(30);
/// Far beyond any use, and small enough to add to the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Debug, Args)]
pub struct Target {
    /// The server's address, with https:// before it for TLS
    #[arg(long, global = true, env = "STOCKHOLD_SERVER", hide_env_values = true, value_name = "HOST:PORT", default_value = "127.0.0.1:50051", value_parser = endpoint)]
    server: Box<Endpoint>,
    /// The shop to act on (required)
    #[arg(long, global = true, env = "STOCKHOLD_SHOP", value_name = "ID", value_parser = clap::value_parser!(i64).range(1..))]
    shop: Option<i64>,
    /// How long one call may take, retries included
    #[arg(long, global = true, env = "STOCKHOLD_TIMEOUT", value_name = "DURATION", default_value = "30s", value_parser = timeout)]
    timeout: Duration,
    #[command(flatten)]
    credentials: Credentials,
}

impl Target {
    pub fn shop(&self) -> Option<i64> {
        self.shop
    }

    /// For a command whose requests name no shop.
    pub fn for_all_shops(self) -> Self {
        Self { shop: Some(0), ..self }
    }
}

fn endpoint(text: &str) -> std::result::Result<Box<Endpoint>, &'static str> {
    let (scheme, address) = text.split_once("://").unwrap_or(("http", text));
    let address = address.trim_end_matches('/');
    Endpoint::from_shared(format!("{scheme}://{address}"))
        .ok()
        .filter(|endpoint| endpoint.uri().port().is_some() && !address.contains(['/', '@']))
        .filter(|_| matches!(scheme, "http" | "https"))
        .map(Box::new)
        .ok_or("expected a host and a port, such as 127.0.0.1:50051")
}

fn timeout(text: &str) -> std::result::Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .ok()
        .filter(|timeout| !timeout.is_zero() && *timeout <= LONGEST_TIMEOUT)
        .ok_or("expected a duration of up to a day, such as 30s or 2m")
}

/// A connection to a server, on behalf of one shop.
pub struct Client {
    channel: Channel,
    authorization: Option<AsciiMetadataValue>,
    shop: i64,
    timeout: Duration,
}

impl Client {
    /// Connects at once, so that a wrong address fails without waiting out the retries.
    pub async fn connect(Target { server, shop, timeout, credentials }: Target) -> Result<Self> {
        let no_shop = || Exit::BadInput.because("name the shop with --shop or STOCKHOLD_SHOP");
        let shop = shop.ok_or_else(no_shop)?;
        let (server, authorization) = (credentials.secure(*server)?, credentials.authorization()?);
        let endpoint = server.connect_timeout(timeout).http2_keep_alive_interval(PING_INTERVAL);
        let channel = endpoint.connect().await.map_err(|error| {
            let message = format!("cannot reach {}: {}", endpoint.uri(), root_cause(&error));
            Exit::Unavailable.because(message).advise("Is it running? --server names another.")
        })?;
        Ok(Self { channel, authorization, shop, timeout })
    }

    /// Sends a request, again and again while the server is unavailable and there is time.
    /// That is safe because every write of these commands has an id or sets a fixed value.
    pub async fn call<R: Rpc>(&self, request: R) -> tonic::Result<R::Response> {
        let deadline = Instant::now() + self.timeout;
        let request = request.for_shop(self.shop);
        let mut pause = FIRST_PAUSE;
        loop {
            let mut attempt = Request::new(request.clone());
            if let Some(authorization) = &self.authorization {
                attempt.metadata_mut().insert("authorization", authorization.clone());
            }
            if !R::ENDLESS {
                attempt.set_timeout(deadline.saturating_duration_since(Instant::now()));
            }
            let status = match timeout_at(deadline, R::send(self.channel.clone(), attempt)).await {
                Ok(Ok(response)) => return Ok(response),
                Ok(Err(status)) if !is_transient(&status) => return Err(status),
                Ok(Err(status)) if Instant::now() < deadline => status,
                _ => {
                    let waited = humantime::format_duration(self.timeout);
                    return Err(Status::deadline_exceeded(format!("no answer within {waited}")));
                }
            };
            let asked = status.get_details_retry_info().and_then(|info| info.retry_delay);
            let wait = pause.mul_f64(rand::random_range(0.5..1.0)).max(asked.unwrap_or_default());
            if wait >= deadline.saturating_duration_since(Instant::now()) {
                return Err(status);
            }
            sleep(wait).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }
}

/// A request id that no other run has.
pub fn fresh_id(prefix: &str) -> String {
    format!("{prefix}-{:032x}", rand::random::<u128>())
}
