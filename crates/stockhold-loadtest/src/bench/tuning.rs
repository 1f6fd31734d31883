//! Finds the number of connections with which a baseline is fastest.

use std::{collections::BTreeMap, time::Duration};

use itertools::Itertools;

use super::{
    meter,
    options::{Design, Name},
    server::Server,
};
use crate::drive::Plan;

const TRIAL: Duration = Duration::from_secs(1);
/// One for each client.
const MOST: u16 = super::race::CLIENTS as u16;

/// The rate with each number of connections that was tried.
pub type Trials = BTreeMap<u16, f64>;

pub fn best(trials: &Trials) -> Option<u16> {
    trials.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(connections, _)| *connections)
}

pub async fn use_connections(server: &mut Server<'_>, connections: u16) -> anyhow::Result<()> {
    server.restart(&[format!("--connections={connections}")]).await
}

/// Tries a few counts far apart, then halves and doubles the best until both are slower.
pub async fn search(server: &mut Server<'_>, plan: Plan) -> anyhow::Result<Trials> {
    let plan = Plan { duration: TRIAL.min(plan.duration), ..plan };
    // The batched counter needs a connection for reserves and one for claims.
    let (fewest, mut untried) = match server.design {
        Design::Batched => (2, vec![2, 8]),
        _ => (1, vec![4, 16, 64]),
    };
    let mut trials = Trials::new();
    while let Some(connections) = untried.pop() {
        use_connections(server, connections).await?;
        trials.insert(connections, plan.run(&server.remote).await?.rate);
        if untried.is_empty() {
            let neighbours = best(&trials).into_iter().flat_map(|best| [best / 2, best * 2]);
            untried.extend(
                neighbours.filter(|n| (fewest..=MOST).contains(n) && !trials.contains_key(n)),
            );
        }
    }
    meter::settle(server, meter::QUIET_AFTER_RUN).await?;
    let shown = trials.iter().map(|(connections, rate)| format!("{connections}: {rate:.0}/s"));
    eprintln!("{:<12} {:<11} {}", "connections", Name(server.design), shown.format(", "));
    Ok(trials)
}
