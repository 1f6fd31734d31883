//! The faults. They come one at a time, and after each every server must serve again by itself.

mod canary;
pub mod cluster;
mod pair;
mod proxy;

use std::iter::repeat_n;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use nix::sys::signal::{Signal, kill};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use strum::IntoEnumIterator;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use self::cluster::{Cluster, Setup};
use self::proxy::Spring;
use crate::fleet::SERVERS;

/// A fault that must meet a certain query may miss it.
const TRIES: usize = 20;
/// The business processes whose COMMIT may lose its reply. A batch of several kinds is `checkout`.
const COMMITTERS: [&str; 4] = ["reserve", "claim", "checkout", "stock_write"];
/// An item that stalls for less than this was not locked.
const STALLED: Duration = Duration::from_secs(1);
const CLIENTS_IN_ROLLING_RESTART: usize = 8;
const YEAR_SECONDS: i64 = 365 * 24 * 3_600;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::Display)]
pub enum Fault {
    #[strum(to_string = "kill -9 of a server")]
    KillServer,
    #[strum(to_string = "kill -9 of the replenisher")]
    KillReplenisher,
    #[strum(to_string = "kill -9 of MySQL, then a password login")]
    KillMysql,
    #[strum(to_string = "kill -9 of the primary, and the replica promoted")]
    Failover,
    #[strum(to_string = "Primary made read-only, and the replica promoted")]
    Switchover,
    #[strum(to_string = "SIGSTOP of a server, briefly")]
    Freeze,
    #[strum(to_string = "SIGSTOP of a server that holds a ledger lock")]
    FreezeWithLock,
    #[strum(to_string = "Connections cut")]
    Cut,
    #[strum(to_string = "Connections black-holed")]
    BlackHole,
    #[strum(to_string = "Connection cut between COMMIT and its reply")]
    LoseCommitReply,
    #[strum(to_string = "Server started with a wrong clock")]
    WrongClock,
    #[strum(to_string = "Rolling restart")]
    RollingRestart,
}

impl Fault {
    /// How often it comes in a round. Those that halt the workload for seconds come once.
    fn share(self, setup: Setup) -> usize {
        match self {
            Self::Failover | Self::Switchover => usize::from(setup == Setup::Replicated),
            _ if setup == Setup::Replicated => 0,
            Self::KillReplenisher if setup != Setup::Separate => 0,
            Self::LoseCommitReply => 6,
            Self::KillServer | Self::Cut => 4,
            Self::KillReplenisher | Self::Freeze => 2,
            _ => 1,
        }
    }
}

/// What came of a fault.
#[derive(Default)]
pub struct Aftermath {
    /// For a frozen lock holder, how long its item stalled. Otherwise how long it took, from the
    /// fault's end, until every server had completed a checkout.
    pub recovery: Duration,
    /// The calls of clients that followed the documented retry policy.
    pub calls: Vec<Result<(), Status>>,
}

pub struct Injector {
    pub cluster: Cluster,
    rng: SmallRng,
    /// The faults to come, last first.
    queue: Vec<Fault>,
    misses: usize,
}

impl Injector {
    /// Starts with one fault of each kind, so that a short run has them all.
    pub async fn new(cluster: Cluster, seed: u64) -> Result<Self> {
        canary::stock(&cluster.fleet).await?;
        let mut rng = SmallRng::seed_from_u64(seed);
        let mut queue: Vec<_> = Fault::iter().filter(|it| it.share(cluster.setup) > 0).collect();
        queue.shuffle(&mut rng);
        Ok(Self { cluster, rng, queue, misses: 0 })
    }

    /// `None` if the fault missed. It is then the next one too.
    pub async fn next(&mut self) -> Result<Option<(Fault, Aftermath)>> {
        if self.queue.is_empty() {
            self.queue
                .extend(Fault::iter().flat_map(|it| repeat_n(it, it.share(self.cluster.setup))));
            self.queue.shuffle(&mut self.rng);
        }
        let fault = self.queue[self.queue.len() - 1];
        let Some(aftermath) = self.inject(fault).await? else {
            self.misses += 1;
            ensure!(self.misses < TRIES, "this fault missed {TRIES} times: {fault}");
            return Ok(None);
        };
        self.queue.pop();
        self.misses = 0;
        Ok(Some((fault, aftermath)))
    }

    async fn inject(&mut self, fault: Fault) -> Result<Option<Aftermath>> {
        let Self { cluster, rng, .. } = self;
        let server = rng.random_range(0..SERVERS);
        let a_while = Duration::from_millis(rng.random_range(50..1_000));
        let mut calls = Vec::new();
        match fault {
            Fault::KillServer | Fault::WrongClock => {
                cluster.stop_server(server, Signal::SIGKILL).await?;
                // The clock stays wrong until the server's next restart.
                let skew = rng.random_range(-YEAR_SECONDS..YEAR_SECONDS);
                cluster.start_server(server, (fault == Fault::WrongClock).then_some(skew)).await?;
            }
            Fault::KillReplenisher => {
                cluster.kill_replenisher().await?;
                sleep(a_while).await;
                cluster.start_replenisher()?;
            }
            Fault::KillMysql => {
                cluster.lab.mysql.kill().await?;
                cluster.lab.mysql.restart().await?;
            }
            Fault::Failover | Fault::Switchover => {
                return change_primary(cluster, fault).await.map(Some);
            }
            Fault::Freeze => {
                kill(cluster.pid(server)?, Signal::SIGSTOP)?;
                sleep(a_while).await;
                kill(cluster.pid(server)?, Signal::SIGCONT)?;
            }
            Fault::FreezeWithLock => return freeze_with_lock(cluster, server).await,
            Fault::Cut => cluster.proxies[server..].iter().for_each(proxy::Proxy::cut),
            Fault::BlackHole => cluster.proxies[server].black_hole(a_while).await,
            Fault::LoseCommitReply => {
                let committer = COMMITTERS[rng.random_range(0..COMMITTERS.len())];
                let commit = format!("conn_tag:{committer} */ COMMIT");
                if !cluster.proxies[server].trap(vec![commit], Spring::LoseReply).await {
                    return Ok(None);
                }
            }
            Fault::RollingRestart => calls = rolling_restart(cluster).await?,
        }
        let recovery = canary::time_to_serve(&cluster.fleet, 0..SERVERS).await?;
        Ok(Some(Aftermath { recovery, calls }))
    }
}

/// Stops a server just as it locks the canary's ledger row, and keeps it stopped until the others
/// have sold that item.
async fn freeze_with_lock(cluster: &Cluster, server: usize) -> Result<Option<Aftermath>> {
    let (pid, fleet) = (cluster.pid(server)?, &cluster.fleet);
    let words =
        ["conn_tag:stock_write", "inventory_levels", "FOR UPDATE", &canary::SHOP.to_string()];
    let freeze = Spring::Run(Box::new(move || _ = kill(pid, Signal::SIGSTOP)));
    let stall = async {
        if !cluster.proxies[server].trap(words.map(String::from).into(), freeze).await {
            return Ok(Duration::ZERO);
        }
        canary::time_to_serve(fleet, (0..SERVERS).filter(|&other| other != server)).await
    };
    let delivery = canary::delivery();
    let (stall, _) = tokio::join!(biased; stall, fleet.send(server, &delivery, 3 * STALLED));
    kill(pid, Signal::SIGCONT)?;
    let recovery = stall?;
    canary::time_to_serve(fleet, 0..SERVERS).await?;
    Ok((recovery >= STALLED).then(|| Aftermath { recovery, ..Aftermath::default() }))
}

async fn change_primary(cluster: &mut Cluster, fault: Fault) -> Result<Aftermath> {
    let replica = cluster.replica.as_ref().context("there is no replica")?;
    let primary = &mut cluster.lab.mysql;
    if fault == Fault::Failover {
        primary.kill().await?;
    } else {
        primary.execute("SET GLOBAL super_read_only = ON").await?;
        pair::catch_up(replica, primary).await?;
    }
    let former = cluster.promote_replica().await?;
    let recovery = canary::time_to_serve(&cluster.fleet, 0..SERVERS).await?;
    cluster.replica = Some(if fault == Fault::Failover {
        // A primary that crashed may have commits that its replica never saw.
        drop(former);
        pair::new_replica(&cluster.lab).await?
    } else {
        pair::attach(&former, &cluster.lab.mysql).await?;
        former
    });
    Ok(Aftermath { recovery, ..Aftermath::default() })
}

async fn rolling_restart(cluster: &mut Cluster) -> Result<Vec<Result<(), Status>>> {
    let (fleet, done) = (cluster.fleet.clone(), CancellationToken::new());
    let clients = (0..CLIENTS_IN_ROLLING_RESTART).map(|_| canary::shop_until(&fleet, &done));
    let roll = async {
        let _done = done.drop_guard_ref();
        for server in 0..SERVERS {
            cluster.stop_server(server, Signal::SIGTERM).await?;
            cluster.start_server(server, None).await?;
            canary::time_to_serve(&fleet, server..=server).await?;
        }
        anyhow::Ok(())
    };
    let (calls, rolled) = tokio::join!(join_all(clients), roll);
    rolled.map(|()| calls.concat())
}
