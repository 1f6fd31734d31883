-- Notes that MySQL refuses a hold that it is owed. Returns 1 the first time.

if redis.call('SISMEMBER', OWED, request.id) == 0 then return 0 end
return redis.call('HSETNX', OWN .. 'hold:' .. request.id, 'unbacked', 1)
