-- Runs, which live in their session's hash, and the indexes of stranded and closed ones.
local records = require('records')
local sessions, writes = require('sessions'), require('writes')
local runs = {}

-- Adds the session_id to `name`, which has the tenant and the run_id. False for an unknown run.
function runs.locate(name)
  name.session_id = redis.call('HGET', keys.runs(name), name.run_id)
  return name.session_id and name
end

function runs.find(name) return runs.locate(name) and sessions.read(name, records.Run) end

-- The caller saves it.
function runs.new(session, run_id, workflow, origin)
  redis.call('HSET', keys.runs(session), run_id, session.session_id)
  return {
    tenant = session.tenant,
    session_id = session.session_id,
    run_id = run_id,
    status = Status.RUNNING,
    rows = 0,
    open = 0,
    stamp = codes.NEVER,
    workflow = workflow,
    origin = origin or '',
  }
end

function runs.save(run) sessions.write(records.Run, run) end

function runs.is_live(run) return run.status == Status.RUNNING or run.status == Status.WAITING end

-- The row with `name`'s run and ordinal.
function runs.nth_row(name)
  local nth = sessions.read(name, records.NthRow)
  name.request_id = nth and nth.request_id
  return nth and require('requests').row_of(name, name.run_id)
end

-- Each stored records.NthRow of a run with so many rows, or false.
function runs.nth_rows(run, size)
  local fields, format = {}, string.format
  for n = 1, size do
    fields[n] = records.NthRow.field { run_id = run.run_id, ordinal = format('%d', n) }
  end
  return sessions.call('HMGET', run, unpack(fields))
end

-- Its rows, loaded, in the order of their adding. A run of one row takes its counts from that.
function runs.rows(run)
  if run.rows == 0 then return {} end
  local request_ids, fields, found = runs.nth_rows(run, run.rows), {}, {}
  for n = 1, run.rows do
    request_ids[n] = records.NthRow.read(request_ids[n] or '', 'request_id')
    fields[n] = records.OnlyRow.field { request_id = request_ids[n] }
  end
  local name = { tenant = run.tenant, session_id = run.session_id, run_id = run.run_id }
  local decode, load = records.OnlyRow.decode, require('rows').load
  for n, stored in ipairs(sessions.call('HMGET', run, unpack(fields))) do
    name.request_id = request_ids[n]
    local has_siblings = stored == codes.SEVERAL
    if has_siblings then stored = sessions.call('HGET', run, records.Sibling.field(name)) end
    local row = stored and decode(stored, name)
    if row and row.run_id == run.run_id and tonumber(row.ordinal) == n then
      found[#found + 1], row.has_siblings = load(row), has_siblings or nil
    end
  end
  local only = run.rows == 1 and runs.is_live(run) and found[1]
  if only then
    run.open, run.stamp = only.closed and 0 or 1, only.closed or codes.NEVER
  end
  return found
end

function runs.is_stranded(run)
  return run.status == Status.WAITING and run.rows > 0 and run.open == 0
end

-- `run` needs only its tenant, run_id and stamp.
function runs.strand(run)
  writes.defer('ZADD', keys.stranded(), '0', records.DatedRun.encode(run))
end

local function unstrand(run)
  if runs.is_stranded(run) then
    writes.defer('ZREM', keys.stranded(), records.DatedRun.encode(run))
  end
end

local function note_closing(run, stamp)
  if runs.is_live(run) and require('is_before')(stamp, run.stamp) then run.stamp = stamp end
end

-- Before a run takes a row that is not its first, or is closed already.
function runs.make_room(run, row)
  local rows = require('rows')
  run.session_id = row.session_id
  if run.rows == 1 then
    for _, first in ipairs(runs.rows(run)) do
      rows.link(first)
    end
  end
  if run.rows > 0 then rows.link(row) end
  unstrand(run)
  if row.closed then note_closing(run, row.closed) end
end

-- Counts a row that has closed while its run goes on waiting. Returns the run.
function runs.count_closed(row)
  local run = sessions.read(row, records.Run)
  if not run or not runs.is_live(run) then return nil end
  run.open = math.max(run.open - 1, 0)
  note_closing(run, row.closed)
  if run.rows > 1 then runs.save(run) end
  if run.open == 0 then runs.strand(run) end
  return run
end

function runs.allow_purge(run)
  writes.defer('ZADD', keys.closed(), '0', records.DatedRun.encode(run))
end

-- Takes a run out of whichever index has it. Its counts must be up to date: see runs.rows.
function runs.unindex(run)
  if runs.is_live(run) then return unstrand(run) end
  writes.defer('ZREM', keys.closed(), records.DatedRun.encode(run))
end

-- Ends a run whose rows are closed. closing.lua has the general case.
function runs.finish(run, status, error_text, stamp)
  run.status, run.open, run.stamp = status, 0, stamp
  runs.save(run)
  if error_text then sessions.write(records.RunError, run, error_text) end
  runs.allow_purge(run)
end

return runs
