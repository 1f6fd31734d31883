//! Cuts the counts into calls, and sends each call once however often the import is run.
//!
//! A count with a time can be sent any number of times. Any other would bring back what was sold
//! since it was first sent, so its call has an id made from the counts themselves. The server
//! remembers ids, so any machine can finish an import that another began.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures::{StreamExt, TryStreamExt, stream};
use sha2::{Digest, Sha256};
use stockhold_core::limits;
use stockhold_files::Count;
use stockhold_proto::v1::{ErrorReason, SetStockRequest, StockCount, stock_count::Guard};

use super::{CALLS_IN_FLIGHT, Mode, progress::Progress};
use crate::client::{
    connection::{Client, fresh_id},
    failure::{Exit, Failure, Result, reason},
};

struct Batch<'a> {
    id: String,
    counts: &'a [Count],
    /// By an earlier run.
    written: bool,
}

pub struct Batches<'a> {
    batches: Vec<Batch<'a>>,
    mode: Mode,
}

impl<'a> Batches<'a> {
    pub(super) fn new(counts: &'a [Count], mode: Mode, label: Option<&str>) -> Self {
        let import = match mode {
            Mode::AsOf(_) => fresh_id("import"),
            _ => format!("import-{}", fingerprint(counts, mode, label.unwrap_or_default())),
        };
        let batch =
            |(index, counts)| Batch { id: format!("{import}-{index}"), counts, written: false };
        Self { batches: counts.chunks(limits::ENTRIES).enumerate().map(batch).collect(), mode }
    }

    /// Asks the server which calls an earlier run got through.
    pub async fn find_written(&mut self, client: &Client) -> Result {
        if matches!(self.mode, Mode::AsOf(_)) {
            return Ok(());
        }
        let progress = &Progress::of_levels("Checking for an earlier run", self.levels(false));
        let find = async |batch: &mut Batch<'_>| {
            batch.written = batch.was_written(client).await?;
            progress.add(batch.counts.len());
            Ok(())
        };
        stream::iter(&mut self.batches).map(Ok).try_for_each_concurrent(CALLS_IN_FLIGHT, find).await
    }

    pub fn all_written(&self) -> bool {
        self.batches.iter().all(|batch| batch.written)
    }

    /// Whether an earlier run wrote the count at this index.
    pub fn is_written(&self, index: usize) -> bool {
        self.batches[index / limits::ENTRIES].written
    }

    /// How many levels an earlier run has, or has not, written.
    pub fn levels(&self, written: bool) -> usize {
        self.batches
            .iter()
            .filter(|batch| batch.written == written)
            .map(|batch| batch.counts.len())
            .sum()
    }

    /// Sends the calls that are left, and returns the counts that a later count had superseded.
    pub async fn write(&self, client: &Client, reason: &str) -> Result<Vec<&'a Count>> {
        let total = self.levels(false);
        let progress = Progress::of_levels("Importing", total);
        let mut answers = stream::iter(self.batches.iter().filter(|batch| !batch.written))
            .map(
                |batch| async move { (batch, client.call(batch.request(self.mode, reason)).await) },
            )
            .buffered(CALLS_IN_FLIGHT);
        let (mut done, mut superseded) = (0, Vec::new());
        while let Some((batch, answer)) = answers.next().await {
            let answer = answer.map_err(|status| stopped(status.into(), done, total))?;
            superseded
                .extend(answer.superseded.iter().filter_map(|&at| batch.counts.get(at as usize)));
            done += batch.counts.len();
            progress.add(batch.counts.len());
        }
        Ok(superseded)
    }
}

fn stopped(failure: Failure, done: usize, total: usize) -> Failure {
    match failure.exit {
        // What is invalid in one call, such as its time, is invalid in all of them.
        Exit::BadInput if done == 0 => failure.advise("Nothing was imported."),
        _ => failure.advise(format_args!(
            "The import stopped after {done} of {total} levels. Run the same command again to finish it."
        )),
    }
}

impl Batch<'_> {
    fn request(&self, mode: Mode, reason: &str) -> SetStockRequest {
        let guard = if let Mode::AsOf(time) = mode { Some(Guard::CountTime(time)) } else { None };
        let overwrite = mode == Mode::Overwrite;
        let entry = |count| StockCount { guard, overwrite, ..entry(count) };
        SetStockRequest {
            counts: self.counts.iter().map(entry).collect(),
            request_id: self.id.clone(),
            reason: reason.into(),
            // They have all been checked.
            create_locations: true,
            ..Default::default()
        }
    }

    /// Sends this call's id with a count that cannot pass its guard. The refusal is ID_REUSED
    /// exactly if the id has been used, and a refusal stores nothing.
    async fn was_written(&self, client: &Client) -> Result<bool> {
        let guard = Some(Guard::ExpectedUnsold(-limits::UNITS));
        let sku = fresh_id("no-such-sku");
        let counts = vec![StockCount { sku, guard, ..entry(&self.counts[0]) }];
        let request = SetStockRequest { counts, request_id: self.id.clone(), ..Default::default() };
        let Err(status) = client.call(request).await else {
            return Err(Exit::Other.because("the server accepted a count whose guard was wrong"));
        };
        match reason(&status) {
            ErrorReason::IdReused => Ok(true),
            ErrorReason::Stale | ErrorReason::UnknownLocation => Ok(false),
            _ => Err(status.into()),
        }
    }
}

fn entry(count: &Count) -> StockCount {
    let (sku, location) = (count.sku.to_string(), count.location.to_string());
    StockCount { sku, location, unsold: Some(count.unsold), ..Default::default() }
}

/// The same for any file with these counts, whatever its name, order, layout or other columns.
/// Changing how it is made would make an interrupted import start over after an upgrade.
fn fingerprint(counts: &[Count], mode: Mode, label: &str) -> String {
    let mut hash = Sha256::new();
    let mut add = |bytes: &[u8]| {
        hash.update((bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    };
    add(&[u8::from(mode == Mode::Overwrite)]);
    add(label.as_bytes());
    for count in counts {
        add(count.sku.as_bytes());
        add(count.location.as_bytes());
        add(&count.unsold.to_le_bytes());
    }
    BASE64_URL_SAFE_NO_PAD.encode(&hash.finalize()[..18])
}
