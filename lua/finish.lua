-- Records how a handler ended, and frees its session.
--
-- ARGV   token, tenant, session, lease, the error's name and text or '' twice
-- Reply  1, or 0 if the lease was lost
--#include allow_when_full
--#include once
--#include attempts
return once(function()
  local tenant, session = tenant_of(ARGV[2]), ARGV[3]
  if redis.call('HGET', session_key(tenant, session), 'lease') ~= ARGV[4] then return '0' end
  finish_attempt(tenant, session, ARGV[5], ARGV[6])
  commit()
  return '1'
end)
