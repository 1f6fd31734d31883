//! The servers under load, and how to get in.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use http::{HeaderValue, Uri, header};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::ring,
        pki_types::{CertificateDer, ServerName, pem::PemObject},
    },
};
use tonic::{
    body::Body,
    transport::{Certificate, Channel, ClientTlsConfig},
};
use tower::{ServiceExt, util::BoxCloneSyncService};

/// What a generated client is made from.
pub type Transport =
    BoxCloneSyncService<http::Request<Body>, http::Response<Body>, tonic::transport::Error>;

#[derive(Clone, Default)]
pub struct Remote {
    /// `HOST:PORT` of each. They share one database, and clients are spread over them.
    pub addresses: Vec<String>,
    /// The PEM authorities to trust. Without them there is no TLS.
    pub authority: Option<PathBuf>,
    pub token: Option<String>,
}

impl Remote {
    pub fn plain(address: String) -> Self {
        Self { addresses: vec![address], ..Self::default() }
    }

    pub(super) fn uri(&self, address: &str, path: &str) -> anyhow::Result<Uri> {
        let scheme = if self.authority.is_some() { "https" } else { "http" };
        Uri::try_from(format!("{scheme}://{address}{path}"))
            .with_context(|| format!("{address:?} is not HOST:PORT"))
    }

    pub(super) fn bearer(&self) -> anyhow::Result<Option<HeaderValue>> {
        let header = |token| HeaderValue::try_from(format!("Bearer {token}"));
        self.token.as_ref().map(header).transpose().context("the token is not plain text")
    }

    fn authorities(&self) -> anyhow::Result<Option<Vec<u8>>> {
        let read = |path: &PathBuf| {
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
        };
        self.authority.as_ref().map(read).transpose()
    }

    pub(super) fn tls(
        &self,
        server: &Uri,
    ) -> anyhow::Result<Option<(TlsConnector, ServerName<'static>)>> {
        let Some(pem) = self.authorities()? else { return Ok(None) };
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(&pem) {
            roots.add(certificate?)?;
        }
        #[allow(deprecated, reason = "it is the provider that the server uses")]
        let provider = Arc::new(ring::default_provider());
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.alpn_protocols = vec![b"h2".to_vec()];
        let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
        Ok(Some((Arc::new(config).into(), host.to_owned().try_into()?)))
    }

    /// Connects to the first server.
    pub async fn transport(&self) -> anyhow::Result<Transport> {
        let address = &self.addresses[0];
        let mut endpoint = Channel::builder(self.uri(address, "")?);
        if let Some(pem) = self.authorities()? {
            let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem));
            endpoint = endpoint.tls_config(tls)?;
        }
        let channel =
            endpoint.connect().await.with_context(|| format!("cannot connect to {address}"))?;
        let bearer = self.bearer()?;
        Ok(BoxCloneSyncService::new(channel.map_request(move |mut call: http::Request<Body>| {
            call.headers_mut().extend(bearer.clone().map(|it| (header::AUTHORIZATION, it)));
            call
        })))
    }
}
