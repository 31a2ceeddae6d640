-- Leases deliveries that this worker can handle. Tenants take turns, each with its oldest first.
local clock, ready_key, writes = require('clock'), require('ready_key'), require('writes')
local describe_only = require('describe_only')
local ENOUGH_BYTES = 2 ^ 20
local call, tenant_names, restarts = redis.call, {}, 0

local function describe(request, delivery, lease_name, outcome)
  local tenant = request.tenant
  tenant_names[tenant] = tenant_names[tenant] or call('HGET', keys.tenants(), tenant)
  local kind, workflow = records.Delivery.read(delivery, 'kind', 'workflow')
  local number = kind == Kind.REMINDER and records.Delivery.read(delivery, 'number')
  return {
    tenant_name = tenant_names[tenant],
    lease = lease_name,
    handler = kind .. workflow,
    number = number or 0,
    due = number and require('reminders').due_time(request, number) or '',
    attempt = records.Delivery.read(delivery, 'attempts'),
    is_suspect = records.Delivery.read(delivery, 'is_suspect'),
    outcome = outcome or require('claiming').describe(request),
  }
end

-- Returns the run of an answer's attempt, and whether it is a new one.
local function run_for(worker, request, delivery, outcome)
  local run_id = records.Mark.read(records.Outcome.read(outcome, 'mark'), 'run_id')
  local run = call('HGET', keys.session(request), records.Run.field { run_id = run_id })
  if run and records.Run.read(run, 'status') == Status.RUNNING then return run_id end
  restarts = restarts + 1
  run_id = worker.run_id_stem .. string.char(restarts)
  require('claiming').restart_answer(request, records.Delivery.read(delivery, 'workflow'), run_id)
  return run_id, true
end

-- Stored with the lease, so that whoever finds it lapsed follows this worker's policy.
local function backoff_after(worker, attempts)
  if attempts >= worker.max_attempts then return '' end
  if attempts == 1 then return worker.backoff end
  return require('times').score(
    math.min(worker.backoff * 2 ^ math.min(attempts - 1, 30), worker.longest_backoff)
  )
end

-- Returns what was claimed, or nil for an offer that has been overtaken.
local function take(worker, member)
  local tenant, session_id, request_id =
    records.RequestName.read(member, 'tenant', 'session_id', 'request_id')
  if not tenant then return nil end
  local request =
    { tenant = tenant, session_id = session_id, request_id = request_id, row_id = false }
  local session, delivery_field = keys.session(request), records.Delivery.field(request)
  local delivery, lease, queue, outcome, only, checkpoint = unpack(
    call(
      'HMGET',
      session,
      delivery_field,
      records.Lease.field { scope = '' },
      records.Queue.field(),
      records.Outcome.field(request),
      records.OnlyRow.field(request),
      records.Checkpoint.field()
    )
  )

  local kind, scope, run_id, is_restarted =
    delivery and records.Delivery.read(delivery, 'kind'), '', '', false
  if kind == Kind.REMINDER then
    delivery, scope, only = require('claiming').reminder(request), request_id, nil
    if not delivery then return nil end
  elseif
    lease
    or not (delivery and outcome and queue)
    or records.Delivery.read(delivery, 'is_failed')
  then
    return nil
  elseif
    records.Queue.read(queue, 'only') == codes.SEVERAL
    and not require('claiming').is_next(request, worker.handlers)
  then
    return nil
  elseif kind == Kind.ANSWER then
    run_id, is_restarted = run_for(worker, request, delivery, outcome)
  elseif not records.Delivery.read(delivery, 'is_handed') then
    writes.defer('ZREM', keys.untaken(), member)
    writes.defer('ZADD', keys.queued(), clock.score, member)
  end

  local attempts = records.Delivery.read(delivery, 'attempts') + 1
  delivery = records.Delivery.update(delivery, { attempts = attempts, is_handed = true })
  call(
    'HSET',
    session,
    delivery_field,
    delivery,
    records.Lease.field { scope = scope },
    records.Lease.encode {
      token = worker.token,
      backoff = backoff_after(worker, attempts),
      request_id = request_id,
      run_id = run_id,
    }
  )
  local lease_name =
    records.LeaseName.encode { tenant = tenant, session_id = session_id, scope = scope }
  writes.defer('ZADD', keys.leases(), worker.lapses_at, lease_name)
  return describe(
    request,
    delivery,
    lease_name,
    not is_restarted and describe_only(request, only, checkpoint)
  )
end

local function due_in(key, limit, ...)
  return call('ZRANGE', key, '-inf', clock.score, 'BYSCORE', 'LIMIT', '0', limit, ...)
end

-- The tenants that have something due for one of the handlers, by their turn.
local function due_turns(worker)
  local turns = {}
  local function find(handler, is_suspect)
    local due = due_in(keys.turns { handler = handler }, worker.limit, 'WITHSCORES')
    for i = 1, #due, 2 do
      turns[#turns + 1] =
        { handler = handler, tenant = due[i], at = tonumber(due[i + 1]), is_suspect = is_suspect }
    end
  end
  local takes_suspect = worker.takes_suspect and require('has_suspects')(worker.handlers)
  for _, handler in ipairs(worker.handlers) do
    find(handler)
    if takes_suspect then find(Kind.SUSPECT .. handler, true) end
  end
  table.sort(turns, function(a, b) return a.at < b.at end)
  return turns
end

local function run(worker)
  local turns, claimed, names, bytes, has_suspect = due_turns(worker), {}, {}, 0, false
  worker.lapses_at = string.format('%.0f', clock.micros + worker.duration)
  require('gather')()
  for n, turn in ipairs(turns) do
    if #claimed == worker.limit or bytes > ENOUGH_BYTES then break end
    local share = turn.is_suspect and (has_suspect and 0 or 1)
      or math.ceil((worker.limit - #claimed) / (#turns - n + 1))
    local key = share > 0 and ready_key(turn.tenant, turn.handler, true)
    for _, member in ipairs(key and due_in(key, share) or {}) do
      if bytes > ENOUGH_BYTES then break end
      writes.defer('ZREM', key, member)
      local item = take(worker, member)
      local row = item and item.outcome
      if row then
        claimed[#claimed + 1], has_suspect = item, has_suspect or turn.is_suspect
        names[#names + 1] = row.body
            and records.RowName.encode {
              tenant = turn.tenant,
              run_id = row.run_id,
              ordinal = row.ordinal,
            }
          or nil
        bytes = bytes + #(row.event or '') + #(row.decision or '')
      end
    end
  end
  return { ready_in = require('ready_in')(worker.handlers), claimed = claimed },
    table.concat(names, codes.END)
end

local function recall(worker, memo)
  local leases, claimed = require('leases'), {}
  for _, row in ipairs(require('recall_rows')(memo)) do
    local delivery = require('sessions').read(row, require('records').Delivery)
    local lease = delivery and leases.of(delivery)
    if lease and lease.token == worker.token and lease.request_id == row.request_id then
      leases.extend(lease, worker.duration)
      claimed[#claimed + 1] =
        describe(row, records.Delivery.encode(delivery), records.LeaseName.encode(lease))
    end
  end
  return { ready_in = require('ready_in')(worker.handlers), claimed = claimed }
end

return { run = run, recall = recall }
