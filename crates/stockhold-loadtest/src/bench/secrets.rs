//! A certificate and a token, for a run with `--secure`.

use std::{fs, path::Path};

use crate::drive::Remote;

#[derive(Default)]
pub struct Secrets {
    /// For `stockhold serve`.
    pub flags: Vec<String>,
    /// For clients. It has no address.
    pub remote: Remote,
}

impl Secrets {
    pub fn create(dir: &Path) -> anyhow::Result<Self> {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let token = const_hex::encode(rand::random::<[u8; 32]>());
        let mut flags = Vec::new();
        for (flag, text) in [
            ("tls-cert", issued.cert.pem()),
            ("tls-key", issued.signing_key.serialize_pem()),
            ("tokens-file", format!("{token} admin *\n")),
        ] {
            fs::write(dir.join(flag), text)?;
            flags.push(format!("--{flag}={}", dir.join(flag).display()));
        }
        let (authority, token) = (Some(dir.join("tls-cert")), Some(token));
        Ok(Self { flags, remote: Remote { addresses: Vec::new(), authority, token } })
    }
}
