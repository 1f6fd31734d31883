-- Records an answer that Redis gives alone, and that MySQL is owed; ARGV[5] is the reservation.
-- Returns 0 if Redis may not.

local hold = load_hold(request.id)
if hold.revision ~= request.revision or hold.claiming or hold.ended
  or fence_state(FENCE, request.epoch, run_id()) ~= 'open'
  or redis.call('SCARD', OWED) >= request.most_owed then
  return 0
end
-- Nothing was taken for an untracked SKU.
local units = {}
for sku, wanted in pairs(request.units) do
  units[sku] = hold.units[sku] and math.min(wanted, hold.units[sku])
end
redis.call('SADD', OWED, hold.id)
redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'promised_at', hold.revision, 'view', ARGV[5])
move(hold, units, request.ends, {})
schedule(QUEUE, hold.id, now + 1000)
return 1
