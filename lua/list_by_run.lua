-- Reads the rows of a run: for the inbox, for stranded runs, or where SORT_RO cannot be used.
--
-- ARGV   tenant, run, and '1' for the inbox's view: with events, and only while the run waits
-- Reply  the rows, each followed by its event in the inbox's view
--#include run_format
local tenant, with_events, reply = tenant_of(ARGV[1]), ARGV[3] == '1', {}
local run = redis.call('LRANGE', run_key(tenant, ARGV[2]), '0', '-1')
if with_events and string.byte(run[1] or '') ~= WAITING then return reply end

for i = 2, #run do
  local row = redis.call('HGET', tenant.rows .. run[i], 'row')
  if row then
    reply[#reply + 1] = row
    if with_events then
      reply[#reply + 1] = redis.call('GET', tenant_key(tenant, 'event', run[i]))
    end
  end
end
return reply
