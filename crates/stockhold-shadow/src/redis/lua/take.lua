-- Raises a hold to `units` for all of its SKUs or for none, ahead of the same request to MySQL.
-- Returns the verdict, the time, and SKUs with the units that each could have.

local unswept = sweep()
local hold = request.trial and { units = {} } or load_hold(request.id)
if not request.trial and hold.revision ~= request.revision then return { 'changed', now, {} } end

local units, missing, short, total, disputed = {}, {}, {}, 0, false
for sku, had in pairs(hold.units) do units[sku] = had end
for sku, wanted in pairs(request.units) do
  local item, free, had = load_item(sku), counter(sku), units[sku] or 0
  if not item.base or (not free and wanted > had) then
    table.insert(missing, sku)
    table.insert(missing, 0)
  elseif item.untracked or wanted <= had then
    total = total + wanted
  else
    local got = math.min(wanted, had + math.max(free, 0))
    if got < wanted then
      table.insert(short, sku)
      table.insert(short, got)
      disputed = disputed or item.base - item.held > free
      -- Its base may be too low, and now that matters.
      if redis.call('ZSCORE', DIRTY, sku) then schedule(DIRTY, sku, now) end
    end
    if got > 0 then units[sku] = got end
    total = total + got
  end
end
if #missing > 0 then return { 'missing', now, missing } end
if #short > 0 then
  if unswept then return { 'changed', now, {} } end
  -- MySQL would fill a partial cart with units whose holders only Redis knows.
  disputed = disputed or redis.call('EXISTS', OWED) == 1
  if not request.partial or total == 0 or disputed then return { 'short', now, short } end
end

if not request.trial then
  local claiming = (hold.claiming or request.claim) and 1 or 0
  redis.call('HSET', hold.key, 'revision', hold.revision + 1, 'claiming', claiming, 'asking_until', int(now + request.check_in))
  move(hold, units, math.max(tonumber(redis.call('ZSCORE', EXPIRY, hold.id)) or 0, now + GRACE), {})
  -- In case this server never reports what MySQL said.
  schedule(QUEUE, hold.id, now + request.check_in)
end
return { 'granted', now, short }
