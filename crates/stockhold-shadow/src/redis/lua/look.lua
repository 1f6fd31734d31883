-- Returns the time, and the record of each hold.

sweep()
local records = {}
for index, id in ipairs(request.ids) do
  local it = redis.call('HMGET', OWN .. 'hold:' .. id, 'revision', 'units', 'view', 'ended')
  local owed = redis.call('SISMEMBER', OWED, id)
  records[index] = { tonumber(it[1]) or 0, it[2] or '{}', it[3] or '', tonumber(it[4]) or 0, owed }
end
return { now, records }
