-- Returns the key of a tenant's ready deliveries for a handler, which the caller is to change.
--
-- At the end of the script the tenant's turn is set from it: see ready.lua. One that is served
-- goes to the back; any other keeps its turn.
local clock, writes = require('clock'), require('writes')
local changed

local function set_turns()
  for key, of in pairs(changed) do
    local due, turns = redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2], keys.turns(of)
    local turn = due and (tonumber(due) > clock.micros and due or clock.score)
    if not turn then
      redis.call('ZREM', turns, of.tenant)
    elseif of.is_served then
      redis.call('ZADD', turns, turn, of.tenant)
    elseif redis.call('ZADD', turns, 'LT', 'CH', turn, of.tenant) == 1 then
      require('wake').claimers()
    end
  end
  changed = nil
end

return function(tenant, handler, is_served)
  local key = keys.ready { tenant = tenant, handler = handler }
  if not changed then
    changed, writes.at_end[#writes.at_end + 1] = {}, set_turns
  end
  if is_served or not changed[key] then
    changed[key] = { tenant = tenant, handler = handler, is_served = is_served }
  end
  return key
end
