-- A tenant's latest changes, as a list of: position (16 digits), kind (1), run (16), ordinal (2).
--
-- Positions are consecutive, and a new feed starts at the clock's microsecond, so a reader notices
-- any gap. Entries name rows by number: an erasure leaves none of a user's text here.
--#include requests
--#include wake
local FEED_LENGTH, POSITION_WIDTH = 5000, 16
local changes = {}

local function announce(kind, request, entry)
  changes[#changes + 1] = { request, kind .. entry_run(entry) .. entry_ordinal(entry) }
end

local function last_position(feed)
  local last = redis.call('LINDEX', feed, '-1')
  return last and tonumber(string.sub(last, 1, POSITION_WIDTH))
end

savers[#savers + 1] = function()
  if not changes[1] then return end
  local positions, woken = {}, {}
  for _, change in ipairs(changes) do
    local request = change[1]
    local feed = tenant_key(request.tenant, 'feed')
    local position = positions[feed] or last_position(feed)
    if not position then
      local time = redis.call('TIME')
      position = time[1] * 1e6 + time[2]
    end
    positions[feed] = position + 1
    defer('RPUSH', feed, string.format('%016.0f', position + 1) .. change[2])
    local topic = request.tenant.id .. request.session
    if not woken[topic] then
      woken[topic] = true
      wake('changes', topic)
    end
  end
  for feed in pairs(positions) do defer('LTRIM', feed, -FEED_LENGTH, -1) end
  changes = {}
end
