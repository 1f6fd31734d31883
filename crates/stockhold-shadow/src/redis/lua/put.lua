-- Makes a hold what MySQL says it is; ARGV[5] is the reservation. An ending is final, so it always
-- applies. Anything else may have been overtaken unless the revision is still the caller's, and is
-- then left to be checked. Returns whether a counter was overdrawn.

local hold = load_hold(request.id)
if hold.ended then
  redis.call('ZREM', QUEUE, hold.id)
  return 0
end
local keeps_promise = request.fulfils and hold.promised_at == request.revision
  and hold.revision == request.revision + 1
if not (request.ended or hold.revision == request.revision or keeps_promise) then
  if not redis.call('ZSCORE', QUEUE, hold.id) then schedule(QUEUE, hold.id, now) end
  return 0
end
local was = redis.call('HMGET', hold.key, 'asking_until', 'view')
local is_owed = redis.call('SISMEMBER', OWED, hold.id) == 1
-- A request that is on its way to MySQL may yet commit, so a mend gives none of its units back. The
-- hold stays in the queue.
if request.mends and not request.ended and (tonumber(was[1]) or 0) > now then
  local units = request.units
  for sku, had in pairs(hold.units) do units[sku] = math.max(units[sku] or 0, had) end
  if not is_owed then redis.call('HSET', hold.key, 'view', ARGV[5]) end
  local ends = math.max(tonumber(redis.call('ZSCORE', EXPIRY, hold.id)) or 0, request.ends)
  return move(hold, units, ends, {}) and 1 or 0
end
-- Units that MySQL never confirmed may be those of a repeat, whose sale base already allows for.
if is_owed or (was[2] or '') == '' then
  for sku in pairs(request.sold) do schedule(DIRTY, sku, now) end
end
redis.call('ZREM', QUEUE, hold.id)
redis.call('SREM', OWED, hold.id)
redis.call('DEL', hold.key)
redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'ended', request.ended and 1 or 0)
if not request.ended then redis.call('HSET', hold.key, 'view', ARGV[5]) end
return move(hold, request.units, request.ends, request.sold) and 1 or 0
