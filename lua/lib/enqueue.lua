-- Queues the outcome that comes through `row` for a handler. Without a `kind` it is for none.
--
-- With `is_first` its session has neither a queue nor a lease, so it is offered at once. Returns
-- the fields and values that record_outcome.lua is still to write to the session.
local clock, ready_key, writes = require('clock'), require('ready_key'), require('writes')

return function(row, kind, is_first)
  if not kind then return end
  if not is_first then
    require('deliveries').enqueue_behind(row, kind)
    return
  end
  local name = records.RequestName.encode(row)
  writes.defer('ZADD', kind == Kind.ANSWER and keys.queued() or keys.untaken(), clock.score, name)
  writes.defer('ZADD', ready_key(row.tenant, kind .. row.workflow), clock.score, name)
  return records.Queue.field(),
    records.Queue.encode { last_number = 1, only = row.request_id },
    records.Delivery.field(row),
    records.Delivery.encode {
      kind = kind,
      number = 1,
      attempts = 0,
      is_handed = false,
      is_failed = false,
      is_suspect = false,
      holds_run = false,
      due = clock.score,
      workflow = row.workflow,
      parked = '',
    }
end
