-- Extends a lease.
--
-- ARGV   tenant, session, lease, milliseconds from now
-- Reply  1, or 0 if the lease is lost
--#include allow_when_full
--#include clock
local tenant, session = tenant_of(ARGV[1]), ARGV[2]
if redis.call('HGET', tenant_key(tenant, 'session', session), 'lease') ~= ARGV[3] then return 0 end
redis.call('ZADD', partition_key('leases'), now_ms() + ARGV[4], tenant.id .. session)
return 1
