//! The client commands against a guarded server.

use super::certificates::Authority;
use super::*;

/// The exit code and the words of a command that needs the role `stock`.
async fn set_location(server: &str, variables: &[(&str, &str)]) -> (i32, String) {
    let mut command = stockhold(&["location", "set", "east", "--shop", "1", "--server", server]);
    let output = command.envs(variables.iter().copied()).output();
    let output = in_time("the command ends", output).await.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!said.contains(TELLTALE), "{said}");
    (output.status.code().unwrap(), said)
}

#[tokio::test]
async fn the_client_checks_the_server_and_shows_its_certificate_and_token() {
    let (files, ours) = (Files::new(), Authority::new("ours"));
    let (ca, tokens) =
        (files.put("ca", &ours.pem()), files.tokens(&["clerk stock *", "guest read *"]));
    let other_ca = files.put("other-ca", &Authority::new("theirs").pem());
    let flags = ["--tls-client-ca", &ca, "--tokens-file", &tokens];
    let server = tls::encrypted(&files, &ours, &flags).await;

    let [cert, key] = ours.issue("clerk").save(&files, "clerk");
    let junk = files.put("junk", &format!("-----BEGIN {TELLTALE}\n"));
    let [clerk, guest, guess] = ["clerk", "guest", "guess"].map(secret);
    let valid = [
        ("STOCKHOLD_CLIENT_CERT", cert.as_str()),
        ("STOCKHOLD_CLIENT_KEY", &key),
        ("STOCKHOLD_TOKEN", &clerk),
        ("STOCKHOLD_CA_CERT", &ca),
    ];
    for (change, code, words) in [
        (valid[0], 0, "east"),
        (("STOCKHOLD_TOKEN", &guest), 1, "the read role may not do this"),
        (("STOCKHOLD_TOKEN", &guess), 1, "the token is not valid"),
        (("STOCKHOLD_TOKEN", &format!("{clerk}\nstock")), 2, "control character"),
        (("STOCKHOLD_CA_CERT", &other_ca), 5, "UnknownIssuer"),
        (("STOCKHOLD_CLIENT_KEY", TELLTALE), 2, "cannot read the file that --client-key names"),
        (("STOCKHOLD_CLIENT_KEY", &junk), 2, "cannot set up TLS"),
    ] {
        let (exit, said) = set_location(&server.address, &[&valid[..], &[change]].concat()).await;
        assert_says(&said, words);
        assert_eq!(exit, code, "{said}");
    }

    // With https:// and no authority named, the system's are trusted.
    let system = [&valid[..3], &[("SSL_CERT_FILE", &ca)]].concat();
    assert_eq!(set_location(&format!("https://{}", server.address), &system).await.0, 0);
}

#[tokio::test]
async fn the_client_sends_a_token_in_plaintext_only_to_loopback_or_through_a_mesh() {
    let files = Files::new();
    let server = Server::start(&["--tokens-file", &files.tokens(&["clerk stock *"])]).await;
    let token = ("STOCKHOLD_TOKEN", &*secret("clerk"));
    assert_eq!(set_location(&server.address, &[token]).await.0, 0);

    // The same server, by a short form of its address that the client takes for a host's name.
    let remote = server.address.replace("127.0.0.1", "127.1");
    assert_says(&set_location(&remote, &[token]).await.1, "in plaintext");
    assert_eq!(set_location(&remote, &[token, ("STOCKHOLD_BEHIND_MESH", "true")]).await.0, 0);
}
