-- One step of erasing a run, a session or a tenant.
--
-- ARGV   token, tenant, 'run' or 'session' or 'tenant', the run or session
-- Reply  how many runs, followed by '+' if the step must be repeated
--#include cleaning
--#include once
--#include erase_runs
local tenant, scope, id = tenant_of(ARGV[2]), ARGV[3], ARGV[4]

local function erase()
  if scope == 'session' then
    if drop_session_deliveries(tenant, id, STEP / 2) then return 0, true end
    return visit_session(tenant, id, '', erase_run)
  end
  if scope == 'run' and not get_run(tenant, id) then return 0, false end
  local ids = scope == 'run' and { id } or redis.call('HRANDFIELD', tenant.runs, STEP) or {}
  return visit_runs(nil, ids, function(run_id) return get_run(tenant, run_id) end, erase_run)
end

return once(function()
  local count, more = erase()
  commit_erasure()
  return progress(count, more and scope ~= 'run')
end)
