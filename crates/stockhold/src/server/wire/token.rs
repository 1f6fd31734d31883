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

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;

    use super::*;
    use crate::seeded;

    type Position = (i64, String);

    fn read(shop: i64, token: &str) -> Result<Option<Position>, tonic::Code> {
        let mut faults = Faults::default();
        let position = Tokens::of(("list", shop)).read(&mut faults, "page_token", token);
        faults.check().map(|()| position).map_err(|status| status.code())
    }

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn a_token_is_read_back_only_whole_and_by_its_own_shop(
            position: Position,
            at: Index,
            stray in "[A-Za-z0-9_=-]|\\PC",
        ) {
            let token = Tokens::of(("list", 1)).write(Some(&position));
            prop_assert_eq!(read(1, &token), Ok(Some(position)));
            prop_assert_eq!(read(2, &token), Err(tonic::Code::InvalidArgument));
            let (head, tail) = token.split_at(1 + at.index(token.len() - 1));
            for damaged in [head.to_owned(), format!("{head}{stray}{}", &tail[1..])] {
                prop_assert!(damaged == token || read(1, &damaged).is_err());
            }
        }

        /// The checksum has no key, so anyone can get bytes as far as the decoder.
        #[test]
        fn a_forged_token_is_refused_or_holds_no_more_than_its_bytes(
            // An array of two, a number, and perhaps a string that claims up to 4 GiB.
            start in prop::sample::select(vec![&b""[..], b"\x92\x01", b"\x92\x01\xdb", b"\xdd"]),
            rest in vec(any::<u8>(), 0..40),
        ) {
            let bytes = [start, &rest].concat();
            let token = BASE64.encode([Tokens::of(("list", 1)).checksum(&bytes), bytes].concat());
            if let Ok(position) = read(1, &token) {
                prop_assert!(position.unwrap().1.len() < token.len());
            }
        }
    }
}
