-- Makes a hold what MySQL says it is; ARGV[5] is the reservation. Returns whether a counter was
-- overdrawn. `source` says how the caller knows: as the outcome of its `ask`, from a reading that
-- began at `read_at`, or as an answer that MySQL gave alone.

local hold, source = load_hold(request.id), request.source
if hold.ended then
  redis.call('ZREM', QUEUE, hold.id)
  return 0
end
local is_current = hold.revision == source.revision
  or (source.fulfils and hold.promised_at == source.revision and hold.revision == source.revision + 1)

local ask = source.ask and hold.asks[source.ask]
if ask and source.done and not is_current then
  -- Its effect is not in the view until a later reading brings it.
  ask.lease = now
elseif ask then
  ask.senders = ask.senders - 1
  if source.done or ask.senders == 0 then hold.asks[source.ask] = nil end
end

-- What may have been overtaken is left to be checked. An ending is final, but only paying a sale
-- shows that it is that sale's, and only paying shows whether MySQL's own sale defies what is owed.
local may_defy = hold.sale or (hold.turn and not source.ask and next(request.sold))
if not (is_current or (request.ended and not may_defy)) then
  if ask then save_asks(hold) end
  if ask or not redis.call('ZSCORE', QUEUE, hold.id) then schedule(QUEUE, hold.id, now) end
  return 0
end

local may_change = false
for _, other in pairs(hold.asks) do
  may_change = may_change or (not request.ended and other.lease >= (source.read_at or 0))
end
local view = redis.call('HGET', hold.key, 'view') or ''
-- Units that MySQL never confirmed may be those of a repeat, whose sale base already allows for.
if hold.turn or view == '' then
  for sku in pairs(request.sold) do schedule(DIRTY, sku, now) end
end
redis.call('ZREM', OWED, hold.id)

if may_change then
  -- An ask may yet commit, so no units go back and the hold stays in the queue. A reading that
  -- brings no news leaves the revision, so that the ask's sender can still answer alone.
  local is_news = source.ask or (not hold.turn and view ~= ARGV[5])
  local units = request.units
  for sku, had in pairs(hold.units) do units[sku] = math.max(units[sku] or 0, had) end
  save_asks(hold)
  redis.call('HDEL', hold.key, 'unbacked')
  redis.call('HSET', hold.key, 'revision', hold.revision + (is_news and 1 or 0), 'view', ARGV[5])
  return move(hold, units, math.max(hold.ends, request.ends), {}) and 1 or 0
end
redis.call('ZREM', QUEUE, hold.id)
redis.call('DEL', hold.key)
redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'ended', request.ended and 1 or 0, 'view', ARGV[5])
return move(hold, request.units, request.ends, request.sold) and 1 or 0
