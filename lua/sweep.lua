-- One step of a worker's round: takes back lapsed leases, expires rows, closes stranded runs.
--
-- ARGV   worker, for how many milliseconds to count on its expiry handlers (0 withdraws them),
--        then kind:workflow for each of its handlers
-- Reply  milliseconds until the next sweep, and until a delivery is ready for those handlers
--#include allow_when_full
--#include expire_rows
--#include attempts
--#include ready
local worker, lifetime, HANDLERS = ARGV[1], tonumber(ARGV[2]), 3
local workers, leases = partition_key('workers'), partition_key('leases')

for i = HANDLERS, #ARGV do
  if string.find(ARGV[i], EXPIRATION, 1, true) == 1 then
    redis.call('ZADD', workers, now_ms() + lifetime, ARGV[i] .. ' ' .. worker)
  end
end
redis.call('ZREMRANGEBYSCORE', workers, 0, now_ms())

local lapsed = redis.call('ZRANGE', leases, 0, now_ms(), 'BYSCORE', 'LIMIT', 0, STEP / 8)
for _, member in ipairs(lapsed) do
  local tenant, session = split_tenant(member)
  finish_attempt(tenant, session, 'LeaseLost', 'LeaseLost: the worker stopped renewing its lease')
end
commit()

expire_rows(now(), STEP / 3)
visit_shelf(STRANDED, NEVER, STEP / 2, function(run) settle_run(run, now()) end)
commit()

local soonest = time_until(leases, FAR)
local earliest = redis.call('ZRANGE', EXPIRY, '0', '0')[1]
if redis.call('EXISTS', STRANDED) == 1 or earliest and not before(now(), earliest) then
  soonest = 0
elseif earliest then
  soonest = math.min(soonest, to_ms(earliest) - now_ms() + 1)
end
return { soonest, time_until_ready(HANDLERS) }
