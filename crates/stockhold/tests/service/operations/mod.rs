//! Tests of what operators use: attribution, AdminService, the audit, the doctor and telemetry.

mod admin;
mod attribution;
mod audit;
mod doctor;
mod metrics;
mod otlp;

use stockhold_proto::v1::admin_service_client::AdminServiceClient;
use stockhold_proto::v1::reservation_service_client::ReservationServiceClient;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::transport::Channel;

use crate::support::*;

pub const SCRAPED: &[&str] = &["--metrics-listen", "127.0.0.1:0"];

fn admin(server: &Server) -> AdminServiceClient<Channel> {
    AdminServiceClient::new(server.channel.clone())
}

fn checkout(server: &Server) -> ReservationServiceClient<Channel> {
    ReservationServiceClient::new(server.channel.clone())
}

fn with_metadata<T>(message: T, name: &'static str, value: &str) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.metadata_mut().insert(name, value.parse().unwrap());
    request
}

/// A server's `/metrics`.
struct Page(String);

impl Page {
    async fn of(server: &Server) -> Self {
        let log = server.log();
        let address = log.split_once("serving metrics address=").unwrap().1.lines().next().unwrap();
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await.unwrap();
        let mut page = String::new();
        in_time("the page ends", stream.read_to_string(&mut page)).await.unwrap();
        assert!(page.starts_with("HTTP/1.0 200"), "{page}");
        Self(page)
    }

    /// The sum of the series `stockhold_NAME` that have all these label values, if there is one.
    fn sum(&self, name: &str, values: &[&str]) -> Option<f64> {
        let series =
            self.0.lines().filter_map(|line| line.strip_prefix("stockhold_")?.strip_prefix(name));
        series
            .filter(|rest| rest.starts_with(['{', ' ']))
            .filter(|rest| values.iter().all(|value| rest.contains(&format!("=\"{value}\""))))
            .map(|rest| rest.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .reduce(|sum, value| sum + value)
    }
}

pub async fn until_metric(server: &Server, name: &str, values: &[&str], holds: fn(f64) -> bool) {
    eventually(name, async || Page::of(server).await.sum(name, values).is_some_and(holds)).await;
}
