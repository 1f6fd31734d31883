-- Returns 1 if a hold's view is right, and no request on its way to MySQL can change that.

local hold = load_hold(request.id)
return not next(hold.asks) and may_answer(hold) and 1 or 0
