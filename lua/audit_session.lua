-- Checks the records in some fields of sessions against the rows, and that they are indexed.
-- Replies with its findings, and how many fields it has checked.
local records = require('records')
local budget, clock, findings = require('budget'), require('clock'), require('findings')
local requests, rows, runs = require('requests'), require('rows'), require('runs')
local sessions = require('sessions')
local note = findings.note

-- Whether only retention will close the run, and nothing else would tell it to.
local function is_idle(run, all_rows)
  run.request_id = run.origin
  if run.status == Status.RUNNING then
    local question = run.origin ~= '' and sessions.read(run, records.Question)
    return question and not question.deliver
  end
  local has_undated = false
  for _, row in ipairs(all_rows) do
    if not row.closed and row.deadline == codes.NEVER then
      local outcome = not row.is_published and sessions.read(row, records.Outcome)
      if not (row.is_published or outcome and outcome.ending == Ending.ANSWERED) then
        return false
      end
      has_undated = true
    end
  end
  return has_undated and require('idle').is_done(all_rows)
end

local function is_held(all_rows)
  for _, row in ipairs(all_rows) do
    local delivery, outcome = sessions.read(row, records.Delivery, records.Outcome)
    if delivery and delivery.holds_run and outcome and outcome.source == row.run_id then
      return true
    end
  end
end

-- Returns the rows that still exist, and whether the run's record agrees with them.
local function count_rows(run)
  local kept, open, first_closed = {}, 0, codes.NEVER
  for _, row in ipairs(runs.rows(run)) do
    kept[#kept + 1] = row.body and row or nil
    if row.body and not row.closed then open = open + 1 end
    if row.closed and require('is_before')(row.closed, first_closed) then
      first_closed = row.closed
    end
  end
  local is_live = runs.is_live(run)
  local problem = open > 0 and not is_live and 'a closed run has an open row'
    or is_live and run.rows > 0 and #kept == 0 and 'a run has lost all its rows'
    or is_live and (open ~= run.open or first_closed ~= run.stamp) and "a run's counts are wrong"
  if not problem then return kept, true end
  if not note(problem, keys.session(run)) then return kept, false end
  if #kept == 0 then
    runs.finish(run, Status.FAILED, 'RowsDeleted', clock.stamp)
  else
    run.status, run.open, run.stamp = Status.WAITING, open, first_closed
    runs.save(run)
  end
  return kept, true
end

local function audit_run(name)
  local run = sessions.read(name, records.Run)
  if not run then return end
  if
    redis.call('HGET', keys.runs(run), run.run_id) ~= run.session_id
    and note('a run is not in its index', keys.runs(run))
  then
    redis.call('HSET', keys.runs(run), run.run_id, run.session_id)
  end
  if redis.call('HEXISTS', keys.tenants(), run.tenant) == 0 then
    note('a tenant is not registered, and has no row that names it', keys.session(run), true)
  end
  budget.spend(run.rows + 1)
  local all_rows, is_sound = count_rows(run)
  if not is_sound then return end
  if runs.is_stranded(run) then
    findings.require_member(
      keys.stranded(),
      records.DatedRun.encode(run),
      0,
      'a stranded run is not in its index'
    )
  elseif not runs.is_live(run) and not is_held(all_rows) then
    findings.require_member(
      keys.closed(),
      records.DatedRun.encode(run),
      0,
      'a closed run is not in its index'
    )
  elseif runs.is_live(run) and is_idle(run, all_rows) then
    findings.require_member(
      keys.idle(),
      records.RunName.encode(run),
      clock.score,
      'an idle run is not in its index'
    )
  end
end

local function forget_row(row)
  if not row or row.body or not note('a session lists a row that is gone', keys.row(row)) then
    return
  end
  if row.has_siblings then require('siblings').retire(row) end
  sessions.delete(row, records.NthRow)
  require('erasure').forget_row(row, true)
end

local function audit_request(request)
  local only, question, outcome =
    sessions.read(request, records.OnlyRow, records.Question, records.Outcome)
  local row = only == codes.SEVERAL and requests.latest_row(request)
  if only and only ~= codes.SEVERAL then
    row = rows.load(only)
    forget_row(row)
  end
  if outcome or not (question and row and row.body and (row.mark or row.closed)) then return end
  if not note("a request's outcome is lost", keys.session(request)) then return end
  local is_cancelled = rows.get(row, 'cancelled')
  sessions.write(records.Outcome, row, {
    ending = row.mark and Ending.MARKED or is_cancelled and Ending.CANCELLED or Ending.EXPIRED,
    progress = Progress.ABANDONED,
    source = row.run_id,
    at = row.closed or clock.stamp,
    mark = row.mark or '',
  })
end

local function audit_outcome(request)
  local history = require('history')
  local outcome, question = sessions.read(request, records.Outcome, records.Question)
  local source = outcome and requests.row_of(outcome, outcome.source)
  local is_kept = sessions.call('HEXISTS', request, records.Answer.field(request)) == 1
  if outcome and outcome.has_answer then
    if not (is_kept or source and history.answer_of(source)) then
      note("a question's answer is lost", keys.session(request), true)
    end
  elseif is_kept then
    if note('an answer has no outcome', keys.session(request)) then
      sessions.delete(request, records.Answer)
    end
  elseif question and source and source.body and not history.decision_of(source) then
    if note('an outcome is not on its row', keys.row(source)) then
      history.restore(source, outcome)
    end
  end
end

local function audit_lease(name)
  name.scope = name.request_id
  if not sessions.read(name, records.Lease) then return end
  findings.require_member(
    keys.leases(),
    records.LeaseName.encode(name),
    clock.score,
    'a lease is not in its index'
  )
end

local audits = {
  [records.Run.prefix] = function(name, rest)
    name.run_id = rest
    audit_run(name)
  end,
  [records.OnlyRow.prefix] = audit_request,
  [records.Sibling.prefix] = function(name, _, field)
    local row = records.Sibling.decode(sessions.call('HGET', name, field) or '', name)
    if not row then return end
    row.request_id = ''
    name.request_id = string.sub(field, #records.Sibling.field(row) + 1)
    forget_row(require('siblings').row_of(name, row.run_id))
  end,
  [records.Outcome.prefix] = audit_outcome,
  [records.Answer.prefix] = audit_outcome,
  [records.Delivery.prefix] = require('audit_delivery'),
  [records.Lease.prefix] = audit_lease,
}

return function(call)
  findings.repairs = call.repairs
  local checked = 0
  for _, name in ipairs(call.fields) do
    if budget.is_spent() then break end
    local prefix, rest = string.match(name.field, '^(.-:)(.*)')
    if audits[prefix] then
      name.request_id = rest
      audits[prefix](name, rest, name.field)
    end
    checked = checked + 1
  end
  return { checked = checked, findings = findings.all }
end
