-- Adding a row.
--#include runs
--#include requests
--#include wake
local new_deadlines = {}

local function insert_entry(request, entry)
  local entries = request.entries
  local at = #entries
  while at > 0 and is_older(entry, sub(entries, at - ENTRY + 1, at)) do at = at - ENTRY end
  request.entries = at == 0 and entry .. entries
    or sub(entries, 1, at) .. entry .. sub(entries, at + 1)
end

-- `entry` comes without its ordinal, and is returned with it.
local function insert_row(run, request, entry, json)
  redis.call('HSET', run.tenant.rows .. row_id(request, entry), 'json', json)
  entry = entry .. to_ordinal(run.total)
  insert_entry(request, entry)

  local listed = entry_requested(entry) .. request.name .. END
  if run.added then run.added[#run.added + 1] = listed else run.added = { listed } end
  run.total = run.total + 1
  if run.status == RUNNING then run.status = WAITING end
  if is_open(entry) then
    run.open = run.open + 1
    local member = deadline_member(request, entry)
    if member then
      new_deadlines[member] = true
      defer('ZADD', EXPIRY, '0', member)
    end
  end
  return entry
end

-- Workers sleep until the earliest deadline, so only a new earliest one concerns them.
local function commit_rows()
  commit()
  if next(new_deadlines) and new_deadlines[redis.call('ZRANGE', EXPIRY, '0', '0')[1]] then
    wake_sweepers()
  end
end
