-- One step of cancelling a session: drops its deliveries, then ends its live runs.
--
-- ARGV   token, tenant, session
-- Reply  how many runs, followed by '+' if the step must be repeated
--#include allow_when_full
--#include once
--#include close_rows
--#include deliveries
--#include due_runs
return once(function()
  local tenant, session = tenant_of(ARGV[2]), ARGV[3]
  local count, more = 0, drop_session_deliveries(tenant, session, STEP / 2)
  if not more then
    count, more = visit_session(tenant, session, LIVE,
      function(run) close_run(run, CANCELED, '', now()) end)
  end
  commit()
  return progress(count, more)
end)
