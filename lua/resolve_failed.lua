-- Starts a delivery that used up its attempts again, or drops it.
--
-- ARGV   token, tenant, session, request, 'retry' or 'discard'
-- Reply  1, or 0 if the request has no failed delivery
--#include allow_when_full
--#include once
--#include deliveries
return once(function()
  local request = get_request(tenant_of(ARGV[2]), ARGV[3], ARGV[4])
  if question_of(request).delivery ~= 'failed' then return '0' end
  if ARGV[5] == 'retry' then enqueue(request) else drop_delivery(request) end
  commit()
  return '1'
end)
