//! `stockhold top`: what one server is doing, and who holds its database's connections.

mod sections;

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use clap::Args;
use console::Term;
use stockhold_proto::v1::{GetActivityRequest, GetConnectionUsageRequest, ListBusyPoolsRequest};

use self::sections::{Change, Section};
use super::connection::{Client, Target};
use super::failure::Result;
use super::output::{Output, printable};
use crate::shutdown;

/// To the alternate screen, with no cursor and long lines cut off; and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
/// Rows of a section in plain output.
const PLAIN_ROWS: usize = 20;

#[derive(Debug, Args)]
#[command(mut_arg("shop", |shop| shop.hide(true)))]
pub struct Top {
    /// Print one plain report and exit, as when the output is not a terminal
    #[arg(long)]
    once: bool,
    /// The seconds that each report covers
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=20))]
    interval: u64,
    #[command(flatten)]
    target: Target,
}

impl Top {
    pub async fn run(self) -> Result {
        let client = Client::connect(self.target.for_all_shops()).await?;
        let (window, mut output) = (Duration::from_secs(self.interval), Output::new(false));
        if self.once || !io::stdout().is_terminal() {
            return Ok(print(&mut output, measure(&client, window).await?, PLAIN_ROWS)?);
        }
        let stop = shutdown::requested()?;
        output.line(format_args!("{ENTER}Measuring..."))?;
        let outcome = tokio::select! {
            () = stop => Ok(()),
            failed = follow(&client, window, &mut output) => failed,
        };
        Term::stdout().write_str(LEAVE)?;
        outcome
    }
}

async fn follow(client: &Client, window: Duration, output: &mut Output) -> Result {
    let screen = Term::stdout();
    loop {
        let sections = measure(client, window).await?;
        // The most rows of each section with which all fit, beside a title, a header and a gap.
        let lines = |most| sections.iter().map(|it| it.rows.len().min(most) + 3).sum::<usize>();
        let height = usize::from(screen.size().0);
        let rows = (1..height).rev().find(|&most| lines(most) < height).unwrap_or(1);
        screen.clear_screen()?;
        print(output, sections, rows)?;
    }
}

/// The server's own figures are shown even when its database does not answer.
async fn measure(client: &Client, window: Duration) -> Result<Vec<Section>> {
    let (before, started) = (client.call(GetActivityRequest {}).await?, Instant::now());
    let (usage, ()) = tokio::join!(
        client.call(GetConnectionUsageRequest { window: window.try_into().ok() }),
        tokio::time::sleep(window),
    );
    let after = client.call(GetActivityRequest {}).await?;
    let change = Change { before, after, seconds: started.elapsed().as_secs_f64() };
    let pools = client.call(ListBusyPoolsRequest {}).await.map(|busy| busy.pools);
    let mut sections =
        vec![sections::holders(usage), change.connections(), change.calls(), change.batches()];
    sections.extend(sections::pools(pools));
    Ok(sections)
}

fn print(output: &mut Output, sections: Vec<Section>, most_rows: usize) -> io::Result<()> {
    for Section { title, columns, mut rows } in sections {
        output.end_table()?;
        let none = if rows.is_empty() { ": none\n" } else { "" };
        output.line(format_args!("{}{none}", console::style(printable(&title)).bold()))?;
        rows.truncate(most_rows);
        output.table(columns, rows)?;
    }
    output.end_table()
}
