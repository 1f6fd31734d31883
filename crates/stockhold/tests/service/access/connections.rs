//! How many connections there may be, which are closed, and which must never be.

use futures::{StreamExt, stream};
use http_body_util::BodyExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::certificates::Authority;
use super::raw::{framed, unfinished};
use super::*;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Reads up to the next frame of this kind, and returns its payload.
async fn next(socket: &mut TcpStream, kind: u8) -> Vec<u8> {
    loop {
        let mut head = [0; 9];
        in_time("a frame arrives", socket.read_exact(&mut head)).await.unwrap();
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        socket.read_exact(&mut payload).await.unwrap();
        assert_ne!(head[3], GOAWAY, "{}", String::from_utf8_lossy(&payload));
        if head[3] == kind {
            return payload;
        }
    }
}

async fn until_closed(mut socket: TcpStream) {
    // A reset is as good as a close.
    let _ = in_time("the connection is closed", socket.read_to_end(&mut Vec::new())).await;
}

#[tokio::test]
async fn a_connection_past_the_limit_is_closed_and_the_others_go_on() {
    let server = Server::start(&["--max-clients", "2"]).await;
    let second = server.shop_apart(1);
    second.set("A=5").await;

    assert!(server.shop_apart(1).send(for_shop(1)).await.is_err());
    until_logged(&server, "too many are open").await;
    second.sell("r1", "A:1").await;

    drop(second);
    let connects = async || server.shop_apart(1).send(for_shop(1)).await.is_ok();
    eventually("there is room again", connects).await;
}

#[tokio::test]
async fn a_client_that_stalls_in_a_handshake_or_a_request_is_given_up() {
    let (files, authority) = (Files::new(), Authority::new("ours"));
    let (plain, encrypted) =
        tokio::join!(Server::start(&[]), tls::encrypted(&files, &authority, &[]));
    let caller = Caller::new(&plain.channel);
    let mut watch = caller.call(WATCH_EVENTS, for_shop(1)).await.unwrap();
    watch.frame().await.unwrap().unwrap();

    let mut half_preface = TcpStream::connect(&plain.address).await.unwrap();
    half_preface.write_all(&PREFACE[..12]).await.unwrap();
    let no_handshake = TcpStream::connect(&encrypted.address).await.unwrap();
    tls::trusting(&encrypted, &authority, None).call(CHECK_HEALTH, ()).await.unwrap();

    let stalled = caller.open(LIST_STOCK, unfinished(framed(b"\x08\x01"))).await;
    assert_eq!(stalled.unwrap_err().message(), "the request took over 10s to arrive");
    until_closed(half_preface).await;
    until_closed(no_handshake).await;

    // A stream that was as quiet for as long is still open.
    plain.shop(1).set("A=1").await;
    assert!(watch.frame().await.unwrap().unwrap().is_data());
}

#[tokio::test]
async fn a_connection_survives_a_cancelled_call_on_every_stream_that_it_is_offered() {
    let server = Server::start(&[]).await;
    let mut socket = TcpStream::connect(&server.address).await.unwrap();
    socket.write_all(&[PREFACE, &frame(SETTINGS, 0, 0, &[])].concat()).await.unwrap();
    let max_concurrent_streams = [[0, 3].as_slice(), &8_192_u32.to_be_bytes()].concat();
    assert!(next(&mut socket, SETTINGS).await.chunks(6).any(|it| it == max_concurrent_streams));

    // What a server finds after a pause: calls whose callers have already timed out.
    let (end_stream, end_headers, cancel) = (1, 4, 8_u32.to_be_bytes());
    let post_http_path = [0x83, 0x86, 0x04, LIST_STOCK.len() as u8];
    let headers = [&post_http_path, LIST_STOCK.as_bytes()].concat();
    let mut streams = (1..).step_by(2);
    for _ in 0..3 {
        let mut burst = Vec::new();
        for id in streams.by_ref().take(8_192) {
            burst.extend(frame(HEADERS, end_headers, id, &headers));
            burst.extend(frame(RST_STREAM, 0, id, &cancel));
        }
        // Calls are taken up in order, so the answer to this one comes after the whole burst.
        burst.extend(frame(HEADERS, end_headers | end_stream, streams.next().unwrap(), &headers));
        socket.write_all(&burst).await.unwrap();
        next(&mut socket, HEADERS).await;
    }
}

#[tokio::test]
async fn a_connection_survives_more_calls_refused_unread_than_it_has_streams() {
    let files = Files::new();
    let server = Server::start(&["--tokens-file", &files.tokens(&["till read *"])]).await;
    let caller = Caller::new(&server.channel);
    let mut witness = caller.bearing("till").call(WATCH_EVENTS, for_shop(1)).await.unwrap();
    witness.frame().await.unwrap().unwrap();

    let call = async |_| caller.open(LIST_STOCK, unfinished(framed(b"\x08\x01"))).await.reason();
    let mut refusals = stream::iter(0..10_000).map(call).buffer_unordered(200);
    while let Some(reason) = refusals.next().await {
        assert_eq!(reason, "Unauthenticated");
    }
    files.tokens(&["other read *"]);
    assert_eq!(raw::ending(witness).await, tonic::Code::Unauthenticated);
}

#[tokio::test]
async fn the_health_address_closes_a_connection_that_idles_after_its_handshake() {
    let server = Server::start(&["--health-listen", "127.0.0.1:0"]).await;
    let log = server.log();
    let address = log.split_once("serving health on ").unwrap().1.lines().next().unwrap();
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await.unwrap();
    socket.write_all(&frame(SETTINGS, 0, 0, &[])).await.unwrap();
    next(&mut socket, SETTINGS).await;

    let mut rest = Vec::new();
    let _ = in_time("the connection is closed", socket.read_to_end(&mut rest)).await;
    // An unanswered ping would close it too, but much later.
    let ping = [0, 0, 8, 6, 0, 0, 0, 0, 0];
    assert!(!rest.windows(ping.len()).any(|head| head == ping));
}
