-- How a delivery ends.
--#include queues

-- Has retention look at a run that nothing else may ever close.
local function watch_idle(tenant, run_id)
  redis.call('ZADD', partition_key('idle'), now_ms(), tenant.id .. run_id)
end

local function watch_idle_rows(request)
  for at = 1, #request.entries, ENTRY do
    local entry = sub(request.entries, at, at + ENTRY - 1)
    if is_open(entry) and entry_deadline(entry) == NEVER then
      watch_idle(request.tenant, entry_run(entry))
    end
  end
end

local function release_lease(tenant, session)
  redis.call('HDEL', session_key(tenant, session), 'lease', 'leased', 'backoff')
  redis.call('ZREM', partition_key('leases'), tenant.id .. session)
end

-- Takes a delivery out of its queue for good. `status` is what becomes of an answer.
-- The caller schedules the session.
local function end_delivery(request, status)
  local tenant, session, question = request.tenant, request.session, question_of(request)
  redis.call('ZREM', queue_key(tenant, session, question.outcome), request.name)
  if question.failed_at then
    redis.call('ZREM', tenant_key(tenant, 'failed'), question.failed_at .. request.id)
  else
    redis.call('SREM', tenant_key(tenant, 'queued'), request.id)
  end
  if question.outcome == ANSWER then
    watch_idle_rows(request)
  else
    redis.call('ZREM', partition_key('untaken'), untaken_member(request))
  end
  hold_source(request, false)
  update_question(request, {
    status = question.outcome == ANSWER and status,
    delivery = false, number = false, due = false, attempts = false, failed_at = false,
    error = false,
  })
end

-- Ends a delivery that no handler has finished, and takes the lease from one that is trying.
local function drop_delivery(request)
  local tenant, session = request.tenant, request.session
  if redis.call('HGET', session_key(tenant, session), 'leased') == request.name then
    release_lease(tenant, session)
  end
  end_delivery(request, 'Abandoned')
  schedule(tenant, session)
end

-- Drops up to `limit` deliveries of a session, and its lease. Returns whether any are left.
local function drop_session_deliveries(tenant, session, limit)
  local more = false
  release_lease(tenant, session)
  for _, kind in ipairs { ANSWER, EXPIRATION } do
    for _, request in ipairs(first_in_line(tenant, session, kind, limit)) do
      end_delivery(request, 'Abandoned')
    end
    more = more or redis.call('EXISTS', queue_key(tenant, session, kind)) == 1
  end
  schedule(tenant, session)
  return more
end
