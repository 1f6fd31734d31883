//! The tokens file: a line is `SECRET ROLE SHOP,...` or `SECRET ROLE *`, and `#` starts a comment.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::server::kind::Kind;

/// 128 bits, written in hex. Nothing slows down guessing, so a secret must be beyond it.
const SHORTEST_SECRET: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Read,
    Checkout,
    Stock,
    Admin,
}

impl Role {
    pub fn allows(self, kind: Kind) -> bool {
        self == Self::Admin
            || match kind {
                Kind::Read | Kind::Events | Kind::Reflection | Kind::Health => true,
                Kind::Hold | Kind::Settle => self == Self::Checkout,
                Kind::StockWrite => self == Self::Stock,
                Kind::Admin => false,
            }
    }
}

/// What a token may do.
#[derive(Debug, PartialEq, Eq)]
pub struct Grant {
    pub role: Role,
    /// `None`: every shop.
    pub shops: Option<HashSet<i64>>,
}

/// A secret's SHA-256. Secrets are looked up by it and it is compared in constant time, so the time
/// of a check says nothing about how near a guess came.
#[derive(Clone, Copy, Eq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(secret: &str) -> Self {
        Self(Sha256::digest(secret).into())
    }
}

impl PartialEq for Fingerprint {
    fn eq(&self, other: &Self) -> bool {
        self.0.ct_eq(&other.0).into()
    }
}

impl Hash for Fingerprint {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.0);
    }
}

pub struct Keyring(HashMap<Fingerprint, Arc<Grant>>);

impl Keyring {
    /// Errors name a line and quote none of it, since any field may be a misplaced secret.
    pub fn parse(file: &[u8]) -> anyhow::Result<Self> {
        let mut grants = HashMap::new();
        for (line, number) in str::from_utf8(file).context("not UTF-8")?.lines().zip(1_u64..) {
            let entry = line.split_once('#').map_or(line, |(entry, _comment)| entry);
            let mut fields = entry.split_whitespace();
            let Some(secret) = fields.next() else { continue };
            let grant = grant(secret, fields).with_context(|| format!("line {number}"))?;
            let earlier = grants.insert(Fingerprint::of(secret), Arc::new(grant));
            ensure!(earlier.is_none(), "line {number}: an earlier line has the same secret");
        }
        ensure!(!grants.is_empty(), "the file has no token");
        Ok(Self(grants))
    }

    pub fn get(&self, token: &Fingerprint) -> Option<&Arc<Grant>> {
        self.0.get(token)
    }
}

fn grant<'a>(secret: &str, mut fields: impl Iterator<Item = &'a str>) -> anyhow::Result<Grant> {
    ensure!(
        secret.len() >= SHORTEST_SECRET && secret.bytes().all(|byte| byte.is_ascii_graphic()),
        "the secret comes first and has at least {SHORTEST_SECRET} ASCII characters; \
         `openssl rand -hex 32` makes one"
    );
    let role = fields.next().and_then(|role| role.parse().ok());
    let role = role.context("the role must be read, checkout, stock or admin")?;
    let lists: Vec<_> = fields.collect();
    if lists == ["*"] {
        return Ok(Grant { role, shops: None });
    }
    let shops = lists
        .iter()
        .flat_map(|list| list.split_terminator(','))
        .map(|shop| shop.parse().ok().filter(|&id: &i64| id > 0))
        .collect::<Option<HashSet<_>>>()
        .filter(|shops| !shops.is_empty())
        .context("the shops must be `*` for all, or ids above zero with commas between them")?;
    ensure!(
        role != Role::Admin,
        "an admin token acts on the whole database, so it cannot be limited to shops"
    );
    Ok(Grant { role, shops: Some(shops) })
}

#[cfg(test)]
mod tests {
    use proptest::collection::{hash_map, hash_set, vec};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::seeded;

    const SECRET: &str = "QQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQQ";

    fn fault(file: &str) -> String {
        format!("{:#}", Keyring::parse(file.as_bytes()).err().expect("the file is faulty"))
    }

    #[test]
    fn a_faulty_file_is_refused_with_its_line_and_cause() {
        for (entry, cause) in [
            ("short read", "line 2: the secret comes first"),
            ("read $", "line 2: the secret comes first"),
            ("$é read", "line 2: the secret comes first"),
            ("$", "line 2: the role"),
            ("$ root", "line 2: the role"),
            ("$ read", "line 2: the shops"),
            ("$ admin", "line 2: the shops"),
            ("$ stock #12", "line 2: the shops"),
            ("$ read *,1", "line 2: the shops"),
            ("$ read * 1", "line 2: the shops"),
            ("$ read ,", "line 2: the shops"),
            ("$ read 0", "line 2: the shops"),
            ("$ read 1,,2", "line 2: the shops"),
            ("$ read 1;2", "line 2: the shops"),
            ("$ admin 1", "line 2: an admin token"),
            ("$ read *\n$ stock *", "line 3: an earlier line"),
            ("", "the file has no token"),
        ] {
            let fault = fault(&format!("# tokens\n{}", entry.replace('$', SECRET)));
            assert!(fault.starts_with(cause), "{entry:?}: {fault}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn a_file_grants_what_its_lines_say_however_it_is_spaced(
            tokens in hash_map(
                "[!\"$-~]{32,70}",
                (select(&[Role::Read, Role::Checkout, Role::Stock]), hash_set(1..=i64::MAX, 0..4)),
                1..5,
            ),
            (gap, comma, end) in ("[ \t]{1,3}", ", ?", "( #[ -~]{0,20})?(\n|\r\n|\n\n)"),
        ) {
            let mut file = String::new();
            for (secret, (role, shops)) in &tokens {
                let shops = shops.iter().map(i64::to_string).collect::<Vec<_>>().join(&comma);
                let shops = if shops.is_empty() { "*" } else { &shops };
                file += &format!("{secret}{gap}{role}{gap}{shops}{end}");
            }
            let keyring = Keyring::parse(file.as_bytes()).unwrap();
            prop_assert_eq!(keyring.0.len(), tokens.len());
            for (secret, (role, shops)) in tokens {
                let grant = Grant { role, shops: (!shops.is_empty()).then_some(shops) };
                prop_assert_eq!(&**keyring.get(&Fingerprint::of(&secret)).unwrap(), &grant);
                prop_assert!(keyring.get(&Fingerprint::of(&secret[1..])).is_none());
            }
        }

        #[test]
        fn no_fault_quotes_a_secret(
            pieces in vec("Q{32}|Q{32} read|read|admin| |\n|,|#|-?[0-9]{1,20}|\\PC|\0", 0..12),
        ) {
            if let Err(fault) = Keyring::parse(pieces.concat().as_bytes()) {
                let fault = format!("{fault:#}");
                prop_assert!(!fault.contains("QQ"), "{}", fault);
            }
        }

        #[test]
        fn only_a_star_grants_every_shop(rest in "[0-9,*+;a-z\0-]{1,6}") {
            if let Ok(keyring) = Keyring::parse(format!("{SECRET} read {rest}").as_bytes()) {
                let grant = keyring.get(&Fingerprint::of(SECRET)).unwrap();
                prop_assert_eq!(grant.shops.is_none(), rest == "*");
            }
        }
    }
}
