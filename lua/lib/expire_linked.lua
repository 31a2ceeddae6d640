-- Expires a row that does not stand alone. Returns the way that it took, or nil, having done
-- nothing, if its session has lost it. With `settles`, a run that has no other row is closed too.
--
-- The usual cases are here: it is its request's only row and has no reminders, or a newer row of
-- the request stays open. closing.lua has every case.
local relist, writes = require('relist'), require('writes')
local last_tenant, last_run_id, session_id

local function in_general(name, stamp)
  local row = require('requests').row_of(name, name.run_id)
  if not row then return nil end
  require('closing').close_row(row, stamp, Ending.EXPIRED)
  require('runs').count_closed(row)
  return 'in general'
end

local function count_in_run(row, session, run, stamp, settles)
  local open = 0
  if records.Run.read(run, 'rows') > 1 then
    local first = records.Run.read(run, 'stamp')
    if first ~= stamp and require('is_before')(first, stamp) then stamp = first end
    open = math.max(records.Run.read(run, 'open') - 1, 0)
    run = records.Run.update(run, { open = open, stamp = stamp })
    redis.call('HSET', session, records.Run.field(row), run)
  elseif settles then
    return require('settle_lone')(row, session, run, row.mark)
  end
  if open > 0 then return end
  local name = records.DatedRun.encode { stamp = stamp, tenant = row.tenant, run_id = row.run_id }
  writes.defer('ZADD', keys.stranded(), '0', name)
end

local function record_expiry(row, session, question)
  local stored = redis.call(
    'HMGET',
    session,
    records.Outcome.field(row),
    records.Queue.field(),
    records.Lease.field { scope = '' }
  )
  if stored[1] then return end
  local kind = records.Question.read(question, 'deliver') and Kind.EXPIRY
  local is_first, enqueue = not (stored[2] or stored[3]), require('enqueue')
  require('record_outcome')(row, Ending.EXPIRED, '', '', enqueue(row, kind, is_first))
end

return function(row, stamp, settles)
  if last_run_id ~= row.run_id or last_tenant ~= row.tenant then
    last_tenant, last_run_id = row.tenant, row.run_id
    session_id = redis.call('HGET', keys.runs(row), row.run_id)
  end
  if not session_id then return nil end
  row.session_id = session_id
  local session = keys.session(row)
  local stored = redis.call(
    'HMGET',
    session,
    records.OnlyRow.field(row),
    records.Run.field(row),
    records.Question.field(row)
  )
  local only, run, question = stored[1], stored[2], stored[3]
  if not (only and run and records.Run.read(run, 'status') == Status.WAITING) then
    return in_general(row, stamp)
  end

  local may_end_request = question and not row.mark
  if only == codes.SEVERAL then
    local is_news = may_end_request and not records.Question.read(question, 'is_overdue')
    if is_news or not require('siblings').retire_unless_head(row) then
      return in_general(row, stamp)
    end
  elseif
    records.OnlyRow.read(only, 'run_id') ~= row.run_id
    or question and records.Question.read(question, 'has_reminders')
  then
    return in_general(row, stamp)
  else
    local listing = row.mark and Listing.ANSWERED or Listing.PENDING
    relist(row.tenant, row.routing, row.workflow, row.row_id, listing)
    if may_end_request then record_expiry(row, session, question) end
  end
  redis.call('HSET', keys.row(row), 'closed', stamp)
  count_in_run(row, session, run, stamp, settles)
  return 'as usual'
end
