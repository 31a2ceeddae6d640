-- Logical requests in memory, and the listings that follow from them.
--
-- The tenant's `requests` hash maps session END request to one entry a row, oldest first:
--
--   state (1), published (1), answered (1), workflow (11),
--   requested (8), run (16), deadline (8), ordinal (2)
--#include keys
--#include stamps
--#include batch
local ENTRY = 48
local OPEN, EXPIRED, CLOSED = 111, 120, 99 -- o, x, c
local YES = 49 -- 1

local function is_open(entry) return byte(entry) == OPEN end
local function is_published(entry) return byte(entry, 2) == YES end
local function is_marked(entry) return byte(entry, 3) == YES end
local function entry_workflow(entry) return sub(entry, 4, 14) end
local function entry_requested(entry) return sub(entry, 15, 22) end
local function entry_run(entry) return sub(entry, 23, 38) end
local function entry_deadline(entry) return sub(entry, 39, 46) end
local function entry_ordinal(entry) return sub(entry, 47, 48) end
local function row_id(request, entry) return sub(entry, 15, 38) .. request.name end
local function is_older(entry, other) return before(entry, other, 15, 38) end

-- What stands for an open row in the expiry set, if it has a deadline.
local function deadline_member(request, entry)
  local deadline = entry_deadline(entry)
  return deadline ~= NEVER and deadline .. request.tenant.id .. entry_run(entry) .. request.name
end

local requests_by_tenant, loaded_requests = {}, {}

local function get_request(tenant, session, name)
  local id, requests = session .. END .. name, requests_by_tenant[tenant]
  if not requests then
    requests = {}
    requests_by_tenant[tenant] = requests
  end
  local request = requests[id]
  if not request then
    local stored = redis.call('HGET', tenant.requests, id) or ''
    request = {
      tenant = tenant, id = id, session = session, name = name, stored = stored, entries = stored,
    }
    requests[id], loaded_requests[#loaded_requests + 1] = request, request
  end
  return request
end

-- The run's entry and where it is.
local function find_entry(request, run_id)
  local entries, found = request.entries, 0
  repeat
    found = string.find(entries, run_id, found + 1, true)
    if not found then return nil end
  until found % ENTRY == 23
  return sub(entries, found - 22, found + ENTRY - 23), found - 22
end

local function replace_entry(request, at, entry)
  local entries = request.entries
  request.entries = #entries == ENTRY and entry -- the usual case, and quicker
    or sub(entries, 1, at - 1) .. entry .. sub(entries, at + ENTRY)
end

-- The newest entry with `value` in its byte `position`.
local function newest(entries, position, value)
  for at = #entries - ENTRY, 0, -ENTRY do
    if byte(entries, at + position) == value then return sub(entries, at + 1, at + ENTRY) end
  end
end

local function head_of(entries) return newest(entries, 1, OPEN) end
local function newest_published(entries) return newest(entries, 2, YES) end
local function newest_marked(entries) return newest(entries, 3, YES) end

-- The four listings that show a head. The tenant remembers them by mark and workflow.
local function listings(tenant, entry)
  local mark_and_workflow = sub(entry, 3, 14)
  local keys = tenant[mark_and_workflow]
  if not keys then
    local all = tenant.prefix .. 'list:all'
    local state = tenant.prefix .. (is_marked(entry) and 'list:answered' or 'list:pending')
    local workflow = ':' .. entry_workflow(entry)
    keys = { all, state, all .. workflow, state .. workflow }
    tenant[mark_and_workflow] = keys
  end
  return keys
end

-- The one place where listings change.
local function move_head(request, old, new)
  local old_id, new_id = old and row_id(request, old), new and row_id(request, new)
  local from, to = old and listings(request.tenant, old), new and listings(request.tenant, new)
  for i = 1, 4 do
    if old_id ~= new_id or from[i] ~= to[i] then
      if old then defer('ZREM', from[i], old_id) end
      if new then defer('ZADD', to[i], '0', new_id) end
    end
  end
end

local function save_request(request)
  local entries = request.entries
  if entries == request.stored then return end
  if entries == '' then
    defer('HDEL', request.tenant.requests, request.id)
  else
    defer('HSET', request.tenant.requests, request.id, entries)
  end
  local old, new = head_of(request.stored), head_of(entries)
  if old ~= new then move_head(request, old, new) end
end

savers[#savers + 1] = function()
  if not loaded_requests[1] then return end
  for i = 1, #loaded_requests do save_request(loaded_requests[i]) end
  requests_by_tenant, loaded_requests = {}, {}
end
