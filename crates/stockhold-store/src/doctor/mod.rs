//! Checks a database for what Stockhold needs, and says what to change.

mod settings;

use std::collections::HashMap;

use crate::db::{Dialect, Script, Select, Tag};
use crate::tables::server;
use crate::{Caller, Error, Result, Store, schema};

/// Takes slow down measurably from about here.
const HISTORY_LENGTH: i64 = 100_000;
const TRANSACTION_SECONDS: i64 = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Good,
    /// Stockhold keeps its promises, but slower or harder to run. With what to change.
    Warning(String),
    /// Stockhold cannot run, or could break a promise. With what to change.
    Failure(String),
}

impl Verdict {
    fn warn_unless(good: bool, advice: impl Into<String>) -> Self {
        if good { Self::Good } else { Self::Warning(advice.into()) }
    }

    fn fail_unless(good: bool, advice: impl Into<String>) -> Self {
        if good { Self::Good } else { Self::Failure(advice.into()) }
    }
}

#[derive(Debug)]
pub struct Finding {
    pub subject: &'static str,
    pub found: String,
    pub verdict: Verdict,
}

impl Finding {
    fn new(subject: &'static str, found: impl Into<String>, verdict: Verdict) -> Self {
        Self { subject, found: found.into(), verdict }
    }

    /// A check that the database refused is a finding. One that did not reach it is an error.
    fn or_refused(
        subject: &'static str,
        check: Result<(String, Verdict)>,
        refused: Verdict,
    ) -> Result<Self> {
        match check {
            Ok((found, verdict)) => Ok(Self::new(subject, found, verdict)),
            Err(Error::Unfit(cause) | Error::Internal(cause)) => {
                Ok(Self::new(subject, cause, refused))
            }
            Err(error) => Err(error),
        }
    }
}

impl Store {
    /// `wanted_connections` is how many all of Stockhold's processes may open together.
    pub async fn doctor(&self, wanted_connections: i64) -> Result<Vec<Finding>> {
        let variables: HashMap<_, _> = self.ask(server::variables(&settings::NAMES)).await?;
        let in_use = self.ask(server::connections()).await?;
        let mut findings = settings::judge(&variables, &in_use, wanted_connections);
        let writable = settings::is_writable(&variables);

        let good = |found: &str| (found.to_owned(), Verdict::Good);
        let schema = self.check_schema().await.map(|()| good("up to date"));
        let has_schema = schema.is_ok();
        let migrate = "run `stockhold migrate` of the newest version that has used this database";
        findings.push(Finding::or_refused("schema", schema, Verdict::Failure(migrate.into()))?);
        if has_schema && writable {
            let rights = self.rights().await;
            let may_write = rights.is_ok();
            let grant = "grant SELECT, INSERT, UPDATE and DELETE on the schema";
            findings.push(Finding::or_refused(
                "privileges",
                rights,
                Verdict::Failure(grant.into()),
            )?);
            if may_write {
                let locking = self.probe_locking().await.map(|in_unions| match in_unions {
                    true => good("SKIP LOCKED locks and skips rows"),
                    false => good(
                        "SKIP LOCKED locks and skips rows, but not in a UNION; takes do without",
                    ),
                });
                let innodb = "check the tables' engine, and any proxy in front of the database";
                findings.push(Finding::or_refused(
                    "locking",
                    locking,
                    Verdict::Failure(innodb.into()),
                )?);
            }
        }

        if self.db.dialect() == Some(Dialect::Vitess) {
            let advice =
                "vtgate shows one shard's settings; check that every shard's MySQL has them";
            findings.push(Finding::new("shards", "Vitess", Verdict::Warning(advice.into())));
            return Ok(findings);
        }
        let process = Verdict::Warning("grant PROCESS to have it measured".into());
        findings.push(Finding::or_refused("purge lag", self.purge_lag().await, process)?);
        let select = "grant SELECT on the performance_schema tables in deploy/mysql/grants.sql, for `stockhold top`";
        let attribution = self.attribution().await;
        findings.push(Finding::or_refused(
            "attribution",
            attribution,
            Verdict::Warning(select.into()),
        )?);
        Ok(findings)
    }

    async fn ask<T, C: FromIterator<T>>(&self, select: Select<T>) -> Result<C> {
        self.db.conn(Tag::Health).await?.fetch(select).await
    }

    async fn rights(&self) -> Result<(String, Verdict)> {
        if self.db.dialect() == Some(Dialect::Vitess) {
            return Ok(("left to Vitess's table ACLs".into(), Verdict::Good));
        }
        let mut script = Script::default();
        schema::tables().for_each(|table| script.write(server::exercise_rights(table)));
        self.db.conn(Tag::Health).await?.run(script).await?;

        let grants: Vec<String> = self.ask(server::grants()).await?;
        let rights =
            grants.iter().filter_map(|grant| grant.strip_prefix("GRANT ")?.split_once(" ON "));
        let mut rights = rights.flat_map(|(rights, _)| rights.split(',').map(str::trim));
        Ok(
            match rights
                .find(|right| ["ALL PRIVILEGES", "SUPER", "DROP", "ALTER", "FILE"].contains(right))
            {
                None => ("enough to serve".into(), Verdict::Good),
                Some(right) => (
                    format!("more than serving needs, such as {right}"),
                    Verdict::Warning(
                        "serve from an account like the one in deploy/mysql/grants.sql".into(),
                    ),
                ),
            },
        )
    }

    async fn purge_lag(&self) -> Result<(String, Verdict)> {
        let (history, oldest) =
            self.db.conn(Tag::Health).await?.fetch_one(server::purge_state()).await?;
        let verdict = if oldest > TRANSACTION_SECONDS {
            Verdict::Warning(
                "end that transaction, which `stockhold top` names; take backups from a replica"
                    .into(),
            )
        } else {
            Verdict::warn_unless(
                history <= HISTORY_LENGTH,
                "raise innodb_purge_threads or innodb_io_capacity",
            )
        };
        Ok((format!("history length {history}; the oldest transaction is {oldest} s old"), verdict))
    }

    async fn attribution(&self) -> Result<(String, Verdict)> {
        let conn = &mut self.db.conn(Tag::Health).await?;
        conn.fetch::<_, Vec<_>>(server::busy_sessions(Caller::MOST_BYTES)).await?;
        let records = conn.fetch_one(server::is_instrumented()).await?;
        let found = if records { "records" } else { "does not record" };
        let advice = "turn on performance_schema, its `transaction` instrument, and its consumers \
                      events_statements_current, events_statements_history and events_transactions_current";
        Ok((
            format!("performance_schema {found} statements and transactions"),
            Verdict::warn_unless(records, advice),
        ))
    }
}
