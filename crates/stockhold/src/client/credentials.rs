//! How the client checks the server, and proves itself to it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::Args;
use stockhold_store::is_loopback;
use tonic::{
    metadata::AsciiMetadataValue,
    transport::{Certificate, ClientTlsConfig, Endpoint, Identity},
};

use super::failure::{Exit, Result, root_cause};

#[derive(Debug, Args)]
pub struct Credentials {
    /// A bearer token. Prefer the variable: other users can read a command line
    #[arg(long, global = true, env = "STOCKHOLD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Use TLS, and trust these PEM authorities instead of the system's
    #[arg(long, global = true, env = "STOCKHOLD_CA_CERT", value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// Use TLS, and show this PEM certificate
    #[arg(long, global = true, env = "STOCKHOLD_CLIENT_CERT", hide_env_values = true)]
    #[arg(value_name = "FILE")]
    client_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, global = true, env = "STOCKHOLD_CLIENT_KEY", hide_env_values = true)]
    #[arg(value_name = "FILE")]
    client_key: Option<PathBuf>,
    /// A mesh encrypts the traffic, so the token may be sent without TLS
    #[arg(long, global = true, env = "STOCKHOLD_BEHIND_MESH")]
    behind_mesh: bool,
}

impl Credentials {
    /// Sets up TLS if the address or a certificate calls for it.
    pub fn secure(&self, server: Endpoint) -> Result<Endpoint> {
        let address = server.uri().authority().expect("the address was checked");
        let host = address.host().trim_matches(['[', ']']);
        let files = [&self.ca_cert, &self.client_cert, &self.client_key];
        if server.uri().scheme_str() == Some("http") && files.iter().all(|file| file.is_none()) {
            if self.token.is_some() && !is_loopback(host) && !self.behind_mesh {
                let exposed = format!("the token would go to {address} in plaintext");
                let advice = "Use https:// or --ca-cert, or --behind-mesh if a mesh encrypts it.";
                return Err(Exit::BadInput.because(exposed).advise(advice));
            }
            return Ok(server);
        }

        let tls = ClientTlsConfig::new().domain_name(host);
        let tls = match &self.ca_cert {
            Some(path) => tls.ca_certificate(Certificate::from_pem(read("--ca-cert", path)?)),
            None => tls.with_native_roots(),
        };
        let tls = match (&self.client_cert, &self.client_key) {
            (Some(cert), Some(key)) => tls.identity(Identity::from_pem(
                read("--client-cert", cert)?,
                read("--client-key", key)?,
            )),
            (None, None) => tls,
            _ => return Err(Exit::BadInput.because("--client-cert and --client-key go together")),
        };
        Endpoint::from_shared(format!("https://{address}"))
            .and_then(|server| server.tls_config(tls))
            .map_err(|error| {
                Exit::BadInput.because(format!("cannot set up TLS: {}", root_cause(&error)))
            })
    }

    /// The value of the `authorization` header.
    pub fn authorization(&self) -> Result<Option<AsciiMetadataValue>> {
        let Some(token) = &self.token else { return Ok(None) };
        let mut header = AsciiMetadataValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| Exit::BadInput.because("the token has a control character in it"))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}

/// The error leaves out the path, in case a key itself was given in its place.
fn read(flag: &str, path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| {
        Exit::BadInput.because(format!("cannot read the file that {flag} names: {error}"))
    })
}
