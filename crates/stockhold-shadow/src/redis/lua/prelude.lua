-- The start of every script. For one shop, Redis has:
--
--   the counters   the user's own keys: each SKU's free units
--   item:SKU       base (what the ledger allows), held (the units under our holds), and bookkeeping
--   hold:ID        the units that a reservation has taken, the reservation as last answered, and
--                  its asks: the requests that have gone to MySQL and have no answer
--   expiry         the holds that have units, by when they end
--   queue          the holds to check against MySQL, by when
--   owed           the holds whose last answer Redis gave alone, by their turn to be paid (`Turn`)
--   dirty          the SKUs whose base is to be read from the ledger again, by when
--   fence          whether Redis may answer alone
--
-- Every change that we make to a counter is matched in base or held. So base - held - counter is
-- exactly what others have taken from it: the old system's holds.

local shop, before, after, request = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local ROOT = 'stockhold:'
local DUE, OWN = ROOT .. 'due', ROOT .. shop .. ':'
local EXPIRY, QUEUE, OWED = OWN .. 'expiry', OWN .. 'queue', OWN .. 'owed'
local function fence_of(some_shop) return ROOT .. some_shop .. ':fence' end
local DIRTY, FENCE = OWN .. 'dirty', fence_of(shop)
-- How long a hold outlives its time while MySQL is being asked about it.
local GRACE = 30000
-- How long a record without units is kept, to outlast messages that were overtaken.
local REMEMBER = 600000
local SWEPT_AT_ONCE = 200
local NEVER = 2 ^ 52

local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Some versions of Redis would write a large number with an exponent.
local function int(number)
  return string.format('%d', number)
end

local function schedule(set, member, at)
  redis.call('ZADD', set, int(at), member)
  local due = redis.call('ZSCORE', DUE, shop)
  if not due or tonumber(due) > at then redis.call('ZADD', DUE, int(at), shop) end
end

local function counter_key(sku)
  local key = before .. sku .. after
  return key:sub(1, #ROOT) ~= ROOT and key
end

-- Nil unless the key holds an integer.
local function counter(sku)
  local key = counter_key(sku)
  local text = key and redis.pcall('GET', key)
  local number = type(text) == 'string' and tonumber(text)
  return number and int(number) == text and number or nil
end

local function add_to_counter(sku, units)
  if units ~= 0 and counter(sku) then return redis.call('INCRBY', counter_key(sku), int(units)) end
end

local function load_item(sku)
  local key = OWN .. 'item:' .. sku
  local it = redis.call('HMGET', key, 'base', 'held', 'sold', 'ticket', 'applied', 'untracked', 'places')
  return {
    key = key, base = tonumber(it[1]), held = tonumber(it[2]) or 0, sold = tonumber(it[3]) or 0,
    ticket = tonumber(it[4]) or 0, applied = tonumber(it[5]) or 0, untracked = it[6] == '1',
    places = it[7] or '[]',
  }
end

local function load_hold(id)
  local key = OWN .. 'hold:' .. id
  local it = redis.call('HMGET', key, 'revision', 'units', 'asks', 'ended', 'sale', 'unbacked', 'promised_at')
  return {
    id = id, key = key, revision = tonumber(it[1]) or 0, units = cjson.decode(it[2] or '{}'),
    asks = cjson.decode(it[3] or '{}'), ended = it[4] == '1', sale = it[5] == '1', unbacked = it[6] == '1',
    promised_at = tonumber(it[7]), turn = tonumber(redis.call('ZSCORE', OWED, id)),
    ends = tonumber(redis.call('ZSCORE', EXPIRY, id)) or 0,
  }
end

local function save_asks(hold)
  redis.call('HSET', hold.key, 'asks', cjson.encode(hold.asks))
end

local function is_claiming(hold)
  for name in pairs(hold.asks) do
    if name:find('^claim') then return true end
  end
  return false
end

-- Makes `units` what the hold has until `ends`, and gives the rest back unless it is `sold`.
-- Returns whether that overdrew a counter.
local function move(hold, units, ends, sold)
  local skus, overdrawn = {}, false
  for _, list in ipairs({ hold.units, units, sold }) do
    for sku in pairs(list) do skus[sku] = true end
  end
  for sku in pairs(skus) do
    local key, had = OWN .. 'item:' .. sku, hold.units[sku] or 0
    local more, gone = (units[sku] or 0) - had, math.min(sold[sku] or 0, had)
    if more ~= 0 then redis.call('HINCRBY', key, 'held', int(more)) end
    local left = add_to_counter(sku, -more - gone)
    overdrawn = overdrawn or (more > 0 and left ~= nil and left < 0)
    if sold[sku] then
      redis.call('HINCRBY', key, 'sold', int(sold[sku]))
      if redis.call('HEXISTS', key, 'base') == 1 then redis.call('HINCRBY', key, 'base', int(-gone)) end
      -- Only the ledger knows whether base already allows for a sale that had no hold here.
      if gone < sold[sku] then schedule(DIRTY, sku, now) end
    end
  end
  redis.call('HSET', hold.key, 'units', cjson.encode(units))
  if next(units) then schedule(EXPIRY, hold.id, ends) else redis.call('ZREM', EXPIRY, hold.id) end
  if next(units) or redis.call('ZSCORE', OWED, hold.id) then
    redis.call('PERSIST', hold.key)
  else
    redis.call('PEXPIRE', hold.key, REMEMBER)
  end
  return overdrawn
end

-- Gives back holds that have run out. Returns whether there may be more.
local function sweep()
  local due = redis.call('ZRANGEBYSCORE', EXPIRY, '-inf', int(now), 'LIMIT', 0, SWEPT_AT_ONCE)
  for _, id in ipairs(due) do
    local hold = load_hold(id)
    if is_claiming(hold) then
      schedule(EXPIRY, id, now + GRACE)
    else
      move(hold, {}, 0, {})
      if hold.turn then redis.call('ZADD', OWED, int(-now), id) end
    end
  end
  return #due == SWEPT_AT_ONCE
end

-- The first and last score in `owed` of the answers that were urgent at some time.
local function urgent(at)
  return int(-at), int(at)
end

local function is_behind(at)
  return redis.call('ZCOUNT', OWED, urgent(at)) > 0
end

-- Differs after a restart or a failover, either of which may have lost writes.
local function run_id()
  return redis.call('INFO', 'server'):match('run_id:(%w+)') or ''
end

local function fence_state(key, epoch, run)
  local fence = redis.call('HMGET', key, 'closed', 'opened', 'run')
  if (tonumber(fence[1]) or -1) >= epoch then return 'closed' end
  return tonumber(fence[2]) == epoch and fence[3] == run and 'open' or 'waiting'
end

-- Whether Redis may answer from the view that the caller read, which ends at `request.was_due`. The
-- reconcile that opened the fence checked only the holds that were live.
local function may_answer(hold)
  return hold.revision == request.revision and fence_state(FENCE, request.epoch, run_id()) == 'open'
    and (request.was_due or NEVER) > (tonumber(redis.call('HGET', FENCE, 'opened_at')) or 0)
end

