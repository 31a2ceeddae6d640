-- Runs in memory, and the indexes that follow from them.
--#include run_format
--#include stamps
--#include batch
local MOST_ROWS = 2000
local LIVE, ENDED = '0', '1'
local runs_by_key, loaded_runs = {}, {}

local function track_run(run)
  runs_by_key[run.key], loaded_runs[#loaded_runs + 1] = run, run
  return run
end

local function get_run(tenant, id)
  local key = run_key(tenant, id)
  local run = runs_by_key[key]
  if run then return run.status and run end
  local stored = redis.call('LINDEX', key, '0')
  if not stored then return nil end
  local status, a, b, c, d, e, f = byte(stored, 1, 7)
  return track_run {
    tenant = tenant, id = id, key = key, stored = stored,
    status = status, open = a * 256 + b, total = c * 256 + d, holds = e * 256 + f,
    stamp = sub(stored, 8, 15),
    session = sub(stored, RUN_TEXTS, string.find(stored, END, RUN_TEXTS, true) - 1),
    texts = sub(stored, RUN_TEXTS),
  }
end

local function new_run(tenant, id, session, workflow, origin)
  return track_run {
    tenant = tenant, id = id, key = run_key(tenant, id), stored = false,
    status = RUNNING, open = 0, total = 0, holds = 0, stamp = NEVER, session = session,
    texts = session .. END .. workflow .. END .. origin .. END,
  }
end

local function run_origin(run)
  return string.match(run.texts, '^[^\255]*\255[^\255]*\255([^\255]*)')
end

-- Returns the row's ordinal.
local function append_row(run, id, is_row_open)
  if run.added then run.added[#run.added + 1] = id else run.added = { id } end
  run.total = run.total + 1
  if is_row_open then run.open = run.open + 1 end
  if run.status == RUNNING then run.status = WAITING end
  return to_ordinal(run.total)
end

local function end_run(run, status, error_text, stamp)
  run.status, run.stamp = status, stamp
  if error_text ~= '' then run.texts = string.match(run.texts, '^.*\255') .. error_text end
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
  local old, open, total, holds = run.stored, run.open, run.total, run.holds
  local new = run.status and char(run.status, floor(open / 256), open % 256,
    floor(total / 256), total % 256, floor(holds / 256), holds % 256) .. run.stamp .. run.texts
  if new == old then return end
  if not new then
    redis.call('DEL', run.key)
  elseif old then
    redis.call('LSET', run.key, '0', new)
    if run.added then redis.call('RPUSH', run.key, unpack(run.added)) end
  else
    redis.call('RPUSH', run.key, new, unpack(run.added or {}))
  end

  local old_shelf, old_part = run_places(old)
  local new_shelf, new_part = run_places(new)
  if old_shelf ~= new_shelf then
    if old_shelf then defer('ZREM', old_shelf, shelf_member(run, old)) end
    if new_shelf then defer('ZADD', new_shelf, '0', shelf_member(run, new)) end
  end
  if old_part ~= new_part then
    local sessions = tenant_key(run.tenant, 'sessions')
    if old_part then defer('ZREM', sessions, session_member(run, old_part)) end
    if new_part then defer('ZADD', sessions, '0', session_member(run, new_part)) end
  end
end

savers[#savers + 1] = function()
  if not loaded_runs[1] then return end
  for i = 1, #loaded_runs do save_run(loaded_runs[i]) end
  runs_by_key, loaded_runs = {}, {}
end
