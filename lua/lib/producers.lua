-- Registers and forgets the producers whose receipts are kept: see runner.lua.
local LIFE_SECONDS = 3600 -- clients give a producer up long before
local producers, now = {}, nil

-- A producer is named after the format record that its client knows. One without a receipt may
-- mean that the server has lost its data, and with it that record.
function producers.check_format(producer)
  now = redis.call('TIME')[1]
  if redis.call('GET', keys.format_record) ~= string.match(producer, '^(.*):') then
    return redis.error_reply('UNREGISTERED the namespace has another format record, or none')
  end
end

function producers.forget(names)
  if not names[1] then return end
  redis.call('HDEL', keys.receipts(), unpack(names))
  redis.call('ZREM', keys.producers(), unpack(names))
end

function producers.forget_old(seconds)
  local oldest = seconds - LIFE_SECONDS
  producers.forget(redis.call('ZRANGE', keys.producers(), 0, oldest, 'BYSCORE', 'LIMIT', 0, 100))
end

function producers.register(producer)
  redis.call('ZADD', keys.producers(), now, producer)
  producers.forget_old(now)
end

return producers
