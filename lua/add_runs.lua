-- Registers runs. One that exists is left as it is.
--
-- ARGV   token, then for each run: tenant, tenant's name, run, session, workflow, status, error,
--        closed stamp or ''
-- Reply  how many were new
--#include once
--#include runs
--#include clock
return once(function()
  local count, named = 0, {}
  for i = 2, #ARGV, 8 do
    local fingerprint, name, id, session, workflow, status, error_text, stamp =
      unpack(ARGV, i, i + 7)
    local tenant = tenant_of(fingerprint)
    if not get_run(tenant, id) then
      if not named[tenant] then defer('HSET', partition_key('tenants'), fingerprint, name) end
      named[tenant], count, status = true, count + 1, tonumber(status)
      if stamp == '' then stamp = status > WAITING and now() or NEVER end
      end_run(new_run(tenant, id, session, workflow, ''), status, error_text, stamp)
    end
  end
  commit()
  return tostring(count)
end)
