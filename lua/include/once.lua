-- Makes a script safe to send again after its reply was lost.
--
-- ARGV[1] is a token: a lane, which carries one call at a time, and the number of the call. The
-- lane's receipt keeps the last number with a memo of the result. A memo holds no user's text.
--#include keys
local LANE_WIDTH, TOKEN_WIDTH = 16, 26
local LANE_LIFE_SECONDS = 3600 -- clients give a lane up long before

local function forget_lanes(lanes)
  if not lanes[1] then return end
  redis.call('HDEL', partition_key('receipts'), unpack(lanes))
  redis.call('ZREM', partition_key('lanes'), unpack(lanes))
end

local function forget_old_lanes()
  local oldest = redis.call('TIME')[1] - LANE_LIFE_SECONDS
  forget_lanes(redis.call('ZRANGE', partition_key('lanes'), 0, oldest, 'BYSCORE', 'LIMIT', 0, 100))
end

-- `act` returns the reply and its memo; a reply that is a string is its own memo.
-- `recall` makes the reply again from the memo.
local function once(act, recall)
  local token, receipts = ARGV[1], partition_key('receipts')
  local lane, number = string.sub(token, 1, LANE_WIDTH), string.sub(token, LANE_WIDTH + 1)
  local receipt = redis.call('HGET', receipts, lane)
  if receipt then
    local width = TOKEN_WIDTH - LANE_WIDTH
    local ahead = string.sub(receipt, 1, width) - number
    if ahead > 0 then return false end -- a late copy of a call that nobody waits for
    if ahead == 0 then
      local memo = string.sub(receipt, width + 1)
      return recall and recall(memo) or memo
    end
  end

  local reply, memo = act()
  if type(reply) == 'table' and reply.err then return reply end
  redis.call('HSET', receipts, lane, number .. (memo or reply))
  if not receipt then
    redis.call('ZADD', partition_key('lanes'), redis.call('TIME')[1], lane)
    forget_old_lanes()
  end
  return reply
end
