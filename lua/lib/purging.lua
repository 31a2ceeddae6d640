-- Erases runs that closed at or before a stamp. Returns how many, and whether more may be due.
--
-- The usual cases are here: a run without rows, and one whose only row is alone in its request and
-- owes no delivery. erasure.lua has every case.
local budget, erasure = require('budget'), require('erasure')
local lone_run, relist = require('lone_run'), require('relist')

-- Whether an outcome that came through the run must still reach a handler. If so, the end of
-- that delivery puts the run back among the closed ones.
local function is_held(all_rows)
  local records, sessions = require('records'), require('sessions')
  for _, row in ipairs(all_rows) do
    local delivery, outcome
    if row.is_linked then
      delivery, outcome = sessions.read(row, records.Delivery, records.Outcome)
    end
    if
      delivery
      and outcome
      and outcome.source == row.run_id
      and (not require('queues').is_passable(delivery) or require('workers').want(delivery))
    then
      delivery.holds_run = true
      sessions.write(records.Delivery, delivery)
      return true
    end
  end
end

local function in_general(name, closed_at)
  local runs = require('runs')
  local run = runs.find(name)
  if not run or runs.is_live(run) or run.stamp ~= closed_at then return false end
  local all_rows = runs.rows(run)
  budget.spend(2 * #all_rows)
  if is_held(all_rows) then return false end
  erasure.erase_run(run, all_rows, true)
  return true
end

-- Takes the request of a row that did not stand alone, unless a handler still needs it.
local function forget_request(name, session, only, routing)
  local lease = records.Lease.field { scope = name.request_id }
  local owed = redis.call('HMGET', session, records.Delivery.field(name), lease)
  if owed[1] or owed[2] then return false end
  redis.call(
    'HDEL',
    session,
    records.Question.field(name),
    records.Routing.field(name),
    records.Outcome.field(name),
    records.Answer.field(name),
    records.Earlier.field(name),
    records.Generation.field(name)
  )
  local requested, workflow = records.OnlyRow.read(only, 'requested', 'workflow')
  local row_id = records.RowId.encode {
    requested = requested,
    run_id = name.run_id,
    request_id = name.request_id,
  }
  relist(name.tenant, routing, workflow, row_id, Listing.HISTORY)
  return true
end

-- Returns false, having done nothing, if the case is not the usual one.
local function erase_with_row(name, session, key, workflows)
  local only_field = records.OnlyRow.field(name)
  local only = redis.call('HGET', session, only_field)
  local row = only
    and only ~= codes.SEVERAL
    and redis.call('HMGET', key, 'closed', 'linked', 'routing')
  if not (row and row[1]) then return false end
  local is_linked = row[2] or records.OnlyRow.read(only, 'is_published')
  if is_linked and not forget_request(name, session, only, row[3]) then return false end

  local first = records.NthRow.field { run_id = name.run_id, ordinal = '1' }
  redis.call(
    'HDEL',
    session,
    records.Run.field(name),
    records.RunError.field(name),
    first,
    only_field
  )
  redis.call('DEL', key)
  workflows[records.OnlyRow.read(only, 'workflow')] = true
  return true
end

local function purge_run(tenant, run_id, closed_at)
  local session, run, key, request_id = lone_run(tenant, run_id)
  local name = { tenant = tenant, run_id = run_id, request_id = request_id }
  local workflows = erasure.workflows_of(tenant)
  local status = run and records.Run.read(run, 'status')
  local is_due = run
    and status ~= Status.RUNNING
    and status ~= Status.WAITING
    and records.Run.read(run, 'stamp') == closed_at
  if is_due and records.Run.read(run, 'rows') == 0 then
    redis.call('HDEL', session, records.Run.field(name), records.RunError.field(name))
  elseif not (is_due and key and erase_with_row(name, session, key, workflows)) then
    return in_general(name, closed_at)
  end
  erasure.forget_run(session, tenant, run_id)
  return true
end

return function(stamp, limit)
  local count, more = budget.visit_runs(keys.closed(), stamp, limit, purge_run)
  erasure.finish()
  return count, more
end
