-- Has a hold checked against MySQL later.

schedule(QUEUE, request.id, now + request.lease)
return 0
