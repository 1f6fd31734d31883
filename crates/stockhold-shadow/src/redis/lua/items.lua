-- Returns each SKU's figures. With `begin`, a reading of the ledger follows: it gets a ticket, and
-- the SKU stays dirty until that reading is applied.

sweep()
local items = {}
for index, sku in ipairs(request.skus) do
  local item = load_item(sku)
  if request.begin then
    item.ticket = redis.call('HINCRBY', item.key, 'ticket', 1)
    schedule(DIRTY, sku, now + 1000)
  end
  local dirty = redis.call('ZSCORE', DIRTY, sku) and 1 or 0
  items[index] = { counter(sku) or false, item.base or false, item.held, item.sold, item.ticket, dirty, item.places }
end
return items
