-- Returns 1 if MySQL still lacks an answer that was urgent at some time.

return is_behind(request.at) and 1 or 0
