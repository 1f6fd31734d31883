-- Renews the lease of an ask. Returns 0 if it has been answered.

local hold = load_hold(request.id)
if not hold.asks[request.ask] then return 0 end
hold.asks[request.ask].lease = now + request.lease
save_asks(hold)
return 1
