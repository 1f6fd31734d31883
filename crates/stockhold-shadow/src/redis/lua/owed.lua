-- Returns the holds that are owed in each of some turns, which are numbered as in `Turn`.

local bounds, owed = { '-inf', '0', int(now), '+inf' }, {}
for index, turn in ipairs(request.turns) do
  owed[index] = redis.call('ZRANGEBYSCORE', OWED, '(' .. bounds[turn + 1], bounds[turn + 2])
end
return owed
