-- Every table is keyed by shop first, and nothing uses AUTO_INCREMENT, so the schema shards by shop_id.
-- Times are microseconds since 1970 on the database's clock. Names are compared as bytes.
-- Blobs are MessagePack. Each statement may be run again, since MySQL cannot roll back a CREATE.

CREATE TABLE IF NOT EXISTS shops (
  shop_id           BIGINT NOT NULL,
  -- Differs after every change to the shop's locations, which servers cache.
  locations_version BIGINT NOT NULL,
  -- Movements before this time may have been purged.
  history_from      BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (shop_id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS locations (
  shop_id     BIGINT NOT NULL,
  name        VARBINARY(255) NOT NULL,
  location_id INT NOT NULL,
  priority    INT NOT NULL,
  paused      BOOLEAN NOT NULL,
  PRIMARY KEY (shop_id, name)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS items (
  shop_id BIGINT NOT NULL,
  sku     VARBINARY(255) NOT NULL,
  -- Taken from the clock, so that not even a restored database gives an id to a second SKU.
  item_id BIGINT NOT NULL,
  PRIMARY KEY (shop_id, sku),
  UNIQUE KEY by_id (shop_id, item_id)
) ENGINE = InnoDB;

-- The ledger. Always issued = the level's rows in reservation_units + its units in reserved_quantities.
CREATE TABLE IF NOT EXISTS inventory_levels (
  shop_id         BIGINT NOT NULL,
  item_id         BIGINT NOT NULL,
  location_id     INT NOT NULL,
  unsold          BIGINT NOT NULL DEFAULT 0,
  issued          BIGINT NOT NULL DEFAULT 0,
  safety_stock    BIGINT NOT NULL DEFAULT 0,
  backorder_limit BIGINT NOT NULL DEFAULT 0,
  untracked       BOOLEAN NOT NULL DEFAULT FALSE,
  counted_at      BIGINT NOT NULL DEFAULT 0,
  moved_at        BIGINT NOT NULL DEFAULT 0,
  -- The pool's unit ids are at least pool_floor and below next_unit. Neither ever falls.
  pool_floor      BIGINT NOT NULL DEFAULT 0,
  next_unit       BIGINT NOT NULL DEFAULT 0,
  -- When demand last earned the pool more than its share of the row budget.
  busy_at         BIGINT NOT NULL DEFAULT 0,
  PRIMARY KEY (shop_id, item_id, location_id),
  CONSTRAINT level_is_possible CHECK (issued >= 0 AND safety_stock >= 0 AND backorder_limit >= 0)
) ENGINE = InnoDB;

-- The pools: a row for each unit that a cart may take without touching the ledger.
CREATE TABLE IF NOT EXISTS reservation_units (
  shop_id     BIGINT NOT NULL,
  item_id     BIGINT NOT NULL,
  location_id INT NOT NULL,
  unit_id     BIGINT NOT NULL,
  -- Always 1. Statements read it so that the key does not cover them: MySQL may scan a covering
  -- index whole, in spite of FORCE INDEX, whenever it believes that the table is small.
  one         TINYINT NOT NULL DEFAULT 1,
  PRIMARY KEY (shop_id, item_id, location_id, unit_id)
) ENGINE = InnoDB;

-- The holds: all that one transaction held at one level until one time. A row is lowered or
-- removed only under its level's ledger lock.
CREATE TABLE IF NOT EXISTS reserved_quantities (
  shop_id     BIGINT NOT NULL,
  item_id     BIGINT NOT NULL,
  location_id INT NOT NULL,
  expire_at   BIGINT NOT NULL,
  batch_id    BIGINT NOT NULL,
  quantity    BIGINT NOT NULL,
  PRIMARY KEY (shop_id, item_id, location_id, expire_at, batch_id),
  CONSTRAINT hold_has_units CHECK (quantity > 0)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS reservations (
  shop_id        BIGINT NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  -- 1 held, 2 claimed, 3 released, 4 expired.
  state          TINYINT NOT NULL,
  -- When it was claimed or released; otherwise its expiry.
  due_at         BIGINT NOT NULL,
  contents       MEDIUMBLOB NOT NULL,
  PRIMARY KEY (shop_id, reservation_id),
  KEY due (state, due_at),
  CONSTRAINT state_is_known CHECK (state BETWEEN 1 AND 4)
) ENGINE = InnoDB;

-- The history: all that one transaction did to one level's unsold.
CREATE TABLE IF NOT EXISTS stock_movements (
  shop_id      BIGINT NOT NULL,
  item_id      BIGINT NOT NULL,
  location_id  INT NOT NULL,
  moved_at     BIGINT NOT NULL,
  -- When an adjustment happened, if before it was recorded.
  effective_at BIGINT,
  -- The sum of the sales and adjustments among the movements. Counts add nothing.
  traded       BIGINT NOT NULL,
  movements    MEDIUMBLOB NOT NULL,
  PRIMARY KEY (shop_id, item_id, location_id, moved_at)
) ENGINE = InnoDB;

-- The idempotency keys of stock writes.
CREATE TABLE IF NOT EXISTS stock_requests (
  shop_id     BIGINT NOT NULL,
  request_id  VARBINARY(128) NOT NULL,
  fingerprint BINARY(32) NOT NULL,
  superseded  BLOB NOT NULL,
  created_at  BIGINT NOT NULL,
  PRIMARY KEY (shop_id, request_id),
  KEY due (created_at)
) ENGINE = InnoDB;

-- Changes that have committed and have no place in their shop's feed yet.
CREATE TABLE IF NOT EXISTS outbox (
  shop_id    BIGINT NOT NULL,
  written_at BIGINT NOT NULL,
  batch_id   BIGINT NOT NULL,
  levels     MEDIUMBLOB NOT NULL,
  changes    LONGBLOB NOT NULL,
  -- Asking for a blob's length would read it.
  bytes      INT AS (LENGTH(levels) + LENGTH(changes)) STORED,
  PRIMARY KEY (shop_id, written_at, batch_id)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS feeds (
  shop_id BIGINT NOT NULL,
  -- The number of the shop's latest row in events.
  head    BIGINT NOT NULL,
  PRIMARY KEY (shop_id)
) ENGINE = InnoDB;

-- Each shop's feed, numbered from 1 without gaps.
CREATE TABLE IF NOT EXISTS events (
  shop_id    BIGINT NOT NULL,
  number     BIGINT NOT NULL,
  created_at BIGINT NOT NULL,
  levels     MEDIUMBLOB NOT NULL,
  changes    LONGBLOB NOT NULL,
  bytes      INT AS (LENGTH(levels) + LENGTH(changes)) STORED,
  PRIMARY KEY (shop_id, number),
  KEY due (created_at)
) ENGINE = InnoDB;

-- The primary's clock, as one row of shop 0. A replica's copy shows how far behind the replica is.
CREATE TABLE IF NOT EXISTS heartbeat (
  shop_id BIGINT NOT NULL,
  beat_at BIGINT NOT NULL,
  PRIMARY KEY (shop_id)
) ENGINE = InnoDB;

-- Each shop's step in the move from Redis. All rows belong to shop 0, so that the kill switch is one
-- transaction on one shard. Member 0 has the latest epoch, and writers lock it first. Member -1 has
-- the epoch of the latest kill switch.
CREATE TABLE IF NOT EXISTS rollout_modes (
  shop_id   BIGINT NOT NULL,
  member_id BIGINT NOT NULL,
  -- 0 mysql, 1 shadow, 2 cutover.
  mode      TINYINT NOT NULL,
  -- When the mode was set. It rises in the order of the commits.
  epoch     BIGINT NOT NULL,
  PRIMARY KEY (shop_id, member_id),
  KEY by_epoch (shop_id, epoch),
  CONSTRAINT mode_is_known CHECK (mode BETWEEN 0 AND 2)
) ENGINE = InnoDB;

-- What all servers have counted while comparing Redis with MySQL.
CREATE TABLE IF NOT EXISTS rollout_tallies (
  shop_id BIGINT NOT NULL,
  name    VARBINARY(32) NOT NULL,
  total   BIGINT NOT NULL,
  PRIMARY KEY (shop_id, name)
) ENGINE = InnoDB;

-- A few recent mismatches of each kind. A new one takes the slot of an old one.
CREATE TABLE IF NOT EXISTS rollout_examples (
  shop_id        BIGINT NOT NULL,
  kind           VARBINARY(32) NOT NULL,
  slot           INT NOT NULL,
  seen_at        BIGINT NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  detail         VARBINARY(512) NOT NULL,
  PRIMARY KEY (shop_id, kind, slot)
) ENGINE = InnoDB;
