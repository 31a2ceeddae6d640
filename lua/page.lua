-- Reads a page of a listing: behind a cursor, or where SORT_RO cannot be used.
--
-- ARGV   tenant, listing key, row id to continue behind or '', skip, take, '1' to join the events
-- Reply  the last row id if rows deleted by hand left the page short, else nil;
--        then the rows, each followed by its event when they are joined
--#include keys
local tenant, listing, after = tenant_of(ARGV[1]), ARGV[2], ARGV[3]
local first, take, with_events = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6] == '1'
if after ~= '' then first = first + redis.call('ZLEXCOUNT', listing, '-', '[' .. after) end

local ids = redis.call('ZRANGE', listing, first, first + take - 1)
local call, rows, events = redis.call, tenant.rows, tenant_key(tenant, 'event', '')
local reply, length = { false }, 1
for i = 1, #ids do
  local row = call('HGET', rows .. ids[i], 'row')
  if row then
    length = length + 1
    reply[length] = row
    if with_events then
      length = length + 1
      reply[length] = call('GET', events .. ids[i])
    end
  elseif #ids == take then
    reply[1] = ids[take]
  end
end
return reply
