//! The signals that ask a process to stop.

use tokio::signal::unix::{SignalKind, signal};

/// Starts listening at once, and resolves on SIGTERM or SIGINT.
pub fn requested() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
