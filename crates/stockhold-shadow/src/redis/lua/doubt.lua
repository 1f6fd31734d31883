-- Has a hold checked against MySQL later.

schedule(QUEUE, request.id, now + request.check_in)
return 0
