//! Receives a request's one message in full before any of it is decoded.
//!
//! Left to itself, tonic would set aside whatever size a message claims, and keep the decoded
//! message, which can be many times larger, for as long as the client leaves its stream open.

use bytes::Bytes;
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;

use super::PATIENCE;
use crate::server::kind::Kind;

/// gRPC's usual limit. The largest valid request, a claim of every allocation, is 2.5 MiB.
const MESSAGE_BYTES: usize = 4 << 20;
/// A health request holds one name, and anyone may send it.
const HEALTH_BYTES: usize = 4 << 10;
/// A flag for compression, then the length.
const PREFIX_BYTES: usize = 5;

/// A message with its prefix.
pub struct Message(Vec<u8>);

/// What all requests for a shop have in common. It is decoded by the same rules as the request
/// itself, so the two cannot disagree about the shop.
#[derive(prost::Message)]
struct ShopRequest {
    #[prost(int64, tag = "1")]
    shop_id: i64,
}

impl Message {
    /// `make_room` is asked before each piece is kept.
    pub(super) async fn receive(
        mut request: Body,
        kind: Kind,
        mut make_room: impl FnMut(usize) -> Result<(), Status>,
    ) -> Result<Self, Status> {
        let most = if kind == Kind::Health { HEALTH_BYTES } else { MESSAGE_BYTES };
        let whole = async {
            let mut message = Self(Vec::new());
            while let Some(frame) = request.frame().await {
                if let Some(piece) = frame?.data_ref() {
                    make_room(piece.len())?;
                    message.0.extend_from_slice(piece);
                    message.check_length(most)?;
                }
            }
            Ok(message)
        };
        tokio::time::timeout(PATIENCE, whole).await.unwrap_or_else(|_| {
            Err(Status::deadline_exceeded(format!("the request took over {PATIENCE:?} to arrive")))
        })
    }

    fn check_length(&self, most: usize) -> Result<(), Status> {
        let Some(&[_, length @ ..]) = self.0.first_chunk::<PREFIX_BYTES>() else { return Ok(()) };
        let length = u32::from_be_bytes(length) as usize;
        if length > most {
            let fault = format!("the request has {length} bytes; the limit is {most}");
            Err(Status::resource_exhausted(fault))
        } else if self.payload().len() > length {
            Err(Status::invalid_argument("this method takes one request message"))
        } else {
            Ok(())
        }
    }

    /// The protobuf. The server accepts no compression.
    fn payload(&self) -> &[u8] {
        self.0.get(PREFIX_BYTES..).unwrap_or_default()
    }

    /// The shop of a request that [names one](Kind::names_a_shop). The other fields are skipped.
    pub fn shop(&self) -> Result<i64, Status> {
        let request = <ShopRequest as prost::Message>::decode(self.payload())
            .map_err(|_| Status::invalid_argument("the request is not valid protobuf"))?;
        Ok(request.shop_id)
    }

    pub fn into_frame(self) -> Bytes {
        self.0.into()
    }
}
