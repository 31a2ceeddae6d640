-- Times on the server's clock. All those of one script count from the same reading.
--#include stamps
local LAST_SECOND = 315537897599
local time

local function server_time()
  time = time or redis.call('TIME')
  return time[1], time[2]
end

local function to_stamp(seconds, micros)
  return char(floor(seconds / 2 ^ 32), floor(seconds / 2 ^ 24) % 256, floor(seconds / 65536) % 256,
    floor(seconds / 256) % 256, seconds % 256,
    floor(micros / 65536), floor(micros / 256) % 256, micros % 256)
end

-- The stamp of now, or of some time from now, cut to the years 1 to 9999.
local function now(seconds, micros)
  local now_seconds, now_micros = server_time()
  micros = now_micros + (micros or 0)
  seconds = now_seconds + UNIX_EPOCH + (seconds or 0) + floor(micros / 1e6)
  if seconds > LAST_SECOND then return to_stamp(LAST_SECOND, 999999) end
  return to_stamp(math.max(seconds, 0), micros % 1e6)
end

-- Unix milliseconds: the score of everything that is scheduled.
local function to_ms(stamp)
  local seconds, micros = from_stamp(stamp)
  return (seconds - UNIX_EPOCH) * 1000 + floor(micros / 1000)
end

local function now_ms()
  local seconds, micros = server_time()
  return seconds * 1000 + floor(micros / 1000)
end
