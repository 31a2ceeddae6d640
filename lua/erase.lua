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
  if scope == 'tenant' then return visit_sessions(tenant, '-', '+', erase_run) end
  local run = get_run(tenant, id)
  if run then erase_run(run) end
  return run and 1 or 0, false
end

return once(function()
  local count, more = erase()
  commit_erasure()
  return progress(count, more)
end)
