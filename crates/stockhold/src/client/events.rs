//! `stockhold events`.

use std::{slice, time::Duration};

use clap::{Args, builder::NonEmptyStringValueParser};
use stockhold_proto::v1::WatchEventsRequest;

use super::{
    connection::Client,
    failure::{Exit, Result, is_transient},
    output::{Output, note, printable},
};

/// Keeps a server that ends every stream at once from being hammered.
const REOPEN_PAUSE: Duration = Duration::from_millis(250);

#[derive(Debug, Args)]
pub struct Watch {
    /// Resume after this cursor instead of starting from now
    #[arg(long, allow_hyphen_values = true, value_parser = NonEmptyStringValueParser::new())]
    cursor: Option<String>,
}

impl Watch {
    pub async fn run(self, (client, mut output): (Client, Output)) -> Result {
        let mut cursor = self.cursor.unwrap_or_default();
        let result = tokio::select! {
            biased;
            Ok(()) = tokio::signal::ctrl_c() => Ok(()),
            result = follow(&client, &mut output, &mut cursor) => result,
        };
        // After a failure to write, the reader may not have got all that came before the cursor.
        let is_sound =
            result.as_ref().err().is_none_or(|failure| failure.exit == Exit::Unavailable);
        if is_sound && !cursor.is_empty() {
            note(format_args!("Resume with --cursor {}", printable(&cursor)));
        }
        result
    }
}

/// Prints events until something fails for good, reopening a broken stream at its last cursor.
async fn follow(client: &Client, output: &mut Output, cursor: &mut String) -> Result {
    if !output.json {
        note("Waiting for events; Ctrl-C stops.");
    }
    loop {
        let request = WatchEventsRequest { cursor: cursor.clone(), ..Default::default() };
        let mut stream = client.call(request).await?;
        loop {
            match stream.message().await {
                Ok(Some(message)) => {
                    if !message.events.is_empty() || message.cursor != *cursor {
                        output.page(slice::from_ref(&message))?;
                    }
                    *cursor = message.cursor;
                }
                Err(status) if !is_transient(&status) => return Err(status.into()),
                Ok(None) | Err(_) => break,
            }
        }
        tokio::time::sleep(REOPEN_PAUSE).await;
    }
}
