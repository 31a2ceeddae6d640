-- Erasing runs with everything that is theirs.
local records = require('records')
local closing, clock, runs = require('closing'), require('clock'), require('runs')
local sessions, writes = require('sessions'), require('writes')
local MOST_FIELDS_WITHOUT_RUNS = 8
local erasure, workflows_by_tenant = {}, {}

local function forget_outcome(row, outcome, delivery, keeps_answer)
  if delivery then
    require('deliveries').drop(delivery)
    outcome = sessions.read(outcome, records.Outcome)
    local started = outcome.mark ~= ''
      and runs.find { tenant = row.tenant, run_id = records.Mark.read(outcome.mark, 'run_id') }
    if started and started.status == Status.RUNNING then
      runs.finish(started, Status.CANCELED, nil, clock.stamp)
    end
  end
  if not outcome.has_answer then return end
  local answer = keeps_answer and require('history').answer_of(row)
  if answer then return sessions.write(records.Answer, row, answer) end
  outcome.has_answer = false
  sessions.write(records.Outcome, outcome)
end

-- Takes a closed row out of its logical request. The question goes with the last row that asked it,
-- even if rows of a cancelled one under the same id remain.
function erasure.forget_row(row, keep_answer)
  local leases = require('leases')
  local outcome, delivery, generation =
    sessions.read(row, records.Outcome, records.Delivery, records.Generation)
  local is_last = not (row.has_siblings and require('siblings').remove(row))
  local ends_question = is_last
    or generation == row.generation
      and not require('siblings').newest(row, function(own) return own.generation == generation end)
  if outcome and (ends_question or outcome.source == row.run_id) then
    forget_outcome(row, outcome, delivery, keep_answer and not ends_question)
  end
  require('history').remove(row)
  if not ends_question then return sessions.delete(row, records.Earlier) end
  leases.revoke(leases.of_reminder(row))
  sessions.delete(row, records.Question, records.Routing, records.Outcome, records.Answer)
  if is_last then sessions.delete(row, records.Earlier, records.OnlyRow, records.Generation) end
end

local function forget_session_if_empty(key, tenant, run_id)
  local size = redis.call('HLEN', key)
  if size == 0 or size > MOST_FIELDS_WITHOUT_RUNS then return end
  for _, field in ipairs(redis.call('HKEYS', key)) do
    if string.find(field, records.Run.prefix, 1, true) == 1 then return end
  end
  local leases, session = require('leases'), runs.locate { tenant = tenant, run_id = run_id }
  leases.revoke(session and leases.of_session(session))
  redis.call('DEL', key)
end

-- The workflows that have lost a row. `finish` looks whether they, and the tenant, have any left.
function erasure.workflows_of(tenant)
  workflows_by_tenant[tenant] = workflows_by_tenant[tenant] or {}
  return workflows_by_tenant[tenant]
end

-- The last step in erasing a run.
function erasure.forget_run(session, tenant, run_id)
  forget_session_if_empty(session, tenant, run_id)
  writes.defer('HDEL', keys.runs { tenant = tenant }, run_id)
  writes.defer('ZREM', keys.idle(), records.RunName.encode { tenant = tenant, run_id = run_id })
end

-- Whether any listing has a member. An empty `workflow` stands for all.
function erasure.has_listings(tenant, workflow)
  local name, found = { tenant = tenant, workflow = workflow }, {}
  for _, listing in ipairs { Listing.PENDING, Listing.ANSWERED, Listing.HISTORY } do
    for _, owner in ipairs { Owner.NOBODY, Owner.ANYBODY } do
      name.listing, name.owner = listing, owner
      found[#found + 1] = keys.listing(name)
    end
  end
  return redis.call('EXISTS', unpack(found)) > 0
end

function erasure.forget_tenant_if_empty(of)
  if redis.call('EXISTS', keys.runs(of)) == 1 or erasure.has_listings(of.tenant, '') then return end
  redis.call('DEL', keys.feed(of), keys.workflows(of), keys.routed(of))
  redis.call('HDEL', keys.tenants(), of.tenant)
end

-- With `keep_answer`, an answer given through this run lives on while its request has rows.
function erasure.erase_run(run, all_rows, keep_answer)
  local workflows = erasure.workflows_of(run.tenant)
  closing.close_rows(run, all_rows, clock.stamp, Ending.CANCELLED)
  for _, row in ipairs(all_rows) do
    if row.is_linked or not row.body then
      erasure.forget_row(row, keep_answer)
      sessions.delete(row, records.NthRow)
    else
      sessions.delete(row, records.OnlyRow, records.NthRow)
    end
    redis.call('DEL', keys.row(row))
    workflows[row.workflow] = true
  end
  sessions.delete(run, records.Run, records.RunError)
  runs.unindex(run) -- dropping a delivery may have put it back
  erasure.forget_run(keys.session(run), run.tenant, run.run_id)
end

-- Removes what belonged to the workflows and tenants that have nothing left.
function erasure.finish()
  writes.finish()
  for tenant, workflows in pairs(workflows_by_tenant) do
    local of = { tenant = tenant }
    for workflow in pairs(workflows) do
      if not erasure.has_listings(tenant, workflow) then
        redis.call('SREM', keys.workflows(of), workflow)
      end
    end
    erasure.forget_tenant_if_empty(of)
  end
end

return erasure
