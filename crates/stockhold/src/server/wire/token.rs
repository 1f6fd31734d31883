//! Page tokens and event cursors.
//!
//! A token holds only a position. The shop always comes from the request, so a forged token can do
//! no more than skip entries. Its checksum catches one that is damaged or from another list.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::Faults;

const CHECKSUM_BYTES: usize = 8;

/// The tokens of one list.
pub struct Tokens(Sha256);

impl Tokens {
    /// `list` is whatever names it: the RPC, the shop and the filters.
    pub fn of(list: impl Serialize) -> Self {
        Self(Sha256::new_with_prefix(pack(list)))
    }

    fn checksum(&self, position: &[u8]) -> Vec<u8> {
        self.0.clone().chain_update(position).finalize()[..CHECKSUM_BYTES].to_vec()
    }

    /// Empty for the end of the list.
    pub fn write(&self, position: Option<impl Serialize>) -> String {
        position
            .map(pack)
            .map(|position| BASE64.encode([self.checksum(&position), position].concat()))
            .unwrap_or_default()
    }

    /// `None` for the start of the list.
    pub fn read<T: DeserializeOwned>(
        &self,
        faults: &mut Faults,
        field: &str,
        token: &str,
    ) -> Option<T> {
        let position = BASE64.decode(token).ok().and_then(|bytes| {
            let (checksum, position) = bytes.split_at_checked(CHECKSUM_BYTES)?;
            rmp_serde::from_slice(
                Some(position).filter(|position| self.checksum(position) == checksum)?,
            )
            .ok()
        });
        faults.require(
            token.is_empty() || position.is_some(),
            field,
            "was not issued for this shop and this request",
        );
        position
    }
}

fn pack(value: impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(&value).expect("plain values can be encoded")
}
