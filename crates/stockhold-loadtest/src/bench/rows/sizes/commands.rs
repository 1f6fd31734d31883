//! One run of each command of the CLI, from its start to its exit.

use super::{CATALOG, EXPORT, PASSES, Stopwatch, rpcs::Shop};
use crate::{
    bench::{
        process::{self, Daemon},
        server::Server,
    },
    workload::{PLENTY, Workload},
};

pub async fn time_all(
    server: &Server<'_>,
    shop: &mut Shop,
    watch: &mut Stopwatch,
) -> anyhow::Result<()> {
    let (sku, location) = (&*CATALOG.sku(0), &*Workload::location(0));
    let plenty = &*PLENTY.to_string();
    for pass in 1..=PASSES {
        let (id, changed) = (&*shop.hold(1, 1).await?, &*pass.to_string());
        let commands: [(_, &[&str]); 12] = [
            ("stock get", &[sku]),
            ("stock list", &["--limit", "100"]),
            ("stock history", &[sku, "--location", location, "--limit", "10"]),
            ("stock set", &[sku, "--location", location, plenty, "--overwrite"]),
            ("stock adjust", &[sku, "--location", location, "1"]),
            ("stock policy", &[sku, "--location", location, "--safety-stock", changed]),
            ("location set", &["outlet", "--priority", changed]),
            ("location list", &[]),
            ("stock transfer", &[sku, "1", "--from", location, "--to", "outlet"]),
            ("reservation get", &[id]),
            ("reservation list", &["--limit", "10"]),
            ("reservation release", &[id]),
        ];
        for (name, args) in commands {
            let words: Vec<_> = name.split(' ').chain(args.iter().copied()).collect();
            watch.time(name, process::run(&mut server.cli(&words))).await?;
        }
        let mut events = server.cli(&["events", "--json"]);
        watch.time("events, first line", Daemon::start(&mut events, "cursor")).await?;
    }
    watch.time(EXPORT, process::run(&mut server.cli(&["stock", "export"]))).await.map(drop)
}
