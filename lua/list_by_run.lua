-- Reads the rows of a run.
--
-- ARGV   tenant, run, and '1' for the inbox's view: with events, and only while the run waits
-- Reply  the rows, each followed by its event in the inbox's view
--#include run_format
local tenant, run_id, with_events = tenant_of(ARGV[1]), ARGV[2], ARGV[3] == '1'
local stored, reply = redis.call('HGET', tenant.runs, run_id), {}
if not stored or with_events and string.byte(stored) ~= WAITING then return reply end

for _, id in ipairs(row_ids(run_id, string.sub(stored, RUN_BODY))) do
  local json = redis.call('HGET', tenant.rows .. id, 'json')
  if json then
    reply[#reply + 1] = json
    if with_events then reply[#reply + 1] = redis.call('GET', tenant_key(tenant, 'event', id)) end
  end
end
return reply
