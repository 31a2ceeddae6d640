-- Wake-ups. They only shorten a wait: whoever misses one finds the work at its next poll.
--#include keys
local function wake(channel, message)
  -- pcall: an ACL without the channel must not stop a script half way.
  redis.pcall('PUBLISH', string.match(PARTITION, '^[^{]*') .. channel, message)
end

local function wake_sweepers() wake('work', 's' .. PARTITION) end
local function wake_claimers() wake('work', 'c' .. PARTITION) end
