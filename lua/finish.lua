-- Records how a handler ended, and frees its session. Replies false if the lease was lost.
--
-- The usual case is here: the handler returned, and its session has nothing else to deliver.
-- attempts.lua has every case.
local clock, writes = require('clock'), require('writes')

local function in_general(call)
  local lease = require('leases').find(call.lease)
  require('attempts').finish(
    lease,
    call.error_name and { name = call.error_name, text = call.error_text }
  )
  return true
end

local function complete_answer(request, outcome, only, run)
  local requested, source, deadline = records.OnlyRow.read(only, 'requested', 'run_id', 'deadline')
  request.row_id =
    records.RowId.encode { requested = requested, run_id = source, request_id = request.request_id }
  local key = keys.row(request)
  local decision = redis.call('HGET', key, 'decision')
  if decision then
    redis.call(
      'HSET',
      key,
      'decision',
      records.Decision.update(decision, { progress = Progress.DELIVERED })
    )
  end
  redis.call(
    'HSET',
    keys.session(request),
    records.Outcome.field(request),
    records.Outcome.update(outcome, { progress = Progress.DELIVERED }),
    records.Run.field(request),
    records.Run.update(run, { status = Status.COMPLETED, stamp = clock.stamp })
  )
  request.stamp = clock.stamp
  writes.defer('ZADD', keys.closed(), '0', records.DatedRun.encode(request))
  if deadline == codes.NEVER then
    writes.defer(
      'ZADD',
      keys.idle(),
      clock.score,
      records.RunName.encode { tenant = request.tenant, run_id = source }
    )
  end
end

return function(call)
  local tenant, session_id, scope =
    records.LeaseName.read(call.lease, 'tenant', 'session_id', 'scope')
  local session, lease_field =
    keys.session { tenant = tenant, session_id = session_id }, records.Lease.field { scope = scope }
  local token, request_id, run_id = records.Lease.read(
    redis.call('HGET', session, lease_field) or '',
    'token',
    'request_id',
    'run_id'
  )
  if token ~= call.token then return false end
  if call.error_name or scope ~= '' then return in_general(call) end

  local request = {
    tenant = tenant,
    session_id = session_id,
    request_id = request_id,
    run_id = run_id,
    row_id = false,
    stamp = false,
  }
  local delivery_field = records.Delivery.field(request)
  local delivery, queue, outcome, only, run = unpack(
    redis.call(
      'HMGET',
      session,
      delivery_field,
      records.Queue.field(),
      records.Outcome.field(request),
      records.OnlyRow.field(request),
      records.Run.field(request)
    )
  )
  if
    not (delivery and queue and outcome and only)
    or only == codes.SEVERAL
    or records.Queue.read(queue, 'only') ~= request_id
    or records.Delivery.read(delivery, 'holds_run')
  then
    return in_general(call)
  end
  if run_id ~= '' then
    if not run or records.Run.read(run, 'status') ~= Status.RUNNING then return in_general(call) end
    complete_answer(request, outcome, only, run)
  end
  redis.call('HDEL', session, lease_field, delivery_field, records.Queue.field())
  writes.defer('ZREM', keys.queued(), records.RequestName.encode(request))
  writes.defer('ZREM', keys.leases(), call.lease)
  return true
end
