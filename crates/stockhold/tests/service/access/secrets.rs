//! No secret and no SQL in a log, an error or `--help`.

use clap::CommandFactory;
use sqlx::{AssertSqlSafe, ConnectOptions, mysql::MySqlConnectOptions, mysql::MySqlSslMode};

use super::certificates::Authority;
use super::tls::trusting;
use super::*;

/// The arguments that name each command, and the variables of its flags.
fn commands(command: &clap::Command, words: Vec<String>) -> Vec<(Vec<String>, Vec<String>)> {
    let variables = command.get_arguments().filter_map(|flag| flag.get_env()?.to_str());
    let mut all = vec![(words.clone(), variables.map(Into::into).collect())];
    for below in command.get_subcommands() {
        all.extend(commands(below, [&words[..], &[below.get_name().into()]].concat()));
    }
    all
}

#[tokio::test]
async fn no_help_page_shows_a_secret_from_the_environment() {
    let mut checked = 0;
    for (words, mut variables) in commands(&stockhold::Cli::command(), vec![]) {
        variables.retain(|name| ["URL", "TOKEN", "KEY"].iter().any(|word| name.contains(word)));
        let mut help = stockhold(&[]);
        help.args(&words).arg("--help").envs(variables.iter().map(|name| (name, TELLTALE)));
        let help = String::from_utf8(help.output().await.unwrap().stdout).unwrap();
        assert!(help.contains("Usage:") && !help.contains(TELLTALE), "{help}");
        checked += variables.len();
    }
    assert!(checked >= 6);
}

#[tokio::test]
async fn a_stray_argument_is_refused_without_being_quoted() {
    let url = format!("mysql://user:{TELLTALE}@localhost/db");
    assert_says(&refusal(stockhold(&["migrate", &url])).await, "unexpected argument");
    assert_says(&refusal(stockhold(&[&url])).await, "unrecognized subcommand");
    assert_says(&refusal(stockhold(&["migrate", &format!("--url={url}")])).await, "'--url'");
    assert_says(&refusal(stockhold(&["stock", "list", "--server", &url])).await, "--server");
}

/// The URL of `db` for an account whose password is a secret.
fn url_as(db: &Database, user: &str, password: &str) -> String {
    let options: MySqlConnectOptions = db.url().parse().unwrap();
    // Over a socket, sqlx can log in with a password only through TLS.
    let options = options.ssl_mode(MySqlSslMode::Preferred);
    options.username(user).password(password).to_url_lossy().into()
}

#[tokio::test]
async fn a_refused_login_or_a_faulty_url_is_reported_without_the_password() {
    let db = Database::migrated().await;
    // A real account: for an unknown one MySQL picks a login method, and so an error, at random.
    let account: MySqlConnectOptions = db.url().parse().unwrap();
    let (refused, faulty) =
        (url_as(&db, account.get_username(), TELLTALE), format!("mysql://a:{TELLTALE}/@b"));
    for command in ["serve", "migrate", "replenish", "audit"] {
        for (url, said) in [(&refused, "Access denied"), (&faulty, "URL is not valid")] {
            assert_says(&refusal(stockhold(&[command, "--database-url", url])).await, said);
        }
    }
}

#[tokio::test]
async fn the_fullest_log_and_a_failed_statement_give_away_no_secret_and_no_sql() {
    let (files, authority, db) = (Files::new(), Authority::new("ours"), Database::migrated().await);
    let mut root = db.connect().await;
    let mut run = async |sql| sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut root).await.unwrap();
    let (name, user) = (db.name(), &db.name()[10..]);
    run(format!("CREATE USER {user} IDENTIFIED BY '{TELLTALE}'; GRANT ALL ON {name}.* TO {user}"))
        .await;

    let issued = authority.issue("127.0.0.1");
    let ([cert, key], tokens) = (issued.save(&files, "server"), files.tokens(&["root admin *"]));
    let flags = ["--tls-cert", &cert, "--tls-key", &key, "--tokens-file", &tokens];
    let variables = [("STOCKHOLD_LOG", "trace"), ("DATABASE_URL", &url_as(&db, user, TELLTALE))];
    let server = Server::listening(&db, &flags, &variables).await;
    let caller = trusting(&server, &authority, None);
    let set = async |name, counts| {
        let request = SetStockRequest { shop_id: 1, ..overwrite(counts) };
        caller.bearing(name).call(SET_STOCK, request).await
    };

    set("root", "A=1").await.unwrap();
    let mut said = format!("{:?}", set("guess", "A=2").await.unwrap_err());
    // A statement that fails, and one whose error quotes it as Vitess does.
    run("CREATE TRIGGER vitess BEFORE INSERT ON items FOR EACH ROW SIGNAL SQLSTATE '45000' \
         SET MESSAGE_TEXT = 'tablet is down (CallerID: app): Sql: \"INSERT INTO items\"'"
        .into())
    .await;
    said += &format!("{:?}", set("root", "B=1").await.unwrap_err());
    run("ALTER TABLE items RENAME COLUMN sku TO renamed".into()).await;
    said += &format!("{:?}", set("root", "C=1").await.unwrap_err());
    run(format!("DROP USER {user}")).await;

    assert!(!said.contains("MySQL"), "{said}");
    said += &server.log();
    for cause in ["TRACE", "tablet is down", "Unknown column"] {
        assert!(said.contains(cause), "{cause} is not in the log");
    }
    let key = issued.key.lines().nth(2).unwrap();
    for leak in [TELLTALE, key, "conn_tag:", "SELECT ", "INSERT INTO", "x'4"] {
        assert_eq!(said.lines().find(|line| line.contains(leak)), None);
    }
}
