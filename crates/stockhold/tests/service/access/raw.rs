//! Calls by path and bytes, for what generated clients cannot send.

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody};
use prost::Message;
use tonic::{Code, Result, Status, body::Body, transport::Channel};
use tower::ServiceExt;

use super::*;

#[derive(Clone)]
pub struct Caller {
    channel: Channel,
    headers: HeaderMap,
}

impl Caller {
    pub fn new(channel: &Channel) -> Self {
        let caller = Self { channel: channel.clone(), headers: HeaderMap::new() };
        caller.with("content-type", "application/grpc")
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.insert(name, HeaderValue::from_str(value).unwrap());
        caller
    }

    /// With the token of this name in [`Files::tokens`].
    pub fn bearing(&self, name: &str) -> Self {
        self.with("authorization", &format!("Bearer {}", secret(name)))
    }

    /// Returns once the answer starts, and reads none of it.
    pub async fn open(&self, path: &str, body: Body) -> Result<Body> {
        let mut request = Request::post(path).body(body).unwrap();
        *request.headers_mut() = self.headers.clone();
        let response = in_time("the call is answered", self.channel.clone().oneshot(request)).await;
        let response = response.map_err(|error| Status::unavailable(format!("{error:?}")))?;
        match Status::from_header_map(response.headers()) {
            Some(status) => Err(status),
            None if response.status() == StatusCode::OK => Ok(response.into_body()),
            None => Err(Status::unknown(response.status().to_string())),
        }
    }

    pub async fn call(&self, path: &str, request: impl Message) -> Result<Body> {
        self.open(path, whole(framed(&request.encode_to_vec()))).await
    }
}

/// A message with its gRPC prefix.
pub fn framed(message: &[u8]) -> Bytes {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat().into()
}

pub fn whole(bytes: Bytes) -> Body {
    Body::new(Full::new(bytes))
}

/// A request that sends these bytes and then never ends.
pub fn unfinished(bytes: Bytes) -> Body {
    let frames = stream::iter([Ok::<_, Status>(Frame::data(bytes))]).chain(stream::pending());
    Body::new(StreamBody::new(frames))
}

/// Reads an answer to its end, and returns its status.
pub async fn ending(answer: Body) -> Code {
    let answer = in_time("the stream ends", answer.collect()).await.unwrap();
    Status::from_header_map(answer.trailers().unwrap()).unwrap().code()
}
