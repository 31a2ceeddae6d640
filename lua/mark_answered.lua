-- Marks every open row of a logical request.
--
-- ARGV   token, tenant, session, request, then the time and the response run, packed
-- Reply  how many rows
--#include once
--#include mark_rows
--#include feed
return once(function()
  local request = get_request(tenant_of(ARGV[2]), ARGV[3], ARGV[4])
  local head = head_of(request.entries)
  local count = mark_rows(request, ARGV[5], ARGV[6])
  if count > 0 and is_published(head) and not is_marked(head) then announce('a', request, head) end
  commit()
  return tostring(count)
end)
