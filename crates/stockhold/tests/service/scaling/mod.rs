//! Tests of what stands between a server and its primary: replicas, proxies and Vitess.

mod primary;
mod proxysql;
mod replica;
mod vitess;
