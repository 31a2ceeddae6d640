-- Takes an answer: records it, marks the rows, starts a run and queues the delivery.
--
-- Where the request has an answer already, the caller compares the two. Where the data must fit a
-- schema, the caller checks that, and calls again with the question's digest.
-- Refusals: unknown_run, unknown_request, not_allowed (with the cause), wrong_form (with the form),
-- and those of standing.lua (with the session)
local clock, enqueue, has_passed = require('clock'), require('enqueue'), require('has_passed')
local record_outcome, relist = require('record_outcome'), require('relist')
local register_run = require('register_run')

local function find_row(call, only)
  if only == codes.SEVERAL or not records.OnlyRow.read(only, 'is_published') then
    local row = require('requests').row_of(call, call.run_id)
    return row and require('describe').request(row)
  end
  local requested, run_id, ordinal, generation, workflow =
    records.OnlyRow.read(only, 'requested', 'run_id', 'ordinal', 'generation', 'workflow')
  if run_id ~= call.run_id then return nil end
  local row_id =
    records.RowId.encode { requested = requested, run_id = run_id, request_id = call.request_id }
  local key = keys.row { tenant = call.tenant, row_id = row_id }
  local stored = redis.call('HMGET', key, 'row', 'event', 'mark', 'closed', 'routing')
  return {
    tenant = call.tenant,
    session_id = call.session_id,
    request_id = call.request_id,
    run_id = run_id,
    row_id = row_id,
    ordinal = ordinal,
    generation = generation,
    workflow = workflow,
    is_linked = true,
    body = stored[1],
    event = stored[2] == '' and redis.call('HGET', key, 'large_event') or stored[2],
    mark = stored[3],
    closed = stored[4],
    routing = stored[5],
    decision = false,
    checkpoint = false,
  }
end

-- For a request that is not simply open. Returns a reply or a refusal; or else nothing, and the
-- outcome that this answer replaces, if any.
local function settle_doubt(call, row)
  local records, standing = require('records'), require('standing')
  local question, outcome, delivery =
    require('sessions').read(call, records.Question, records.Outcome, records.Delivery)
  local reason = standing.of(row, question, outcome)
  if reason == 'answered' then
    local can_replace = delivery and delivery.is_failed
    if not (can_replace and call.replaces == outcome.at) then
      return {
        outcome = require('describe').outcome(outcome),
        replaceable = can_replace and outcome.at,
      }
    end
    reason = standing.lateness(row, question)
  end
  return nil, reason, outcome
end

local function mark_rows(row, mark, replaced)
  local marks, requests = require('marks'), require('requests')
  if replaced then mark = marks.keep_first_time(mark, replaced.mark) end
  marks.apply(requests.open_rows(row), mark)
  require('rows').link(row)
  local old_source = replaced and requests.row_of(replaced, replaced.source)
  if old_source then require('history').remove(old_source) end
  if replaced then require('sessions').delete(row, require('records').Answer) end
  return mark
end

local function accept(call, row, question, replaced, is_first)
  local started = call.response_run_id
  register_run(call, started)
  local mark =
    records.Mark.encode { run_header = codes.HAS_RUN, run_id = started, answered_at = clock.packed }
  if replaced or row.has_siblings or not question then
    mark = mark_rows(row, mark, replaced)
  else
    relist(row.tenant, row.routing, row.workflow, row.row_id, Listing.PENDING, Listing.ANSWERED)
  end
  row.mark = mark

  if question and records.Question.read(question, 'has_reminders') then
    require('reminders').stop(row)
  end
  local is_for_handlers = not question or records.Question.read(question, 'deliver')
  row.decision = record_outcome(
    row,
    Ending.ANSWERED,
    mark,
    call.answer,
    records.Run.field { run_id = started },
    records.Run.encode {
      status = Status.RUNNING,
      rows = 0,
      open = 0,
      stamp = codes.NEVER,
      workflow = row.workflow,
      origin = row.request_id,
    },
    enqueue(row, is_for_handlers and Kind.ANSWER, is_first)
  )
  if not is_for_handlers then
    require('idle').watch { tenant = row.tenant, run_id = started }
    require('idle').watch_rows(row)
  end
end

return function(call)
  call.session_id = redis.call('HGET', keys.runs(call), call.run_id)
  if not call.session_id then return nil, 'unknown_run' end
  local only, question, outcome, routing, generation, checkpoint, queue, lease = unpack(
    redis.call(
      'HMGET',
      keys.session(call),
      records.OnlyRow.field(call),
      records.Question.field(call),
      records.Outcome.field(call),
      records.Routing.field(call),
      records.Generation.field(call),
      records.Checkpoint.field(),
      records.Queue.field(),
      records.Lease.field { scope = '' }
    )
  )
  local row = only and find_row(call, only)
  if not (row and row.body) then return nil, 'unknown_request' end

  -- An answer to a cancelled question must not reach the one that was asked in its place.
  local is_superseded = generation and generation ~= row.generation
  if is_superseded then routing = row.routing end
  local cause = routing and require('routing').objection(routing, call)
  if cause then return nil, 'not_allowed', cause end
  if is_superseded then return nil, 'run_closed' end

  local form = question and records.Question.read(question, 'form') or Form.JSON
  if not string.find(call.fitting_forms, form, 1, true) then return nil, 'wrong_form', form end
  if call.unchecked_forms and string.find(call.unchecked_forms, form, 1, true) then
    local digest = records.Question.read(question, 'digest')
    if digest ~= call.checked_digest then return { outcome = row, unchecked_digest = digest } end
  end

  local replaced
  if
    outcome
    or row.mark
    or row.closed
    or not question
    or records.Question.read(question, 'is_overdue')
    or has_passed(records.Question.read(question, 'deadline'))
  then
    local reply, reason
    reply, reason, replaced = settle_doubt(call, row)
    if reply or reason then return reply, reason, call.session_id end
  end

  accept(call, row, question, replaced, not (queue or lease))
  row.checkpoint = checkpoint
  return { outcome = row, is_new = true }
end
