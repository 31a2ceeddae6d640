-- What is ready for a worker.
--#include queues

-- Milliseconds until a set's first score, or `soonest` if that is sooner.
local function time_until(key, soonest)
  local score = redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  return score and math.min(math.max(score - now_ms(), 0), soonest) or soonest
end

local FAR = 3600000

-- A worker names its handlers from ARGV[first] on, as queue_of does.
local function time_until_ready(first)
  local soonest = FAR
  for i = first, #ARGV do soonest = time_until(ready_key(ARGV[i]), soonest) end
  return soonest
end
