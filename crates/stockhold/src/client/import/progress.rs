//! Progress on standard error: a bar on a terminal, and otherwise a line now and then.

use std::{
    cell::Cell,
    io::Read,
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::client::output::note;

const LOG_INTERVAL: Duration = Duration::from_secs(5);

pub struct Progress {
    bar: ProgressBar,
    logged: Cell<Instant>,
}

impl Progress {
    pub fn of_levels(step: &'static str, total: usize) -> Self {
        Self::new(step, total as u64, "{msg} {wide_bar} {human_pos}/{human_len} levels, {eta} left")
    }

    /// `total` is 0 for a pipe.
    pub fn of_bytes(step: &'static str, total: u64) -> Self {
        let template =
            if total == 0 { "{msg} {bytes}" } else { "{msg} {wide_bar} {bytes}/{total_bytes}" };
        Self::new(step, total, template)
    }

    fn new(step: &'static str, total: u64, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates are fixed");
        let bar = ProgressBar::new(total).with_style(style).with_message(step);
        Self { bar: bar.with_finish(ProgressFinish::AndClear), logged: Instant::now().into() }
    }

    pub fn watch<R: Read>(&self, input: R) -> impl Read + use<R> {
        self.bar.wrap_read(input)
    }

    pub fn add(&self, levels: usize) {
        self.bar.inc(levels as u64);
        if self.bar.is_hidden() && self.logged.get().elapsed() >= LOG_INTERVAL {
            self.logged.set(Instant::now());
            let (done, total) = (self.bar.position(), self.bar.length().unwrap_or_default());
            note(format_args!("{}: {done} of {total} levels", self.bar.message()));
        }
    }
}
