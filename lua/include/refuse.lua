-- Return this from a script before its first write. redis_store/storage/scripts.py reads it.
local function refuse(reason, detail)
  return redis.error_reply('REFUSED ' .. reason .. ' ' .. (detail or 0))
end
