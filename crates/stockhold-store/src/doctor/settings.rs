//! Judges the server's global settings.

use std::collections::HashMap;

use super::{Finding, Verdict};

pub const NAMES: [&str; 9] = [
    "version",
    "read_only",
    "innodb_flush_log_at_trx_commit",
    "log_bin",
    "sync_binlog",
    "binlog_format",
    "innodb_thread_concurrency",
    "max_connections",
    "max_user_connections",
];

type Variables = HashMap<String, String>;

pub fn is_writable(variables: &Variables) -> bool {
    variables.get("read_only").is_none_or(|value| value == "OFF")
}

/// `in_use` has the status counters of connections.
pub fn judge(variables: &Variables, in_use: &HashMap<String, i64>, wanted: i64) -> Vec<Finding> {
    let get = |name: &str| variables.get(name).map_or("", String::as_str);
    let setting = |subject, name, verdict: fn(bool, String) -> Verdict, right, why| {
        let advice = format!("set {name} = {right}: {why}");
        Finding::new(
            subject,
            format!("{name} = {}", get(name)),
            verdict(get(name) == right, advice),
        )
    };
    let (warn, fail) = (Verdict::warn_unless, Verdict::fail_unless);

    // No connection is made to a version that is too old.
    let mut findings = vec![Finding::new("version", get("version"), Verdict::Good)];
    if !is_writable(variables) {
        let advice = Verdict::Failure("point DATABASE_URL at the primary".into());
        findings.push(Finding::new("writes", "the server is read-only", advice));
    }
    let lost = "a crash could lose holds and sales that were answered";
    findings.push(setting("durability", "innodb_flush_log_at_trx_commit", fail, "1", lost));
    if get("log_bin") == "ON" {
        findings.push(setting("binlog durability", "sync_binlog", fail, "1", lost));
        let replayed = "a replica would not skip the same rows";
        // At READ COMMITTED, MIXED logs rows.
        let right = if get("binlog_format") == "MIXED" { "MIXED" } else { "ROW" };
        findings.push(setting("binlog format", "binlog_format", fail, right, replayed));
    } else {
        let advice = "turn on log_bin: replicas and point-in-time recovery need it";
        findings.push(Finding::new("binlog", "log_bin = OFF", Verdict::Warning(advice.into())));
    }
    // MariaDB no longer has it.
    if variables.contains_key("innodb_thread_concurrency") {
        let queued = "threads queue outside InnoDB while they hold connections and locks";
        findings.push(setting("concurrency", "innodb_thread_concurrency", warn, "0", queued));
    }

    let [most, per_user] =
        ["max_connections", "max_user_connections"].map(|name| get(name).parse().unwrap_or(0_i64));
    let [open, peak] = ["Threads_connected", "Max_used_connections"]
        .map(|name| in_use.get(name).copied().unwrap_or(0));
    let verdict = if (1..wanted).contains(&per_user) {
        Verdict::Warning(format!("raise max_user_connections from {per_user} to at least {wanted}"))
    } else {
        let advice =
            "keep a fifth free: raise max_connections, or find who holds them with `stockhold top`";
        Verdict::warn_unless((open + wanted) * 5 <= most * 4, advice)
    };
    let found = format!("{open} of {most} open, {peak} at the peak; Stockhold may open {wanted}");
    findings.push(Finding::new("connections", found, verdict));
    findings
}
