//! The server's side of TLS. Each new connection gets the certificates that are current.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};
use tokio_rustls::server::TlsStream;

use super::reload;

#[derive(Clone)]
pub struct Tls(watch::Receiver<TlsAcceptor>);

impl Tls {
    pub async fn open(cert: &Path, key: &Path, client_ca: Option<&Path>) -> anyhow::Result<Self> {
        let mut files = vec![("--tls-cert", cert.to_owned()), ("--tls-key", key.to_owned())];
        files.extend(client_ca.map(|path| ("--tls-client-ca", path.to_owned())));
        let parse = |pem: &[Vec<u8>]| acceptor(&pem[0], &pem[1], pem.get(2).map(Vec::as_slice));
        reload::watch("certificates", files, parse).await.map(Self)
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let handshake = self.0.borrow().accept(stream);
        handshake.await
    }
}

// A PEM parser's error can quote its input, so none is passed on.
fn acceptor(cert: &[u8], key: &[u8], client_ca: Option<&[u8]>) -> anyhow::Result<TlsAcceptor> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but sqlx and tonic use it")]
    let provider = Arc::new(ring::default_provider());
    let clients = match client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(pem) => {
            let mut roots = RootCertStore::empty();
            for authority in certificates(pem).context("--tls-client-ca has no PEM certificate")? {
                roots.add(authority).context("--tls-client-ca has a faulty certificate")?;
            }
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
        }
    };
    let chain = certificates(cert).context("--tls-cert has no PEM certificate")?;
    let key = PrivateKeyDer::from_pem_slice(key).ok();
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key.context("--tls-key has no unencrypted PEM private key")?)
        .context("--tls-key does not go with --tls-cert")?;
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(Arc::new(config).into())
}

fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty())
}
