-- Restores runs, each whole, and replies how many were new. One that exists is left as it is.
--
-- Every row brings the state of its request. Runs may come in any order, and in an export of
-- version 1 from different moments, so the state that is furthest on wins. Outcomes are queued
-- here but offered by schedule.lua, once their sessions are complete.
local records = require('records')
local clock, deliveries, history = require('clock'), require('deliveries'), require('history')
local idle, insert_row, outcomes = require('idle'), require('insert_row'), require('outcomes')
local requests, rows, runs = require('requests'), require('rows'), require('runs')
local sessions = require('sessions')

-- Whether it may follow from one closed row alone, and so holds only while no sibling is open.
local function is_tentative(outcome)
  return outcomes.is_cancelled(outcome)
    or outcome.ending == Ending.EXPIRED and outcome.progress == Progress.ABANDONED
end

local function is_superseded(stored, given, row)
  if not is_tentative(stored) then
    return stored.ending == Ending.MARKED and given and given.ending == Ending.ANSWERED
  end
  if not row.closed then return true end
  if not (given and is_tentative(given)) then return given end
  local is_cancelled = outcomes.is_cancelled(stored)
  if is_cancelled ~= outcomes.is_cancelled(given) then return is_cancelled end -- an expiry wins
  return require('is_before')(stored.at, given.at)
end

local function restore_delivery(row)
  local delivery = records.Delivery.decode(row.delivery, row)
  if row.failure then sessions.write(records.Failure, row, row.failure) end
  if delivery.kind ~= Kind.REMINDER then
    delivery.due = clock.score
    require('queues').push(delivery, sessions.read(row, records.Queue))
  end
  sessions.write(records.Delivery, delivery)
  deliveries.index(delivery)
  if not row.reminders then return end
  sessions.write(records.Reminders, row, row.reminders)
  require('reminders').schedule(row)
end

-- Returns the request's outcome, and whether that is new.
local function restore_request(row)
  local question, stored, generation =
    sessions.read(row, records.Question, records.Outcome, records.Generation)
  if not row.only and row.current_generation ~= codes.FIRST_GENERATION then
    sessions.write(records.Generation, row, row.current_generation)
  elseif (generation or codes.FIRST_GENERATION) ~= row.current_generation then
    return stored
  end
  if row.question and not question then sessions.write(records.Question, row, row.question) end
  if row.request_routing and not row.only then
    sessions.write(records.Routing, row, row.request_routing)
  end

  local given = row.outcome and records.Outcome.decode(row.outcome, row)
  if stored and is_superseded(stored, given, row) then
    local source = requests.row_of(stored, stored.source)
    if source then history.remove(source) end
    sessions.delete(row, records.Outcome)
    stored = false
  end
  if stored then return stored end
  if given and is_tentative(given) and requests.head(row) then return false end
  if given then
    require('reminders').stop(row)
    sessions.write(records.Outcome, given)
  end
  -- Until the row through which it came arrives, if that still exists.
  if row.answer then sessions.write(records.Answer, row, row.answer) end
  if row.delivery and (given or not row.only) then restore_delivery(row) end
  return given, true
end

-- A run that an answer started, and that no worker will finish.
local function watch_if_abandoned(outcome)
  outcome.run_id = records.Mark.read(outcome.mark, 'run_id')
  local run, delivery = sessions.read(outcome, records.Run, records.Delivery)
  if not (run and run.status == Status.RUNNING) then return end
  if not delivery then return idle.watch(run) end
  require('writes').defer('ZREM', keys.idle(), records.RunName.encode(run))
end

local function apply_outcome(row, outcome, is_new)
  local is_answer = outcome.ending == Ending.ANSWERED
  local question, delivery = sessions.read(row, records.Question, records.Delivery)
  if not (question or is_answer) then return end
  local source = (is_new or outcome.source == row.run_id)
    and requests.row_of(outcome, outcome.source)
  if source and not history.decision_of(source) then
    history.restore(source, outcome, sessions.read(row, records.Answer))
    sessions.delete(row, records.Answer)
  end
  if is_answer and is_new then
    local open_rows = requests.open_rows(row)
    local oldest = open_rows[1]
    if oldest and oldest.is_published and not oldest.mark then
      require('marks').apply(open_rows, outcome.mark)
    end
    watch_if_abandoned(outcome)
  end
  if outcome.mark == '' or delivery then return end
  if is_new then
    idle.watch_rows(row)
  elseif not row.closed and row.deadline == codes.NEVER then
    idle.watch(row)
  end
end

local function restore_row(run, row)
  row.tenant, row.session_id, row.run_id = run.tenant, run.session_id, run.run_id
  row.is_published, row.only = row.event ~= nil, sessions.read(row, records.OnlyRow)
  local outcome, is_new = restore_request(row)
  if outcome and outcome.ending == Ending.ANSWERED and row.is_published and not row.closed then
    row.mark = row.mark or outcome.mark
  end
  row.is_linked = row.is_published
  insert_row(run, row, row.only)
  require('register_workflow')(row)
  if row.is_cancelled then rows.set(row, 'cancelled', '1') end
  if row.is_cancelled or row.question or outcome then rows.link(row) end

  if row.decision then
    history.restore(row, records.Outcome.decode(row.decision, row))
    return sessions.write(records.Earlier, row)
  end
  if outcome then apply_outcome(row, outcome, is_new) end
  local has_expired = row.is_published and row.closed and not row.is_cancelled
  local question = has_expired
    and (not outcome or is_tentative(outcome))
    and sessions.read(row, records.Question)
  if question then
    question.is_overdue = true
    sessions.write(records.Question, question)
  end
end

local function restore_run(given)
  if redis.call('HEXISTS', keys.runs(given), given.run_id) == 1 then return 0 end
  local run = runs.new(given, given.run_id, given.workflow, given.origin)
  require('writes').defer('HSET', keys.tenants(), given.tenant, given.tenant_name)
  if given.checkpoint then
    sessions.call('HSETNX', run, records.Checkpoint.field(run), given.checkpoint)
  end
  for _, row in ipairs(given.rows) do
    restore_row(run, row)
  end

  if given.closed then
    runs.finish(run, given.status, given.error, given.closed)
    return 1
  end
  run.status = given.status
  runs.save(run)
  if given.error then sessions.write(records.RunError, run, given.error) end
  if runs.is_stranded(run) then runs.strand(run) end
  -- Until its answer turns out to be queued: that may come later, or have been erased.
  if run.origin ~= '' and run.status == Status.RUNNING then idle.watch(run) end
  given.request_id = run.origin
  local origin = run.origin ~= '' and sessions.read(given, records.Outcome)
  if origin and origin.ending == Ending.ANSWERED then watch_if_abandoned(origin) end
  return 1
end

return function(call)
  local count = 0
  require('gather')()
  for _, given in ipairs(call.runs) do
    count = count + restore_run(given)
  end
  return count
end
