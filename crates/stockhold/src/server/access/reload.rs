//! Settings that follow their files.
//!
//! The contents are polled. Change notifications would miss the swap of a symbolic link, which is
//! how Kubernetes updates a Secret.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tokio::sync::watch;

const INTERVAL: Duration = Duration::from_millis(500);

/// Each file with the flag that names it.
type Files = Vec<(&'static str, PathBuf)>;
/// Its errors are logged, so they must quote nothing from the files.
type Parse<T> = fn(&[Vec<u8>]) -> anyhow::Result<T>;

/// The value that `parse` makes of the files: now, and after each change that it accepts.
pub async fn watch<T: Send + Sync + 'static>(
    what: &'static str,
    files: Files,
    parse: Parse<T>,
) -> anyhow::Result<watch::Receiver<T>> {
    let load = move |contents: &Result<Vec<Vec<u8>>, String>| {
        parse(contents.as_ref().map_err(|unreadable| anyhow!("{unreadable}"))?)
    };
    let mut previous = read(&files).await;
    let first = load(&previous).with_context(|| format!("cannot load the {what}"))?;
    let (sender, receiver) = watch::channel(first);
    tokio::spawn(async move {
        let mut judged = previous.clone();
        while !sender.is_closed() {
            tokio::time::sleep(INTERVAL).await;
            let contents = read(&files).await;
            // A change must be read twice: half a line may grant more than the whole.
            if contents == previous && contents != judged {
                match load(&contents) {
                    Ok(value) => {
                        sender.send_replace(value);
                        tracing::info!("reloaded the {what}");
                    }
                    Err(error) => tracing::error!("keeping the old {what}: {error:#}"),
                }
                judged = contents.clone();
            }
            previous = contents;
        }
    });
    Ok(receiver)
}

async fn read(files: &Files) -> Result<Vec<Vec<u8>>, String> {
    let mut contents = Vec::new();
    for (flag, path) in files {
        // The path is left out, in case the secret itself was given in its place.
        let unreadable = |error| format!("cannot read the file that {flag} names: {error}");
        contents.push(tokio::fs::read(path).await.map_err(unreadable)?);
    }
    Ok(contents)
}
