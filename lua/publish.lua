-- Writes a run with its request events and rows, and replies with the rows.
--
-- Refusals: lease_lost, run_closed, other_run, erased;
-- and with the request's index: other_content, handed, expired
local announce, clock, insert_row = require('announce'), require('clock'), require('insert_row')
local register_run, register_workflow = require('register_run'), require('register_workflow')

local function find_run(call)
  return require('runs').find { tenant = call.tenant, run_id = call.run_id }
end

local function run_refusal(call, run)
  if (call.lease or call.is_response_run) and require('leases').is_lost(call, run) then
    return 'lease_lost'
  end
  if not run then return nil end
  if run.session_id ~= call.session_id then return 'other_run' end
  if run.status == Status.CANCELED or run.rows == 0 and not require('runs').is_live(run) then
    return 'run_closed'
  end
end

-- As a stamp, and packed. The calls of a batch tend to ask for the same.
local seconds, micros, stamp, packed
local function deadline_of(call)
  if not call.seconds then return codes.NEVER, codes.PACKED_NOTHING end
  if call.seconds ~= seconds or call.micros ~= micros then
    seconds, micros = call.seconds, call.micros
    stamp, packed = clock.after(seconds, micros)
  end
  return stamp, packed
end

local function write_row(call, run, row, tail)
  local deadline, packed_deadline = deadline_of(call)
  if row.deadline ~= deadline then packed_deadline = require('times').pack(row.deadline) end
  row.body = records.RowBody.encode {
    requested_at = clock.packed,
    expires_at = packed_deadline,
    tail = tail,
  }
  if row.known then return require('republish').write(call, run, row) end

  local has_reminders = call.reminders[1]
  insert_row(
    run,
    row,
    false,
    records.Question.field(row),
    records.Question.encode {
      form = row.form,
      digest = row.digest,
      deadline = row.deadline,
      deliver = call.deliver,
      has_reminders = has_reminders,
      is_overdue = false,
    }
  )
  if row.routing then
    redis.call('HSET', keys.session(row), records.Routing.field(row), row.routing)
  end
  if has_reminders then require('reminders').start(row, call.reminders) end
  announce(row, Change.PUBLISHED)
end

local function run(call)
  local session, requests = keys.session(call), call.requests
  local stored = not call.is_fresh
    and redis.call('HEXISTS', keys.runs(call), call.run_id) == 1
    and find_run(call)
  local refusal = (stored or call.lease or call.is_response_run) and run_refusal(call, stored)
  if refusal then return nil, refusal end
  if stored and stored.rows > 0 then
    local rows, other = require('republish').repeated(call, stored)
    return rows, other or ''
  end

  local rows, deadline = { false }, deadline_of(call)
  for i = 1, #requests do
    local asked = requests[i]
    local row = {
      tenant = call.tenant,
      session_id = call.session_id,
      run_id = call.run_id,
      request_id = asked.request_id,
      workflow = call.workflow,
      requested = clock.stamp,
      deadline = asked.deadline or deadline,
      generation = codes.FIRST_GENERATION,
      is_published = true,
      is_linked = true,
      form = asked.form,
      digest = asked.digest,
      routing = asked.routing,
      event = asked.event,
      body = false,
      ordinal = false,
      row_id = false,
    }
    rows[i] = row
    if redis.call('HEXISTS', session, records.OnlyRow.field(row)) == 1 then
      if call.is_fresh and redis.call('HEXISTS', keys.runs(call), call.run_id) == 1 then
        call.is_fresh = false -- a late copy, whose receipt is gone
        return run(call)
      end
      refusal = require('republish').plan(call, row)
      if refusal then return nil, refusal, i - 1 end
    end
  end

  if requests[2] then require('gather')() end
  if call.is_fresh then
    register_run(call, call.run_id)
  else
    redis.call('HSET', keys.runs(call), call.run_id, call.session_id)
  end
  if register_workflow(call) then
    redis.call('HSET', keys.tenants(), call.tenant, call.tenant_name)
  end
  local waiting = stored
    or {
      tenant = call.tenant,
      run_id = call.run_id,
      status = Status.RUNNING,
      rows = 0,
      open = 0,
      stamp = codes.NEVER,
      workflow = call.workflow,
      origin = '',
    }
  for i = 1, #requests do
    write_row(call, waiting, rows[i], requests[i].tail)
    rows[i].event = nil -- the caller has it
  end
  if call.checkpoint then
    redis.call('HSET', session, records.Checkpoint.field(), call.checkpoint)
  end

  if waiting.origin ~= '' then require('deliveries').acknowledge(waiting) end
  if waiting.open == 0 then
    require('runs').strand(waiting)
    require('wake').sweepers()
  end
  return rows, ''
end

local function recall(call)
  local stored = find_run(call)
  if not stored then return nil, 'erased' end
  return require('republish').repeated(call, stored, true)
end

return { run = run, recall = recall }
