-- Returns the state of each shop's fence.

-- How long a cut-over may take once it has closed the fence.
local CUT_OVER = 60000

local run, states = run_id(), {}
for index, it in ipairs(request.shops) do
  local key = fence_of(it.shop)
  local state = fence_state(key, it.epoch, run)
  if state == 'closed' and (tonumber(redis.call('HGET', key, 'closed_at')) or 0) + CUT_OVER < now then
    state = 'abandoned'
  end
  states[index] = state
end
return states
