-- Records an answer that Redis gives alone, and that MySQL is owed; ARGV[5] is the reservation.
-- Returns 0 if Redis may not.

local hold = load_hold(request.id)
if hold.revision ~= request.revision or hold.claiming or hold.ended
  or fence_state(FENCE, request.epoch, run_id()) ~= 'open'
  or redis.call('SCARD', OWED) >= request.most_owed then
  return 0
end
redis.call('SADD', OWED, hold.id)
redis.call('HDEL', hold.key, 'asking_until')
redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'promised_at', hold.revision, 'view', ARGV[5])
-- Units go back only once MySQL has freed them too. Sooner, a new hold could be given units that
-- MySQL then gives to another.
local ends = request.held and request.ends or tonumber(redis.call('ZSCORE', EXPIRY, hold.id))
move(hold, hold.units, ends, {})
schedule(QUEUE, hold.id, now + 1000)
return 1
