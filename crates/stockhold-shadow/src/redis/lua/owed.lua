-- Returns a page of the holds that are owed in each of some turns, which are numbered as in `Turn`.

local first, last = urgent(now)
local ranges = {
  -- Backwards, so that a hold comes after those that gave up its units.
  { 'ZREVRANGEBYSCORE', '0', first },
  { 'ZRANGEBYSCORE', '(0', last },
  { 'ZRANGEBYSCORE', '(' .. last, '+inf' },
}
local owed = {}
for index, turn in ipairs(request.turns) do
  local command, from, to = unpack(ranges[turn + 1])
  owed[index] = redis.call(command, OWED, from, to, 'LIMIT', request.skip[index], request.most)
end
return owed
