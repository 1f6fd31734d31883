//! Three servers on one MySQL, each behind a proxy of its own and with a password.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use stockhold_loadtest::bench::process::Daemon;
use stockhold_localdb::{LocalMysql, Options};
use tokio::process::{Child, Command};

use super::pair;
use super::proxy::Proxy;
use crate::caller::GIVE_UP;
use crate::fleet::{Fleet, SERVERS};
use crate::lab::{Lab, Program, query};

/// Smaller than the largest deliveries and carts, so that pools run dry all the time.
const POOL_SIZE: &str = "--pool-size=16";
const EXIT_POLL: Duration = Duration::from_millis(10);

/// What the servers run on, and where the background tasks run.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Setup {
    /// One MySQL, and the tasks in every server.
    BuiltIn,
    /// One MySQL, and the tasks in one `stockhold replenish`.
    Separate,
    /// A primary with a semi-synchronous replica, which takes its place.
    Replicated,
    /// vtgate with two shards.
    Vitess,
}

pub struct Cluster {
    pub fleet: Arc<Fleet>,
    pub proxies: Vec<Proxy>,
    pub setup: Setup,
    servers: [Option<Daemon>; SERVERS],
    replenisher: Option<Child>,
    /// For each server, and then for the replenisher, as the proxies are.
    logs: Vec<File>,
    program: Program,
    password: String,
    faketime: String,
    pub replica: Option<LocalMysql>,
    pub lab: Lab,
}

impl Cluster {
    pub async fn start(program: &Program, setup: Setup, vschema: &Path) -> Result<Self> {
        let faketime = faketime_library().await?;
        let options = |dir: &Path| match setup {
            Setup::Replicated => pair::options(dir, 1),
            _ => Options { dir: dir.into(), tcp: true, ..Options::default() },
        };
        let lab = Lab::start(program, options, (setup == Setup::Vitess).then_some(vschema)).await?;
        let replica = match setup {
            Setup::Replicated => Some(pair::new_replica(&lab).await?),
            _ => None,
        };
        let password = format!("{:x}", rand::random::<u128>());
        let account = format!(
            "CREATE USER torture IDENTIFIED BY '{password}'; GRANT ALL ON {}.* TO torture",
            Lab::DATABASE
        );
        lab.mysql.execute(&account).await?;
        let (mut proxies, mut logs) = (Vec::new(), Vec::new());
        for name in
            (0..SERVERS).map(|server| format!("server{server}")).chain(["replenisher".into()])
        {
            proxies.push(Proxy::start(lab.port()?).await?);
            logs.push(program.log(&format!("{setup}-{name}"))?);
        }
        let mut cluster = Self {
            fleet: Arc::default(),
            proxies,
            setup,
            servers: Default::default(),
            replenisher: None,
            logs,
            program: program.clone(),
            password,
            faketime,
            replica,
            lab,
        };
        for server in 0..SERVERS {
            cluster.start_server(server, None).await?;
        }
        if setup == Setup::Separate {
            cluster.start_replenisher()?;
        }
        Ok(cluster)
    }

    /// How MySQL checks the servers' password.
    pub async fn login_plugin(&self) -> Result<String> {
        let plugin = "SELECT CAST(plugin AS CHAR) FROM mysql.user WHERE user = 'torture'";
        Ok(query::<String>(&self.lab.mysql.url(""), plugin).await?.concat())
    }

    /// Without TLS, so that the proxy can read queries and the first login needs MySQL's RSA key.
    fn command(&self, subcommand: &str, process: usize) -> Result<Command> {
        let (password, port, database) =
            (&self.password, self.proxies[process].port, Lab::DATABASE);
        let url =
            format!("mysql://torture:{password}@127.0.0.1:{port}/{database}?ssl-mode=disabled");
        let mut command = self.program.command(subcommand, &url);
        command.arg(POOL_SIZE).stderr(self.logs[process].try_clone()?);
        Ok(command)
    }

    /// `skew` is the seconds by which the server's clock is wrong.
    pub async fn start_server(&mut self, server: usize, skew: Option<i64>) -> Result<()> {
        let mut command = self.command("serve", server)?;
        command.args((self.setup == Setup::Separate).then_some("--no-background"));
        if let Some(skew) = skew {
            command.env("LD_PRELOAD", &self.faketime).env("FAKETIME", format!("{skew:+}"));
            command.env("DONT_FAKE_MONOTONIC", "1");
        }
        let (daemon, address) = Daemon::serve(&mut command).await?;
        let maps = fs::read_to_string(format!("/proc/{}/maps", daemon.pid))?;
        ensure!(skew.is_none() || maps.contains("faketime"), "the server did not load libfaketime");
        // libfaketime leaves these behind when its process is killed.
        for name in ["faketime_shm", "sem.faketime_sem"].iter().filter(|_| skew.is_some()) {
            let _ = fs::remove_file(format!("/dev/shm/{name}_{}", daemon.pid));
        }
        self.servers[server] = Some(daemon);
        self.fleet.join(server, &address)
    }

    pub fn pid(&self, server: usize) -> Result<Pid> {
        let daemon = self.servers[server].as_ref().context("the server is not running")?;
        Ok(Pid::from_raw(daemon.pid.cast_signed()))
    }

    /// Signals a server and waits for its end. Clients go on calling it until then.
    pub async fn stop_server(&mut self, server: usize, signal: Signal) -> Result<()> {
        let pid = self.pid(server)?;
        let process = procfs::process::Process::new(pid.as_raw())?;
        let has_ended = || process.stat().map(|stat| stat.state == 'Z');
        ensure!(!has_ended()?, "server {server} has ended by itself");
        kill(pid, signal)?;
        let ended = async {
            while !has_ended()? {
                tokio::time::sleep(EXIT_POLL).await;
            }
            anyhow::Ok(())
        };
        tokio::time::timeout(GIVE_UP, ended).await.context("a server did not stop")??;
        let status = process.stat()?.exit_code;
        ensure!(signal == Signal::SIGKILL || status == Some(0), "a server stopped with {status:?}");
        self.fleet.leave(server);
        self.servers[server] = None;
        Ok(())
    }

    /// Promotes the replica and points new connections at it. Returns the former primary.
    pub async fn promote_replica(&mut self) -> Result<LocalMysql> {
        let replica = self.replica.take().context("there is no replica")?;
        pair::promote(&replica).await?;
        let former = std::mem::replace(&mut self.lab.mysql, replica);
        let port = self.lab.port()?;
        self.proxies.iter().for_each(|proxy| proxy.point_at(port));
        Ok(former)
    }

    pub fn start_replenisher(&mut self) -> Result<()> {
        let mut command = self.command("replenish", SERVERS)?;
        self.replenisher = Some(command.stdin(Stdio::null()).kill_on_drop(true).spawn()?);
        Ok(())
    }

    pub async fn kill_replenisher(&mut self) -> Result<()> {
        let mut replenisher = self.replenisher.take().context("the replenisher is not running")?;
        ensure!(replenisher.try_wait()?.is_none(), "the replenisher has ended by itself");
        Ok(replenisher.kill().await?)
    }
}

/// The `faketime` program would stand between us and the server, so only its library is used.
async fn faketime_library() -> Result<String> {
    let mut faketime = Command::new("faketime");
    let output = faketime.args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output().await;
    let output = output.context("cannot run faketime, which `make torture` installs")?;
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}
