-- Reads a partition's counts, and those of some of its tenants.
--
-- ARGV   cursor of the scan over the tenants
-- Reply  next cursor, overdue rows, milliseconds since the oldest was due, stranded runs,
--        then for each tenant: fingerprint, open, answered, queued, failed
--#include keys
--#include clock
local scan = redis.call('HSCAN', partition_key('tenants'), ARGV[1], 'COUNT', 200)
local overdue = redis.call('ZLEXCOUNT', EXPIRY, '-', '(' .. now() .. END)
local age = overdue > 0 and now_ms() - to_ms(redis.call('ZRANGE', EXPIRY, 0, 0)[1]) or 0
local reply = { scan[1], overdue, age, redis.call('ZCARD', STRANDED) }
for i = 1, #scan[2], 2 do
  local tenant = tenant_of(scan[2][i])
  reply[#reply + 1] = {
    tenant.id,
    redis.call('ZCARD', tenant_key(tenant, 'list', 'all')),
    redis.call('ZCARD', tenant_key(tenant, 'list', 'answered')),
    redis.call('SCARD', tenant_key(tenant, 'queued')),
    redis.call('ZCARD', tenant_key(tenant, 'failed')),
  }
end
return reply
