-- A server begins to open a fence, reconciles the shop, and opens it. If Redis lost data in between,
-- the opener's mark is gone or names another run, and the fence stays shut. Returns 0 if refused.

local OPENER, run = OWN .. 'opener', run_id()
local mark = run .. ':' .. int(request.epoch)
local fence = redis.call('HMGET', FENCE, 'closed', 'opened')
if request.step == 'close' then
  redis.call('HSET', FENCE, 'closed', int(math.max(request.epoch, tonumber(fence[1]) or 0)), 'closed_at', int(now))
  return 1
end
if fence_state(FENCE, request.epoch, run) ~= 'waiting' or (tonumber(fence[2]) or 0) > request.epoch then
  return 0
end
if request.step == 'begin' then
  if redis.call('GET', OPENER) == mark then return 0 end
  redis.call('SET', OPENER, mark, 'PX', GRACE)
  redis.call('HSET', FENCE, 'begun', mark)
  redis.call('ZADD', DUE, int(now), shop)
  return 1
end
if redis.call('HGET', FENCE, 'begun') ~= mark then return 0 end
redis.call('HSET', FENCE, 'opened', int(request.epoch), 'run', run, 'opened_at', int(now))
return 1
