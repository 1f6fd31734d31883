-- Returns some of the shops that have chores.

return redis.call('ZRANGEBYSCORE', DUE, '-inf', int(now), 'LIMIT', 0, request.most)
