-- Reads a page of the deliveries that used up their attempts, oldest failure first.
--
-- ARGV   tenant, member to continue behind or '', skip, take
-- Reply  their questions
--#include questions
local tenant, after, first = tenant_of(ARGV[1]), ARGV[2], tonumber(ARGV[3])
local failed, reply = tenant_key(tenant, 'failed'), {}
if after ~= '' then first = first + redis.call('ZLEXCOUNT', failed, '-', '[' .. after) end
for _, member in ipairs(redis.call('ZRANGE', failed, first, first + ARGV[4] - 1)) do
  local request = request_by_id(tenant, sub(member, 9))
  if question_of(request).failed_at then reply[#reply + 1] = describe_question(request) end
end
return reply
