-- Sweeps, and returns the holds to check and the SKUs to read again. They come due again unless
-- that is done.

local function take_due(set)
  local due = redis.call('ZRANGEBYSCORE', set, '-inf', int(now), 'LIMIT', 0, request.most)
  for _, member in ipairs(due) do redis.call('ZADD', set, int(now + 2000), member) end
  return due
end

sweep()
local chores = { take_due(QUEUE), take_due(DIRTY) }
redis.call('ZREM', DUE, shop)
for _, set in ipairs({ EXPIRY, QUEUE, DIRTY }) do
  local first = redis.call('ZRANGE', set, 0, 0, 'WITHSCORES')
  if first[1] then schedule(set, first[1], tonumber(first[2])) end
end
return chores
