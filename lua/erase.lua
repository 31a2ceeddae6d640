-- One step of erasing a run, a session or a tenant.
--
-- ARGV     token, tenant, 'run' or 'session' or 'tenant', the run or session
-- Reply    how many runs, followed by '+' if the step must be repeated
-- Refusals unindexed, for a tenant that still has rows when its session index is used up
--#include allow_when_full
--#include once
--#include refuse
--#include erase_runs
local tenant, id, erase = tenant_of(ARGV[2]), ARGV[4], {}

function erase.run()
  local run = get_run(tenant, id)
  if run then erase_run(run) end
  commit_erasure()
  return progress(run and 1 or 0)
end

function erase.session()
  local count, more = 0, drop_session_deliveries(tenant, id, STEP / 2)
  if not more then count, more = visit_session(tenant, id, '', erase_run) end
  commit_erasure()
  return progress(count, more)
end

function erase.tenant()
  local count, more = visit_sessions(tenant, '-', '+', erase_run)
  commit_erasure()
  local has_rows = redis.call('EXISTS', tenant.requests) == 1
  if count == 0 and not more and has_rows then return refuse('unindexed') end
  forget_tenant_if_empty(tenant)
  return progress(count, more or has_rows)
end

return once(erase[ARGV[3]])
