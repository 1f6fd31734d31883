//! The locks that a take holds, as MySQL reports them.

use futures::future::join_all;

use super::*;

#[tokio::test]
async fn a_take_holds_one_record_lock_for_each_unit_and_no_gap_lock() {
    let db = stocked("A=50 B=3 C=50").await;
    let (server, tap) = Wiretap::serve(&db, QUIET).await;
    let stop = tap.stop_at(DELETE_UNITS);
    let reserve = started(&server.shop(1), cart("r1", "A:4 B:3"));
    stop.reached().await;

    let connection = &mut db.connect().await;
    if is_mariadb(connection).await {
        // MariaDB lists no locks, so they are felt for: seven units are taken, and no gap is closed.
        assert_eq!(
            number(connection, "SELECT COUNT(*) FROM reservation_units FOR UPDATE SKIP LOCKED")
                .await,
            103 - 7
        );
        let (a, b) = (
            "(SELECT item_id FROM items WHERE sku = 'A')",
            "(SELECT item_id FROM items WHERE sku = 'B')",
        );
        let probe = format!(
            "INSERT INTO reservation_units VALUES (1, {a}, 1, -1, 1), (1, {b}, 1, -1, 1), (1, {b}, 1, 99, 1)"
        );
        run(connection, &format!("SET innodb_lock_wait_timeout = 0; BEGIN; {probe}; ROLLBACK"))
            .await;
    } else {
        let locks = "SELECT COUNT(*) FROM performance_schema.data_locks WHERE object_schema = DATABASE() AND lock_type = 'RECORD'";
        let on_units = format!(
            "{locks} AND object_name = 'reservation_units' AND lock_mode = 'X,REC_NOT_GAP'"
        );
        assert_eq!(number(connection, &on_units).await, 7);
        assert_eq!(number(connection, locks).await, 7);
    }
    stop.resume();
    reserve.await.unwrap().unwrap();
}

#[tokio::test]
async fn carts_in_opposite_orders_never_deadlock() {
    let db = stocked("A=5000 B=5000 C=5000").await;
    let servers = [db.serve(&["--pool-size", "20"]).await, db.serve(&["--pool-size", "20"]).await];

    join_all((0..40).map(async |client: usize| {
        for round in 0..15 {
            let (shop, id) = (servers[client % 2].shop(1), format!("r{client}-{round}"));
            shop.reserve(&id, ["A:1 B:2 C:3", "C:3 B:2 A:1"][client / 2 % 2]).await.unwrap();
            if round % 3 == 0 { shop.release(&id).await } else { shop.claim(&id).await }.unwrap();
        }
    }))
    .await;

    // A deadlock is retried, so only MySQL's count of failed statements would show it. The
    // one syntax error of each server is its question whether this is Vitess.
    let errors = "SELECT SUM(sum_errors) FROM performance_schema.events_statements_summary_by_thread_by_event_name \
                  JOIN performance_schema.threads USING (thread_id) WHERE processlist_db = DATABASE() \
                  AND event_name <> 'statement/sql/error'";
    assert_eq!(number(&mut db.connect().await, errors).await, 0);
    assert_eq!(servers[0].shop(1).stock("C").await, (3800, 0, 3800));
    db.audit().await;
}
