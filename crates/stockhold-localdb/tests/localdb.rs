use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use nix::sys::signal::kill;
use nix::unistd::Pid;
use sqlx::{Connection, MySqlConnection};
use stockhold_localdb::{LocalMysql, Options};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const WITH_MYSQL: &str = env!("CARGO_BIN_EXE_with-mysql");

fn options(dir: &Path) -> Options {
    Options { dir: dir.into(), ..Options::default() }
}

async fn number(url: &str, query: &'static str) -> i64 {
    let mut connection = MySqlConnection::connect(url).await.unwrap();
    sqlx::query_scalar(query).fetch_one(&mut connection).await.unwrap()
}

fn is_running(pid: u32) -> bool {
    kill(Pid::from_raw(pid.cast_signed()), None).is_ok()
}

fn socket_of(url: &str) -> &Path {
    Path::new(url.trim_end().split_once("socket=").unwrap().1)
}

#[tokio::test]
async fn a_commit_survives_a_crash_a_stop_and_a_drop() {
    const KEPT: &str = "SELECT MAX(n) FROM kept";
    let dir = tempfile::tempdir().unwrap();
    let mut mysql = LocalMysql::start(Options { tcp: true, ..options(dir.path()) }).await.unwrap();
    let url = mysql.create_database("shop").await.unwrap();
    let tcp_url = mysql.tcp_url("shop").unwrap();
    let mut connection = MySqlConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("CREATE TABLE kept (n BIGINT PRIMARY KEY); INSERT INTO kept VALUES (7)")
        .execute(&mut connection)
        .await
        .unwrap();

    mysql.kill().await.unwrap();
    assert!(MySqlConnection::connect(&url).await.is_err());
    mysql.restart().await.unwrap();
    assert_eq!(number(&url, KEPT).await, 7);
    assert_eq!(number(&tcp_url, KEPT).await, 7);

    let pid = mysql.pid();
    mysql.stop().await.unwrap();
    assert!(!is_running(pid));

    let pid = LocalMysql::start(options(dir.path())).await.unwrap().pid();
    assert!(!is_running(pid));

    let mysql = LocalMysql::start(options(dir.path())).await.unwrap();
    assert_eq!(number(&mysql.url("shop"), KEPT).await, 7);
}

#[tokio::test]
async fn a_server_in_a_long_odd_path_is_private_durable_and_the_only_one_there() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("a shop & more?").join("x".repeat(120));
    let mysql = LocalMysql::start(options(&dir)).await.unwrap();

    let second = LocalMysql::start(options(&dir)).await.unwrap_err();
    assert!(second.to_string().contains("in use by another process"), "{second}");

    let settings_hold = "SELECT @@skip_networking AND @@log_bin AND @@sync_binlog = 1 \
                         AND @@innodb_flush_log_at_trx_commit = 1 AND @@performance_schema";
    assert_eq!(number(&mysql.url(""), settings_hold).await, 1);
    for folder in [&dir.join("localdb"), mysql.socket().parent().unwrap()] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
}

#[tokio::test]
async fn a_server_that_cannot_start_says_why() {
    let dir = tempfile::tempdir().unwrap();
    let extra_args = vec!["--no-such-option".to_owned()];
    let error = LocalMysql::start(Options { extra_args, ..options(dir.path()) }).await.unwrap_err();
    assert!(error.to_string().contains("--no-such-option"), "{error}");
}

#[tokio::test]
async fn with_mysql_passes_on_the_exit_status_and_leaves_nothing_behind() {
    let script = r#"echo "$STOCKHOLD_TEST_DATABASE_URL"; test -S "${STOCKHOLD_TEST_DATABASE_URL#*socket=}" && exit 3"#;
    let output = Command::new(WITH_MYSQL).args(["sh", "-c", script]).output().await.unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    assert!(!socket_of(&String::from_utf8(output.stdout).unwrap()).parent().unwrap().exists());
}

#[tokio::test]
async fn the_server_ends_when_its_owner_is_killed() {
    let dir = tempfile::tempdir().unwrap();
    let mut owner = Command::new(WITH_MYSQL)
        .args(["sh", "-c", r#"echo "$STOCKHOLD_TEST_DATABASE_URL"; read -r _"#])
        .env("TMPDIR", dir.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let url =
        BufReader::new(owner.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    assert_eq!(number(&url, "SELECT 1").await, 1);

    owner.kill().await.unwrap();
    let mut poll = tokio::time::interval(Duration::from_millis(25));
    let gone = async {
        while UnixStream::connect(socket_of(&url)).is_ok() {
            poll.tick().await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), gone).await.expect("MySQL outlived its owner");
}
