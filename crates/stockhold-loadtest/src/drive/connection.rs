//! Unary gRPC calls straight over HTTP/2.
//!
//! The driver shares its cores with what it measures. A generated client would spend on each call
//! a queue, a spawned task and the decoding of an answer that nobody reads.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use bytes::{BufMut, Bytes};
use h2::client::SendRequest;
use http::{HeaderMap, HeaderValue, Request, Uri, header};
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::Mutex,
};
use tokio_rustls::{TlsConnector, rustls::pki_types::ServerName};
use tonic::{Code, Status};

use super::Remote;

/// Room for the answers to all of a connection's calls, so that flow control never stalls one.
const WINDOW_BYTES: u32 = 16 << 20;
/// Keeps a client from spinning while the server is away.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// One HTTP/2 connection, shared by many clients and opened again when it breaks.
pub struct Connection {
    dialer: Dialer,
    /// By [`Method`].
    methods: [Uri; 3],
    bearer: Option<HeaderValue>,
    sender: Mutex<SendRequest<Bytes>>,
}

#[derive(Clone, Copy)]
pub enum Method {
    Reserve,
    Claim,
    Release,
}

impl Connection {
    pub async fn open(remote: &Remote, address: &str) -> anyhow::Result<Arc<Self>> {
        let method =
            |name| remote.uri(address, &format!("/stockhold.v1.ReservationService/{name}"));
        let methods = [method("Reserve")?, method("Claim")?, method("Release")?];
        let dialer = Dialer { address: address.to_owned(), tls: remote.tls(&methods[0])? };
        let sender = dialer.dial().await.with_context(|| format!("cannot connect to {address}"))?;
        Ok(Arc::new(Self { dialer, methods, bearer: remote.bearer()?, sender: Mutex::new(sender) }))
    }

    pub async fn caller(self: &Arc<Self>) -> Caller {
        Caller { connection: self.clone(), sender: self.sender.lock().await.clone() }
    }

    async fn repair(&self) -> SendRequest<Bytes> {
        let mut sender = self.sender.lock().await;
        if sender.clone().ready().await.is_err()
            && let Ok(fresh) = self.dialer.dial().await
        {
            *sender = fresh;
        }
        sender.clone()
    }
}

struct Dialer {
    address: String,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Dialer {
    async fn dial(&self) -> anyhow::Result<SendRequest<Bytes>> {
        let socket = TcpStream::connect(&self.address).await?;
        socket.set_nodelay(true)?;
        match &self.tls {
            Some((tls, name)) => handshake(tls.connect(name.clone(), socket).await?).await,
            None => handshake(socket).await,
        }
    }
}

async fn handshake(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> anyhow::Result<SendRequest<Bytes>> {
    let (sender, connection) = h2::client::Builder::new()
        .initial_connection_window_size(WINDOW_BYTES)
        .handshake(socket)
        .await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// A message as gRPC sends it: a flag for compression, the length, the protobuf.
pub struct Frame(Bytes);

impl Frame {
    pub fn of(message: &impl Message) -> Self {
        let length = message.encoded_len();
        let mut frame = Vec::with_capacity(5 + length);
        frame.put_u8(0);
        frame.put_u32(length as u32);
        message.encode(&mut frame).expect("a Vec grows");
        Self(frame.into())
    }
}

/// One client's handle on a connection.
pub struct Caller {
    connection: Arc<Connection>,
    sender: SendRequest<Bytes>,
}

impl Caller {
    pub async fn call(&mut self, method: Method, message: Frame) -> Result<(), Status> {
        match self.exchange(method, message).await {
            Ok(trailers) => status(&trailers),
            Err(error) => {
                tokio::time::sleep(RECONNECT_PAUSE).await;
                self.sender = self.connection.repair().await;
                Err(Status::unavailable(error.to_string()))
            }
        }
    }

    /// Returns the headers that end the answer.
    async fn exchange(
        &mut self,
        method: Method,
        Frame(frame): Frame,
    ) -> Result<HeaderMap, h2::Error> {
        let uri = self.connection.methods[method as usize].clone();
        let mut request = Request::post(uri).body(()).expect("the URI is parsed");
        let headers = request.headers_mut();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
        headers.extend(self.connection.bearer.clone().map(|it| (header::AUTHORIZATION, it)));

        std::future::poll_fn(|context| self.sender.poll_ready(context)).await?;
        let (response, mut stream) = self.sender.send_request(request, false)?;
        stream.send_data(frame, true)?;
        let (head, mut body) = response.await?.into_parts();
        while let Some(chunk) = body.data().await {
            body.flow_control().release_capacity(chunk?.len())?;
        }
        Ok(body.trailers().await?.unwrap_or(head.headers))
    }
}

fn status(trailers: &HeaderMap) -> Result<(), Status> {
    match trailers.get("grpc-status") {
        Some(code) if Code::from_bytes(code.as_bytes()) == Code::Ok => Ok(()),
        _ => Err(Status::from_header_map(trailers)
            .unwrap_or_else(|| Status::unknown("the answer has no gRPC status"))),
    }
}
