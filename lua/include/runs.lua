-- Runs in memory, and the indexes that follow from them.
--#include run_format
--#include stamps
--#include batch
local MOST_ROWS = 2000
local LIVE, ENDED = '0', '1'
local runs_by_tenant, loaded_runs = {}, {}

local function track_run(run)
  local runs = runs_by_tenant[run.tenant]
  if runs then runs[run.id] = run else runs_by_tenant[run.tenant] = { [run.id] = run } end
  loaded_runs[#loaded_runs + 1] = run
  return run
end

local function get_run(tenant, id)
  local runs = runs_by_tenant[tenant]
  local run = runs and runs[id]
  if run then return run.status and run end
  local stored = read(tenant.runs, id)
  if not stored then return nil end
  local status, a, b, c, d, e, f = byte(stored, 1, 7)
  return track_run {
    tenant = tenant, id = id, stored = stored,
    status = status, open = a * 256 + b, total = c * 256 + d, holds = e * 256 + f,
    stamp = sub(stored, 8, 15),
    session = sub(stored, RUN_BODY, string.find(stored, END, RUN_BODY, true) - 1),
    body = sub(stored, RUN_BODY),
    added = false,
  }
end

local function new_run(tenant, id, session, workflow, origin)
  return track_run {
    tenant = tenant, id = id, stored = false,
    status = RUNNING, open = 0, total = 0, holds = 0, stamp = NEVER, session = session,
    body = session .. END .. workflow .. END .. origin .. END .. END,
  }
end

local function row_by_ordinal(run, ordinal)
  run.ids = run.ids or row_ids(run.id, run.body)
  return run.ids[from_ordinal(ordinal) + 1]
end

local function end_run(run, status, error_text, stamp)
  run.status, run.stamp = status, stamp
  if error_text == '' then return end
  local session, workflow, origin, _, rows = run_texts(run.body)
  run.body = table.concat({ session, workflow, origin, error_text, sub(run.body, rows) }, END)
end

-- The partition's index that a stored run belongs in, if any, and its part of the session index.
local function run_places(stored)
  if not stored then return end
  local status, a, b, c, d, e, f = byte(stored, 1, 7)
  if status > WAITING then return e + f == 0 and CLOSED_RUNS, ENDED end
  return status == WAITING and a + b == 0 and c + d > 0 and STRANDED, LIVE
end

local function shelf_member(run, stored)
  return sub(stored, 8, 15) .. run.tenant.id .. run.id
end

local function session_member(run, part)
  return run.session .. END .. part .. run.id
end

-- A run without a status has been erased.
local function save_run(run)
  local tenant, old, open, total, holds = run.tenant, run.stored, run.open, run.total, run.holds
  local new = run.status and char(run.status, floor(open / 256), open % 256,
    floor(total / 256), total % 256, floor(holds / 256), holds % 256)
    .. run.stamp .. run.body .. (run.added and table.concat(run.added) or '')
  if new == old then return end
  if new then defer('HSET', tenant.runs, run.id, new) else defer('HDEL', tenant.runs, run.id) end

  local old_shelf, old_part = run_places(old)
  local new_shelf, new_part = run_places(new)
  if old_shelf ~= new_shelf then
    if old_shelf then defer('ZREM', old_shelf, shelf_member(run, old)) end
    if new_shelf then defer('ZADD', new_shelf, '0', shelf_member(run, new)) end
  end
  if old_part ~= new_part then
    local sessions = tenant_key(tenant, 'sessions')
    if old_part then defer('ZREM', sessions, session_member(run, old_part)) end
    if new_part then defer('ZADD', sessions, '0', session_member(run, new_part)) end
  end
end

savers[#savers + 1] = function()
  if not loaded_runs[1] then return end
  for i = 1, #loaded_runs do save_run(loaded_runs[i]) end
  runs_by_tenant, loaded_runs = {}, {}
end
