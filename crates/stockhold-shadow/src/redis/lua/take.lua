-- Raises a hold to `units` for all of its SKUs or for none, ahead of the same request to MySQL.
-- Returns the verdict, the time, and SKUs with the units that each could have. "behind" is a grant
-- that MySQL must not see before some of the answers that it is owed.

local unswept = sweep()
local hold = request.trial and { units = {} } or load_hold(request.id)
if not request.trial and hold.revision ~= request.revision then return { 'changed', now, {} } end

local units, missing, short, total, gains = {}, {}, {}, 0, false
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
      -- Its base may be too low, and now that matters.
      if redis.call('ZSCORE', DIRTY, sku) then schedule(DIRTY, sku, now) end
    end
    if got > 0 then units[sku] = got end
    total, gains = total + got, gains or got > had
  end
end
if #missing > 0 then return { 'missing', now, missing } end
if #short > 0 then
  if unswept then return { 'changed', now, {} } end
  if not request.partial or total == 0 then return { 'short', now, short } end
end
if request.trial then return { 'granted', now, short } end

if redis.call('ZCARD', QUEUE) >= request.most_queued and not redis.call('ZSCORE', QUEUE, hold.id) then
  return { 'full', now, {} }
end

-- An earlier ask may have taken units that MySQL has yet to give.
local needs_units = gains or hold.turn or next(hold.asks)
local ask = hold.asks[request.ask]
hold.asks[request.ask] = { senders = (ask and ask.senders or 0) + 1, lease = now + request.lease }
save_asks(hold)
redis.call('HSET', hold.key, 'revision', hold.revision + 1)
-- MySQL may make the hold and never be heard to.
move(hold, units, math.max(hold.ends, now + GRACE, now + request.lease + request.ttl), {})
-- In case this server never reports what MySQL said.
schedule(QUEUE, hold.id, now + request.lease)

local behind = needs_units and is_behind(now)
if behind then redis.call('ZADD', DUE, int(now), shop) end
return { behind and 'behind' or 'granted', now, short }
