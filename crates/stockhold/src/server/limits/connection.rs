//! One client's socket: it must start to talk in time, and its answers are written together.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Sleep, sleep, timeout};
use tonic::transport::server::Connected;

use super::PATIENCE;
use crate::server::access::Tls;

/// What an HTTP/2 client sends first. Pings watch over a connection only after it.
const PREFACE_BYTES: usize = 24;

trait Socket: AsyncRead + AsyncWrite + Send {}

impl<T: AsyncRead + AsyncWrite + Send> Socket for T {}

pub struct Connection {
    socket: Pin<Box<dyn Socket>>,
    /// The bytes of the preface that are still to come, and when they are due.
    preface: Option<(usize, Pin<Box<Sleep>>)>,
    end: Option<Pin<Box<Sleep>>>,
    /// Whether other tasks have had a turn since the last write.
    has_yielded: bool,
    _slot: OwnedSemaphorePermit,
}

impl Connection {
    pub(super) async fn open(
        socket: TcpStream,
        slot: OwnedSemaphorePermit,
        tls: Option<Tls>,
        lifetime: Option<Duration>,
    ) -> io::Result<Self> {
        let preface = Some((PREFACE_BYTES, Box::pin(sleep(PATIENCE))));
        let socket: Pin<Box<dyn Socket>> = match tls {
            Some(tls) => Box::pin(timeout(PATIENCE, tls.accept(socket)).await??),
            None => Box::pin(socket),
        };
        let end = lifetime.map(|lifetime| Box::pin(sleep(lifetime)));
        Ok(Self { socket, preface, end, has_yielded: false, _slot: slot })
    }

    /// Fails once the lifetime is over, and wakes the task then.
    fn check_age(&mut self, context: &mut Context) -> io::Result<()> {
        let is_over = self.end.as_mut().is_some_and(|end| end.as_mut().poll(context).is_ready());
        if is_over { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.check_age(context)?;
        let before = buffer.filled().len();
        let read = self.socket.as_mut().poll_read(context, buffer);
        if let Some((missing, due)) = &mut self.preface {
            *missing = missing.saturating_sub(buffer.filled().len() - before);
            if *missing == 0 {
                self.preface = None;
            } else if read.is_pending() && due.as_mut().poll(context).is_ready() {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
        }
        read
    }
}

/// Not vectored: h2 would then send each answer of over 256 bytes in a system call of its own.
impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.check_age(context)?;
        // A batch answers its calls together, but tokio runs the connection as soon as the first
        // wakes it. Letting the rest go first puts their answers in the same system call.
        self.has_yielded = !self.has_yielded;
        if self.has_yielded {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.socket.as_mut().poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.socket.as_mut().poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.socket.as_mut().poll_shutdown(context)
    }
}
