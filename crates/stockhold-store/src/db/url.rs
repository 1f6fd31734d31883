//! The database's URL. No error quotes it, since a mistyped password can end up in any part.

use std::fs::File;
use std::net::IpAddr;

use sqlx::ConnectOptions;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use url::Url;

use crate::{Error, Result};

pub fn connect_options(url: &str) -> Result<MySqlConnectOptions> {
    let url = Url::parse(url).map_err(invalid)?;
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(invalid("percent-encode any of / ? # @ in the password"));
    }
    let (mut has_mode, mut has_authority) = (false, false);
    for (name, value) in url.query_pairs() {
        let readable = || match File::open(&*value) {
            Ok(_) => Ok(true),
            Err(error) => Err(invalid(format!("cannot read the file that {name} names: {error}"))),
        };
        match &*name {
            "ssl-mode" | "sslmode" => has_mode = true,
            "ssl-ca" | "sslca" => has_authority = readable()?,
            "ssl-cert" | "sslcert" | "ssl-key" | "sslkey" => _ = readable()?,
            "socket" | "tls-sni-servername" => {}
            // These are sqlx's too, and change nothing here.
            "charset" | "collation" | "statement-cache-capacity" | "timezone" | "time-zone" => {}
            // sqlx would ignore it, and a misspelt `ssl-mode` must not go unnoticed.
            _ => {
                return Err(invalid(
                    "it has a parameter other than socket, ssl-mode, ssl-ca, ssl-cert, ssl-key \
                     and tls-sni-servername",
                ));
            }
        }
    }
    let mut options = MySqlConnectOptions::from_url(&url)?;
    // sqlx's default, PREFERRED, accepts any certificate or none, so whoever is on the path could
    // ask for the password.
    if !has_mode && (has_authority || !is_local(&options)) {
        options = options.ssl_mode(MySqlSslMode::VerifyIdentity);
    }
    // These four keep sqlx from sending an untagged SET of its own, which Vitess would refuse.
    let options = options
        .pipes_as_concat(false)
        .no_engine_substitution(false)
        .timezone(None)
        .set_names(false);
    Ok(options.disable_statement_logging())
}

fn is_local(options: &MySqlConnectOptions) -> bool {
    options.get_socket().is_some() || is_loopback(options.get_host())
}

/// Whether a URL's host is this machine, so that what is sent there needs no encryption.
pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
}

fn invalid(cause: impl ToString) -> Error {
    sqlx::Error::Configuration(cause.to_string().into()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_on_another_machine_must_prove_its_name_unless_the_url_says_otherwise() {
        for (address, mode) in [
            ("db.example/shop", "VerifyIdentity"),
            ("192.0.2.1:3306/shop", "VerifyIdentity"),
            ("[2001:db8::1]/shop", "VerifyIdentity"),
            ("localhost.example/shop", "VerifyIdentity"),
            ("localhost/shop?ssl-ca=Cargo.toml", "VerifyIdentity"),
            ("db.example/shop?ssl-mode=preferred", "Preferred"),
            ("db.example/shop?sslmode=DISABLED", "Disabled"),
            ("db.example/shop?socket=/run/mysql.sock", "Preferred"),
            ("localhost/shop", "Preferred"),
            ("127.0.0.1/shop", "Preferred"),
            ("[::1]/shop", "Preferred"),
        ] {
            let options = connect_options(&format!("mysql://user:password@{address}")).unwrap();
            assert_eq!(format!("{:?}", options.get_ssl_mode()), mode, "{address}");
        }
    }

    #[test]
    fn a_faulty_url_is_refused_without_its_password() {
        for (url, cause) in [
            ("user:hunter2@db.example/shop", "percent-encode"),
            ("mysql://user:hunter2/@db.example/shop", "invalid port"),
            ("mysql://user:1/hunter2@db.example/shop", "percent-encode"),
            ("mysql://user:1#hunter2@db.example/shop", "percent-encode"),
            ("mysql://user:1?hunter2@db.example/shop", "a parameter other than"),
            ("mysql://user@db.example/shop?password=hunter2", "a parameter other than"),
            ("mysql://user:hunter2@localhost/shop?ssl_mode=required", "a parameter other than"),
            ("mysql://user:hunter2@db.example/shop?ssl-mode=on", "unknown value"),
            ("mysql://user@db.example/shop?ssl-key=hunter2", "the file that ssl-key names"),
        ] {
            let fault = connect_options(url).unwrap_err().to_string();
            assert!(fault.contains(cause) && !fault.contains("hunter2"), "{url}: {fault}");
        }
    }
}
