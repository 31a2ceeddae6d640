-- Adding a row.
--#include runs
--#include requests
--#include wake
local new_deadlines = {}

local function insert_entry(request, entry)
  local entries = request.entries
  local at = #entries
  while at > 0 and is_older(entry, sub(entries, at - ENTRY + 1, at)) do at = at - ENTRY end
  request.entries = sub(entries, 1, at) .. entry .. sub(entries, at + 1)
end

-- `entry` comes without its ordinal, and is returned with it.
local function insert_row(run, request, entry, row)
  local id, is_row_open = row_id(request, entry), is_open(entry)
  redis.call('HSET', run.tenant.rows .. id, 'row', row)
  entry = entry .. append_row(run, id, is_row_open)
  insert_entry(request, entry)
  if is_row_open then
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
