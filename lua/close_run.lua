-- Ends a run and closes its open rows.
--
-- ARGV   token, tenant, run, status, error, stamp or '' for now
-- Reply  1 for the caller that closed it, else 0
--#include allow_when_full
--#include once
--#include close_rows
--#include clock
return once(function()
  local run = get_run(tenant_of(ARGV[2]), ARGV[3])
  if not run or run.status > WAITING then return '0' end
  close_run(run, tonumber(ARGV[4]), ARGV[5], ARGV[6] ~= '' and ARGV[6] or now())
  commit()
  return '1'
end)
