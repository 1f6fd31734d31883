//! Each mode of the move from Redis.

use std::time::Duration;

use crate::{
    bench::{
        lab::Lab,
        options::{Design::Stockhold, Row},
        process::{self, Redis},
        race::{Entry, race},
        report::Report,
    },
    workload::Workload,
};

/// By then a shop has left the hand-over that follows a change of mode.
const HAND_OVER: Duration = Duration::from_secs(8);
/// Each mode, and the steps that lead to it.
const MODES: [(&str, &[&str]); 3] =
    [("mysql", &[]), ("shadow", &["shadow"]), ("cutover", &["shadow", "cutover"])];

pub async fn run(lab: &Lab, report: &mut Report) -> anyhow::Result<()> {
    let plan = lab.plan(Workload::HOT);
    let mut servers = Vec::new();
    for (_, steps) in MODES {
        let mut server = lab.stocked(Stockhold, plan.workload).await?;
        server.use_redis(Redis::start(&lab.args.redis_server).await?).await?;
        for step in steps {
            process::run(&mut server.admin_cli(&["rollout", "set", step, "1"])).await?;
        }
        servers.push(server);
    }
    tokio::time::sleep(HAND_OVER).await;
    let entries = servers.iter().zip(MODES).map(|(server, (case, _))| Entry { server, plan, case });
    let all = race(lab, Row::Rollout, &entries.collect::<Vec<_>>()).await?;
    for server in servers {
        server.remove().await?;
    }
    report.add(Vec::new(), all)
}
