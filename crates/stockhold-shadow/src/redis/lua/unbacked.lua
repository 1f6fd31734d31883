-- Notes that MySQL refuses an answer that it is owed. Returns 1 the first time.

local hold = load_hold(request.id)
if not hold.turn or hold.unbacked or hold.revision ~= request.revision then return 0 end
redis.call('HSET', hold.key, 'unbacked', 1)
-- It may stay unpaid for long, so nothing waits for it.
redis.call('ZADD', OWED, int(NEVER), hold.id)
return 1
