//! Finds a MySQL server, or installs one for this user.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;
use tokio::process::Command;

const MYSQL_VERSION: &str = "8.4.2";
const SERVERS: [&str; 2] = ["mysqld", "mariadbd"];
const CONDA_CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];

pub(crate) async fn find_or_install() -> Result<PathBuf> {
    // Distributions put the server in /usr/sbin, which is on root's PATH alone. It may be old, or
    // confined to the system's data directory, so the pinned one comes first where it can be had.
    let system = || {
        SERVERS
            .map(|name| Path::new("/usr/sbin").join(name))
            .into_iter()
            .find(|program| program.exists())
    };
    let found =
        on_path(&SERVERS).or_else(|| system().filter(|_| on_path(&CONDA_CLIENTS).is_none()));
    match found {
        Some(program) => Ok(program),
        None => pinned_mysql().await,
    }
}

fn on_path(names: &[&str]) -> Option<PathBuf> {
    names.iter().find_map(|name| which::which(name).ok())
}

async fn pinned_mysql() -> Result<PathBuf> {
    let cache = etcetera::choose_base_strategy()
        .context("no cache directory to install MySQL in: set HOME")?
        .cache_dir()
        .join("stockhold");
    let lock = fs::create_dir_all(&cache)
        .and_then(|()| File::create(cache.join("install.lock")))
        .with_context(|| format!("cannot write to {}", cache.display()))?;
    let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;

    let prefix = cache.join(format!("mysql-{MYSQL_VERSION}"));
    // A conda prefix cannot be renamed into place, so a marker tells a whole one from an interrupted one.
    let marker = prefix.join(".complete");
    if !marker.exists() {
        install(&prefix).await?;
        File::create(marker)?;
    }
    Ok(prefix.join("bin/mysqld"))
}

async fn install(prefix: &Path) -> Result<()> {
    let client = on_path(&CONDA_CLIENTS).context(
        "found no mysqld or mariadbd on PATH, and no micromamba, mamba or conda to install one: \
         install MySQL 8.4 or MariaDB 10.11 (on Debian: apt-get install mariadb-server)",
    )?;
    eprintln!("Installing MySQL {MYSQL_VERSION} from conda-forge into {}", prefix.display());
    if prefix.exists() {
        fs::remove_dir_all(prefix)?;
    }
    let status = Command::new(&client)
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .arg(format!("mysql-server={MYSQL_VERSION}"))
        .stdin(Stdio::null())
        .stdout(std::io::stderr())
        .kill_on_drop(true)
        .status()
        .await
        .with_context(|| format!("cannot run {}", client.display()))?;
    ensure!(
        status.success(),
        "{} could not install MySQL {MYSQL_VERSION} ({status})",
        client.display()
    );
    Ok(())
}
