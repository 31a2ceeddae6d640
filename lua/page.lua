-- Reads a page of a listing where SORT_RO cannot be used, or has found a row missing.
--
-- ARGV   tenant, listing key, row id to continue behind or '', skip, take, '1' to join the events
-- Reply  the last row id if rows deleted by hand left the page short, else nil;
--        then the rows, each followed by its event when they are joined
--#include keys
local tenant, listing, after = tenant_of(ARGV[1]), ARGV[2], ARGV[3]
local first, take, with_events = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == '1'
if after ~= '' then first = first + redis.call('ZLEXCOUNT', listing, '-', '[' .. after) end
local ids = redis.call('ZRANGE', listing, first, first + take - 1)

local events
if with_events and ids[1] then
  local prefix, keys = tenant_key(tenant, 'event', ''), {}
  for i = 1, #ids do keys[i] = prefix .. ids[i] end
  events = redis.call('MGET', unpack(keys))
end

-- Restricted users read every page through this loop, so it looks nothing up twice.
local call, rows, reply, length = redis.call, tenant.rows, { false }, 1
for i = 1, #ids do
  local row = call('HGET', rows .. ids[i], 'row')
  if row then
    length = length + 1
    reply[length] = row
    if events then
      length = length + 1
      reply[length] = events[i]
    end
  elseif #ids == take then
    reply[1] = ids[take]
  end
end
return reply
