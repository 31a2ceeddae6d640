-- Reads a tenant's feed.
--
-- ARGV   tenant, the last position seen ('0' if the feed was empty, '' to start now), limit
-- Reply  the position to go on from, 1 if changes were missed, then for each change its entry
--        with its session and request, both nil once the run is erased
--#include runs
--#include feed
local tenant, seen, limit = tenant_of(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local feed = tenant_key(tenant, 'feed')
local last, length = last_position(feed) or 0, redis.call('LLEN', feed)
local start = last - length

local function position(number) return string.format('%.0f', number) end

if not seen then return { position(last), 0 } end
if seen == 0 and length < FEED_LENGTH then seen = start end
if seen < start or seen > last then return { position(last), 1 } end

local reply = { 0, 0 }
for _, entry in ipairs(redis.call('LRANGE', feed, seen - start, seen - start + limit - 1)) do
  local run = get_run(tenant, sub(entry, POSITION_WIDTH + 2, -3))
  local id = run and row_by_ordinal(run.key, sub(entry, -2))
  reply[#reply + 1] = { entry, id and run.session or false, id and sub(id, ROW_REQUEST) or false }
end
reply[1] = position(seen + #reply - 2)
return reply
