//! TLS from clients, and what the server needs before it listens beyond loopback.

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity};

use super::certificates::{Authority, Issued};
use super::*;

/// A server whose certificate is from `authority`.
pub async fn encrypted(files: &Files, authority: &Authority, flags: &[&str]) -> Server {
    let [cert, key] = authority.issue("127.0.0.1").save(files, "server");
    let flags = [&["--tls-cert", &cert, "--tls-key", &key], flags].concat();
    Server::listening(&Database::migrated().await, &flags, &[]).await
}

pub fn trusting(server: &Server, authority: &Authority, identity: Option<Issued>) -> Caller {
    let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(authority.pem()));
    if let Some(Issued { cert, key }) = identity {
        tls = tls.identity(Identity::from_pem(cert, key));
    }
    let endpoint = Endpoint::from_shared(format!("https://{}", server.address)).unwrap();
    Caller::new(&endpoint.tls_config(tls).unwrap().connect_lazy())
}

async fn read(caller: &Caller) -> String {
    caller.call(LIST_STOCK, for_shop(1)).await.reason()
}

#[tokio::test]
async fn a_tls_server_answers_no_plaintext_but_health_on_its_own_address() {
    let (files, authority) = (Files::new(), Authority::new("ours"));
    let server = encrypted(&files, &authority, &["--health-listen", "127.0.0.1:0"]).await;
    assert_eq!(read(&trusting(&server, &authority, None)).await, "OK");
    assert_eq!(read(&Caller::new(&server.channel)).await, "Unavailable");

    let log = server.log();
    let address = log.split_once("serving health on ").unwrap().1.lines().next().unwrap();
    let probe = Caller::new(&Endpoint::new(format!("http://{address}")).unwrap().connect_lazy());
    assert_eq!(probe.call(CHECK_HEALTH, ()).await.reason(), "OK");
    assert_eq!(read(&probe).await, "Unimplemented");
}

#[tokio::test]
async fn mutual_tls_admits_only_its_authoritys_clients_and_replaces_no_token() {
    let (files, ours, theirs) = (Files::new(), Authority::new("ours"), Authority::new("theirs"));
    let (ca, tokens) = (files.put("ca", &ours.pem()), files.tokens(&["till read *"]));
    let server =
        encrypted(&files, &ours, &["--tls-client-ca", &ca, "--tokens-file", &tokens]).await;

    for identity in [None, Some(theirs.issue("till"))] {
        assert_eq!(read(&trusting(&server, &ours, identity).bearing("till")).await, "Unavailable");
    }
    let member = trusting(&server, &ours, Some(ours.issue("till")));
    assert_eq!(read(&member).await, "Unauthenticated");
    assert_eq!(read(&member.bearing("till")).await, "OK");
}

#[tokio::test]
async fn a_renewed_certificate_is_served_once_its_key_is_there_and_breaks_no_connection() {
    let (files, old, new) = (Files::new(), Authority::new("old"), Authority::new("new"));
    let server = encrypted(&files, &old, &[]).await;
    let renewed = new.issue("127.0.0.1");

    files.put("server.crt", &renewed.cert);
    until_logged(&server, "keeping the old certificates: --tls-key does not go with").await;
    let connected = trusting(&server, &old, None);
    assert_eq!(read(&connected).await, "OK");

    files.put("server.key", &renewed.key);
    until_logged(&server, "reloaded the certificates").await;
    assert_eq!(read(&trusting(&server, &new, None)).await, "OK");
    assert_eq!(read(&trusting(&server, &old, None)).await, "Unavailable");
    assert_eq!(read(&connected).await, "OK");
}

/// What `serve` says with these flags and no usable database, without which it binds nothing.
async fn start_up(flags: &[&str]) -> String {
    refusal(stockhold(&[&["serve", "--database-url", "none"], flags].concat())).await
}

#[tokio::test]
async fn listening_beyond_loopback_needs_authentication_and_encryption_or_a_mesh() {
    let (files, authority) = (Files::new(), Authority::new("ours"));
    let [cert, key] = authority.issue("127.0.0.1").save(&files, "server");
    let (ca, tokens) = (files.put("ca", &authority.pem()), files.tokens(&["till read *"]));
    let tls = ["--tls-cert", &cert, "--tls-key", &key];
    let (mutual, tokens) = (["--tls-client-ca", &ca], ["--tokens-file", &tokens]);
    let allowed = "the database URL is not valid";

    for (listen, flags, said) in [
        ("0.0.0.0:0", vec![], "would let in anyone"),
        ("[::]:0", vec![], "would let in anyone"),
        ("0.0.0.0:0", tls.to_vec(), "would let in anyone"),
        ("0.0.0.0:0", tokens.to_vec(), "would take tokens over plaintext"),
        ("0.0.0.0:0", mutual.to_vec(), "--tls-cert"),
        ("0.0.0.0:0", [&tls[..], &tokens].concat(), allowed),
        ("0.0.0.0:0", [&tls[..], &mutual].concat(), allowed),
        ("0.0.0.0:0", vec!["--behind-mesh"], allowed),
        ("0.0.0.0:0", [&tokens[..], &["--behind-mesh"]].concat(), allowed),
        ("127.0.0.1:0", tokens.to_vec(), allowed),
        ("[::1]:0", vec![], allowed),
    ] {
        assert_says(&start_up(&[&["--listen", listen], &flags[..]].concat()).await, said);
    }
}

#[tokio::test]
async fn a_faulty_file_stops_the_start_with_its_cause_and_none_of_its_contents() {
    let files = Files::new();
    let [cert, key] = Authority::new("ours").issue("127.0.0.1").save(&files, "server");
    let junk = files.put("junk", &format!("-----BEGIN {TELLTALE}\n"));
    for (flags, said) in [
        (vec!["--tokens-file", &junk], "cannot load the tokens: line 1"),
        (vec!["--tokens-file", TELLTALE], "cannot read the file that --tokens-file names"),
        (vec!["--tls-cert", &junk, "--tls-key", &key], "--tls-cert has no PEM"),
        (vec!["--tls-cert", &cert, "--tls-key", &junk], "--tls-key has no"),
        (vec!["--tls-cert", &cert, "--tls-key", &key, "--tls-client-ca", &key], "-ca has no PEM"),
    ] {
        assert_says(&start_up(&flags).await, said);
    }
}
