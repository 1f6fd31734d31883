//! Who may connect, and who may call what.

mod guard;
mod keyring;
mod reload;
mod tls;

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::ensure;
use clap::Args;

pub use self::guard::Guard;
use self::keyring::Keyring;
pub use self::tls::Tls;

// `--help` hides these variables' values: it is an easy slip to set one to a file's contents.
#[derive(Args, Clone, Debug)]
pub struct AccessArgs {
    /// Require a bearer token from this file, whose lines are `SECRET ROLE SHOP,...` or `SECRET ROLE *`.
    #[arg(long, env = "STOCKHOLD_TOKENS_FILE", hide_env_values = true, value_name = "FILE")]
    tokens_file: Option<PathBuf>,
    /// Serve TLS with this PEM certificate chain.
    #[arg(long, env = "STOCKHOLD_TLS_CERT", hide_env_values = true, value_name = "FILE")]
    #[arg(requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key.
    #[arg(long, env = "STOCKHOLD_TLS_KEY", hide_env_values = true, value_name = "FILE")]
    #[arg(requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Require a client certificate signed by one of these PEM authorities.
    #[arg(long, env = "STOCKHOLD_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,
    /// A mesh or proxy in front authenticates callers and encrypts their traffic, so any --listen
    /// is allowed.
    #[arg(long, env = "STOCKHOLD_BEHIND_MESH")]
    behind_mesh: bool,
}

pub struct Access {
    pub guard: Option<Guard>,
    pub tls: Option<Tls>,
}

impl AccessArgs {
    /// Reads the files and goes on watching them. Fails if `listen` would be open to strangers.
    pub async fn open(&self, listen: SocketAddr) -> anyhow::Result<Access> {
        if !listen.ip().to_canonical().is_loopback() && !self.behind_mesh {
            const OR_MESH: &str = "or --behind-mesh if a mesh in front provides that";
            ensure!(
                self.tokens_file.is_some() || self.tls_client_ca.is_some(),
                "--listen {listen} would let in anyone who can reach it; \
                 authenticate callers with --tokens-file or --tls-client-ca, {OR_MESH}"
            );
            ensure!(
                self.tls_cert.is_some(),
                "--listen {listen} would take tokens over plaintext; \
                 encrypt them with --tls-cert and --tls-key, {OR_MESH}"
            );
        }
        let mut access = Access { guard: None, tls: None };
        if let Some(path) = &self.tokens_file {
            let files = vec![("--tokens-file", path.clone())];
            let keyring = reload::watch("tokens", files, |files| Keyring::parse(&files[0])).await?;
            access.guard = Some(Guard::new(keyring));
        }
        if let (Some(cert), Some(key)) = (&self.tls_cert, &self.tls_key) {
            access.tls = Some(Tls::open(cert, key, self.tls_client_ca.as_deref()).await?);
        }
        Ok(access)
    }
}
