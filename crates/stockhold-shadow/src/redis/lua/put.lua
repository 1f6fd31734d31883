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
redis.call('ZREM', QUEUE, hold.id)
redis.call('SREM', OWED, hold.id)
redis.call('DEL', hold.key)
redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'ended', request.ended and 1 or 0)
if not request.ended then redis.call('HSET', hold.key, 'view', ARGV[5]) end
return move(hold, request.units, request.ends, request.sold) and 1 or 0
