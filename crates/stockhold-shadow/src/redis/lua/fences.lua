-- Returns the state of each shop's fence.

local run, states = run_id(), {}
for index, it in ipairs(request.shops) do
  states[index] = fence_state(ROOT .. it.shop .. ':fence', it.epoch, run)
end
return states
