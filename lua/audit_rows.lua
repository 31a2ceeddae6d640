-- Checks that each row has its run, its place in its session, its question and its index entries.
local records = require('records')
local findings, history, listings = require('findings'), require('history'), require('listings')
local requests, rows, runs = require('requests'), require('rows'), require('runs')
local sessions = require('sessions')
require('clock') -- nothing may fail after the first write
local note = findings.note

local function audit_tenant(row)
  if
    redis.call('HEXISTS', keys.tenants(), row.tenant) == 0
    and note('a tenant is not registered', keys.tenants())
  then
    redis.call('HSET', keys.tenants(), row.tenant, row.tenant_name)
  end
  local routed = keys.routed(row)
  if
    row.routing
    and redis.call('EXISTS', routed) == 0
    and note('a tenant is not marked as routed', routed)
  then
    redis.call('SET', routed, '1')
  end
end

local function audit_listings(row, listing, score, description)
  for _, key in ipairs(listings.keys_of(row, listing)) do
    findings.require_member(key, row.row_id, score, description)
  end
  local workflows = keys.workflows(row)
  if
    redis.call('SISMEMBER', workflows, row.workflow) == 0
    and note('a workflow is not registered', workflows)
  then
    redis.call('SADD', workflows, row.workflow)
  end
end

-- It is made again from the row's event, and is then for handlers.
local function audit_question(row, is_attached)
  local question, routing, generation =
    sessions.read(row, records.Question, records.Routing, records.Generation)
  if generation and generation ~= row.generation then return end
  local is_stale = question and not is_attached and not row.closed -- made from a cancelled row
  if
    row.question
    and (
      not question and note("a request's question is lost", keys.session(row))
      or is_stale and findings.repairs
    )
  then
    sessions.write(records.Question, row, row.question)
  end
  if
    row.routing
    and not row.closed
    and not routing
    and note("a request's owner is lost", keys.session(row))
  then
    sessions.write(records.Routing, row, row.routing)
  end
end

-- Returns the row as its session has it, or nil while that is wrong.
local function audit_place(row, stored, only)
  local run = sessions.read(row, records.Run)
  if not run then
    if not note("a row's run is missing", keys.row(row)) then return nil end
    run = runs.new(row, row.run_id, row.workflow) -- the next pass counts its rows
  end
  if not stored then
    if not note('a row is not in its session', keys.row(row)) then return nil end
    require('insert_row')(run, row, only)
    return row
  end
  if run.rows < tonumber(stored.ordinal) and findings.repairs then
    run.rows, run.status =
      tonumber(stored.ordinal), runs.is_live(run) and Status.WAITING or run.status
    runs.save(run)
  end
  return stored
end

local function audit_indexes(row)
  local is_listed = sessions.call('HGET', row, records.NthRow.field(row))
    == records.NthRow.encode(row)
  if not is_listed and note('a row is not listed by its run', keys.row(row)) then
    sessions.write(records.NthRow, row)
  end
  if row.has_siblings then
    local score = redis.call('ZSCORE', keys.siblings(row), records.Sibling.encode(row))
    if
      tonumber(score) ~= (row.closed and 0 or 1)
      and note('a row is not among its siblings', keys.siblings(row))
    then
      require('siblings').index(row)
    end
  end
  if not row.closed and row.deadline ~= codes.NEVER then
    findings.require_member(
      keys.expiry(),
      records.Due.encode(row),
      0,
      'an open row is not in the expiry set'
    )
  end
  local head = not row.closed and (row.has_siblings and requests.head(row) or row)
  if head and head.run_id == row.run_id then
    audit_listings(row, listings.state_of(row), 0, 'a head is not in its listing')
  end
end

local function audit_decision(row)
  local decision = history.decision_of(row)
  if not decision then return end
  audit_listings(
    row,
    Listing.HISTORY,
    row.decided_at or require('clock').score,
    'an outcome is not in the history'
  )
  local outcome, generation, earlier =
    sessions.read(row, records.Outcome, records.Generation, records.Earlier)
  if
    generation
    and generation ~= row.generation
    and not earlier
    and note('an earlier outcome is not in its session', keys.session(row))
  then
    sessions.write(records.Earlier, row)
  end
  if decision.ending == Ending.ANSWERED and not (outcome and outcome.ending == decision.ending) then
    note("a question's answer is lost", keys.session(row), true)
  end
end

return function(call)
  findings.repairs = call.repairs
  for _, row in ipairs(call.rows) do
    -- It may have been erased since the caller read it.
    if rows.load(row).body then
      local only = sessions.read(row, records.OnlyRow)
      local stored = requests.row_of(row, row.run_id, only)
      row.generation = stored and stored.generation or codes.FIRST_GENERATION
      audit_tenant(row)
      audit_question(row, stored)
      audit_decision(row)
      stored = audit_place(row, stored, only)
      if stored then audit_indexes(stored) end
    end
  end
  return findings.all
end
