//! Checks each call's bearer token, and goes on checking it for as long as a stream lasts.

use std::sync::Arc;

use futures::stream;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, StreamBody};

use tokio::sync::watch;
use tonic::Status;
use tonic::body::Body;

use super::keyring::{Fingerprint, Grant, Keyring};
use crate::server::kind::Kind;
use crate::server::limits::Message;

pub struct Guard(watch::Receiver<Keyring>);

/// A call whose token has the role for it.
pub struct Pass<'a> {
    guard: &'a Guard,
    grant: Arc<Grant>,
    call: Call,
}

#[derive(Clone, Copy)]
struct Call {
    token: Fingerprint,
    kind: Kind,
    shop: Option<i64>,
}

impl Guard {
    pub(super) fn new(keyring: watch::Receiver<Keyring>) -> Self {
        Self(keyring)
    }

    pub fn admit(&self, headers: &HeaderMap, kind: Kind) -> Result<Pass<'_>, Status> {
        let secret = bearer(headers).ok_or_else(|| {
            Status::unauthenticated("send a token as `authorization: Bearer SECRET`")
        })?;
        let call = Call { token: Fingerprint::of(secret), kind, shop: None };
        let grant = Arc::clone(call.judge(&self.0.borrow())?);
        Ok(Pass { guard: self, grant, call })
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

impl Call {
    fn judge(self, keyring: &Keyring) -> Result<&Arc<Grant>, Status> {
        let grant = keyring.get(&self.token);
        let grant = grant.ok_or_else(|| Status::unauthenticated("the token is not valid"))?;
        self.fits(grant).map(|()| grant)
    }

    fn fits(self, Grant { role, shops }: &Grant) -> Result<(), Status> {
        if !role.allows(self.kind) {
            return Err(Status::permission_denied(format!("the {role} role may not do this")));
        }
        match (self.shop, shops) {
            (Some(shop), Some(shops)) if !shops.contains(&shop) => {
                Err(Status::permission_denied(format!("the token is not for shop {shop}")))
            }
            _ => Ok(()),
        }
    }
}

impl Pass<'_> {
    /// Refuses a request for a shop that is not the token's.
    pub fn check_shop(&mut self, request: &Message) -> Result<(), Status> {
        // A stream's shop is noted in any case, since its token may be narrowed later.
        let matters = self.grant.shops.is_some() || self.call.kind == Kind::Events;
        if matters && self.call.kind.names_a_shop() {
            self.call.shop = Some(request.shop()?);
        }
        self.call.fits(&self.grant)
    }

    /// Ends a stream, between two messages, once its token would no longer open it.
    pub fn until_revoked(self, answer: Body) -> Body {
        let call = self.call;
        let may_last = matches!(call.kind, Kind::Events | Kind::Admin | Kind::Reflection);
        if !may_last || answer.is_end_stream() {
            return answer;
        }
        let frames = stream::unfold(Some((answer, self.guard.0.clone())), move |open| async move {
            let (mut answer, mut keyring) = open?;
            let frame = tokio::select! {
                biased;
                refusal = revoked(&mut keyring, call) => return Some((ending(&refusal), None)),
                frame = answer.frame() => frame?,
            };
            let goes_on = frame.as_ref().is_ok_and(Frame::is_data);
            Some((frame, goes_on.then_some((answer, keyring))))
        });
        Body::new(StreamBody::new(frames))
    }
}

async fn revoked(keyring: &mut watch::Receiver<Keyring>, call: Call) -> Status {
    loop {
        if let Err(refusal) = call.judge(&keyring.borrow_and_update()) {
            return refusal;
        }
        if keyring.changed().await.is_err() {
            return Status::unavailable("the server is stopping");
        }
    }
}

fn ending<T>(status: &Status) -> Result<Frame<T>, Status> {
    let mut trailers = HeaderMap::new();
    status.add_header(&mut trailers)?;
    Ok(Frame::trailers(trailers))
}
