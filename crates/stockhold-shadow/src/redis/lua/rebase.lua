-- Applies readings of the ledger. A counter moves by as much as its base does, so what the old
-- system holds stays held. A counter that is missing is made; one seen for the first time is kept.

sweep()
for _, reading in ipairs(request.readings) do
  local sku = reading.sku
  local item = load_item(sku)
  if not reading.known then
    if not item.base and item.held == 0 then redis.call('DEL', item.key) end
    redis.call('ZREM', DIRTY, sku)
  elseif item.applied < reading.ticket and reading.ticket <= item.ticket then
    -- The reading may or may not show the sales since its ticket. Counting them twice errs low.
    local sold = math.max(item.sold - reading.sold, 0)
    local base, key = reading.base - sold, counter_key(sku)
    add_to_counter(sku, base - (item.base or base))
    if key then redis.call('SET', key, int(base - item.held), 'NX') end
    redis.call('HSET', item.key, 'base', int(base), 'applied', int(reading.ticket),
      'untracked', reading.untracked and 1 or 0, 'places', reading.places)

    local others = base - item.held - (counter(sku) or base - item.held)
    if (others < 0 and request.lower) or (others > 0 and request.raise) then add_to_counter(sku, others) end
    -- A reading that moved the base may have counted a sale twice, so a second one must confirm it.
    local is_quiet = sold == 0 and reading.held == item.held and reading.ticket == item.ticket
    if reading.steady and is_quiet and base == (item.base or base) then redis.call('ZREM', DIRTY, sku) end
  end
end
return 0
