-- Closes a waiting run whose one row has expired. closing.settle_run has every case.
--
-- `of` has the tenant and the run_id, and `run` is the stored records.Run.
local clock, writes = require('clock'), require('writes')

return function(of, session, run, is_answered)
  local field, status = records.Run.field(of), is_answered and Status.COMPLETED or Status.FAILED
  run = records.Run.update(run, { status = status, open = 0, stamp = clock.stamp })
  if is_answered then
    redis.call('HSET', session, field, run)
  else
    redis.call('HSET', session, field, run, records.RunError.field(of), codes.EXPIRED_ERROR)
  end
  local name =
    records.DatedRun.encode { stamp = clock.stamp, tenant = of.tenant, run_id = of.run_id }
  writes.defer('ZADD', keys.closed(), '0', name)
end
