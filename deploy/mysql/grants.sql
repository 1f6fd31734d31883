-- The least that Stockhold needs. Create the database and the two accounts first:
--
--   CREATE DATABASE stockhold;
--   CREATE USER stockhold_server IDENTIFIED BY '...' REQUIRE SSL;
--   CREATE USER stockhold_migrator IDENTIFIED BY '...' REQUIRE SSL;

-- stockhold migrate
GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX ON stockhold.* TO stockhold_migrator;

-- stockhold serve, replenish, audit and doctor
GRANT SELECT, INSERT, UPDATE, DELETE ON stockhold.* TO stockhold_server;

-- The rest is optional, and lets the account read the text of other applications' statements.

-- InnoDB's purge lag and the oldest transaction
GRANT PROCESS ON *.* TO stockhold_server;

-- Who holds the database's connections
GRANT SELECT ON performance_schema.threads TO stockhold_server;
GRANT SELECT ON performance_schema.events_statements_current TO stockhold_server;
GRANT SELECT ON performance_schema.events_statements_history TO stockhold_server;
GRANT SELECT ON performance_schema.events_transactions_current TO stockhold_server;
GRANT SELECT ON performance_schema.setup_consumers TO stockhold_server;
GRANT SELECT ON performance_schema.setup_instruments TO stockhold_server;
