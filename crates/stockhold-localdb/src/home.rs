//! The private folder that holds one server's data, log and socket.

use std::fs::{self, File, Permissions, TryLockError};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

const SOCKET: &str = "mysql.sock";
/// `sun_path` has 104 bytes on macOS and 108 on Linux, the final NUL included.
const MAX_SOCKET_PATH: usize = 103;
const OWNER_ONLY: u32 = 0o700;

#[derive(Debug)]
pub(crate) struct Home {
    root: PathBuf,
    /// Takes the socket when `root` is no fit place for it.
    short_dir: Option<TempDir>,
    lock: File,
}

impl Home {
    /// Creates the folder under `dir` and takes it for this process alone.
    pub(crate) fn lock(dir: &Path) -> Result<Self> {
        ensure!(!dir.as_os_str().is_empty(), "no directory was given for MySQL's data");
        let root = std::path::absolute(dir)?.join("localdb");
        // Root has no password, so these permissions are all that keeps other users out.
        let lock = fs::create_dir_all(&root)
            .and_then(|()| fs::set_permissions(&root, Permissions::from_mode(OWNER_ONLY)))
            .and_then(|()| File::create(root.join("lock")))
            .with_context(|| format!("cannot keep MySQL's data in {}", dir.display()))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                bail!("{} is in use by another process", dir.display())
            }
            Err(TryLockError::Error(error)) => {
                return Err(error).context(format!("cannot lock {}", dir.display()));
            }
        }
        let short_dir =
            (!is_usable_socket(&root.join(SOCKET))).then(short_private_dir).transpose()?;
        Ok(Self { root, short_dir, lock })
    }

    pub(crate) fn data(&self) -> PathBuf {
        self.root.join("data")
    }

    /// A private folder with a short, plain path.
    pub(crate) fn run_dir(&self) -> &Path {
        self.short_dir.as_ref().map_or(&self.root, TempDir::path)
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.run_dir().join(SOCKET)
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.root.join("mysqld.log")
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        // Closing the file is not enough while another thread is between fork and exec.
        let _ = self.lock.unlock();
    }
}

/// Whether `path` fits a socket address, and can stand in a URL without escaping.
fn is_usable_socket(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.len() <= MAX_SOCKET_PATH
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(byte))
}

/// In /tmp rather than TMPDIR, which may itself be long.
pub(crate) fn short_private_dir() -> Result<TempDir> {
    tempfile::Builder::new()
        .prefix("stockhold-")
        .permissions(Permissions::from_mode(OWNER_ONLY))
        .tempdir_in("/tmp")
        .context("cannot make a folder for MySQL's socket")
}
