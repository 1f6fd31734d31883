-- Records an answer that Redis gives alone, and that MySQL is owed; ARGV[5] is the reservation.
-- Returns 0 if Redis may not.

local hold = load_hold(request.id)
local frees = request.state == 'Released'

-- MySQL may yet carry out any other ask, and tell its sender so.
hold.asks[request.ask] = nil
local is_contested = false
for name in pairs(hold.asks) do is_contested = is_contested or name ~= 'harmless' end
if frees then is_contested = is_claiming(hold) end

if is_contested or (hold.unbacked and not frees) or not may_answer(hold)
  or redis.call('ZCARD', OWED) >= request.most_owed then
  return 0
end

local turn = hold.turn or (request.was_due and request.was_due - request.lead_time) or NEVER
if frees then turn = -now elseif turn < 0 then turn = now end
redis.call('ZADD', OWED, int(turn), hold.id)
schedule(QUEUE, hold.id, now + 1000)

local is_sale = request.state == 'Claimed'
save_asks(hold)
redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'promised_at', hold.revision, 'view', ARGV[5],
  'sale', is_sale and 1 or 0)
-- A hold keeps the units of all its carts until MySQL has it, since paying may need any of them.
move(hold, frees and {} or hold.units, is_sale and NEVER or request.ends, {})
return 1
