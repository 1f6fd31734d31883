//! The account of one borrowed connection, from asking for it to giving it back.

use std::sync::Arc;
use std::time::Instant;

use opentelemetry::KeyValue;
use tracing::Span;

use super::origin::Parties;
use super::{METRICS, TRACE_TARGET};
use crate::db::Tag;

/// Records when it is dropped, so a wait that fails or is given up counts too.
pub struct Usage {
    tag: Tag,
    parties: Arc<Parties>,
    asked: Instant,
    granted: Option<Instant>,
    began: Option<Instant>,
    span: Option<Span>,
}

impl Usage {
    /// Starts the wait for a connection.
    ///
    /// Its span is a child of the first sampled request, so it is sampled whenever any request is.
    /// Every sampled request links to it.
    pub fn start(tag: Tag) -> Self {
        let parties = Parties::current();
        let span = parties.spans.first().map(|first| {
            let span = tracing::trace_span!(
                target: TRACE_TARGET,
                parent: first,
                "transaction",
                otel.kind = "client",
                db.system.name = "mysql",
                conn_tag = tag.name(),
                batch.size = parties.requests as i64,
                connection.wait = tracing::field::Empty,
                committed = tracing::field::Empty,
            );
            parties.spans.iter().for_each(|request| _ = request.follows_from(&span));
            span
        });
        Self { tag, parties, asked: Instant::now(), granted: None, began: None, span }
    }

    pub fn granted(mut self) -> Self {
        self.granted = Some(Instant::now());
        self
    }

    pub fn began(&mut self) {
        self.began = Some(Instant::now());
    }

    pub fn ended(&mut self, committed: bool) {
        let Some(began) = self.began.take() else { return };
        let outcome = if committed { "commit" } else { "rollback" };
        METRICS.transaction.record(
            began.elapsed().as_secs_f64(),
            &[KeyValue::new("operation", self.tag.name()), KeyValue::new("outcome", outcome)],
        );
        if let Some(span) = &self.span {
            span.record("committed", committed);
        }
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.ended(false);
        let now = Instant::now();
        let granted = self.granted.unwrap_or(now);
        let [wait, hold] = [granted - self.asked, now - granted].map(|time| time.as_secs_f64());
        for &(caller, share) in &self.parties.shares {
            let labels = [
                KeyValue::new("conn_tag", caller.unwrap_or(self.tag.name())),
                KeyValue::new("operation", self.tag.name()),
            ];
            METRICS.connection_wait.add(wait * share, &labels);
            METRICS.connection_hold.add(hold * share, &labels);
        }
        if let Some(span) = &self.span {
            span.record("connection.wait", wait);
        }
    }
}
