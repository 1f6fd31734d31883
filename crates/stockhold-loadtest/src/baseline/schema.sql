-- The ledger. `issued` is what is held, plus what is in the level's pool if the design has one.
CREATE TABLE IF NOT EXISTS levels (
  level_id  BIGINT NOT NULL PRIMARY KEY,
  shop_id   BIGINT NOT NULL,
  sku       VARBINARY(255) NOT NULL,
  location  VARBINARY(255) NOT NULL,
  unsold    BIGINT NOT NULL,
  issued    BIGINT NOT NULL DEFAULT 0,
  CHECK (issued <= unsold)
);

-- The counters and the Redis design: one row a cart, whose holds are [[level, quantity], ...].
CREATE TABLE IF NOT EXISTS reservations (
  shop_id        BIGINT NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  holds          BLOB NOT NULL,
  claimed        BOOL NOT NULL,
  PRIMARY KEY (shop_id, reservation_id)
);

-- The published design: one row a sellable unit, and one for each level of a cart.
CREATE TABLE IF NOT EXISTS reservation_units (
  level_id BIGINT NOT NULL,
  unit_id  BIGINT NOT NULL,
  PRIMARY KEY (level_id, unit_id)
);

CREATE TABLE IF NOT EXISTS reserved_quantities (
  shop_id        BIGINT NOT NULL,
  reservation_id VARBINARY(128) NOT NULL,
  level_id       BIGINT NOT NULL,
  quantity       BIGINT NOT NULL,
  claimed        BOOL NOT NULL,
  PRIMARY KEY (shop_id, reservation_id, level_id)
);
