-- A logical request that several runs hold.
--
-- Its rows are in a sorted set, with score 1 while they are open, so the head comes last.
-- Each is also a field of the session, to be found by its run.
local records = require('records')
local listings, rows, sessions = require('listings'), require('rows'), require('sessions')
local OPEN, CLOSED = '1', '0'
local siblings = {}

local function load(member, request)
  local row = member and records.Sibling.decode(member, request)
  if not row then return false end
  row.has_siblings = true
  return rows.load(row)
end

function siblings.open_rows(request)
  local found = {}
  for _, member in ipairs(redis.call('ZRANGE', keys.siblings(request), OPEN, OPEN, 'BYSCORE')) do
    found[#found + 1] = load(member, request) or nil
  end
  return found
end

function siblings.latest(request)
  return load(redis.call('ZRANGE', keys.siblings(request), '-1', '-1')[1], request)
end

-- The newest row that meets a condition, which sees it before it is loaded.
function siblings.newest(request, condition)
  for rank = -1, -redis.call('ZCARD', keys.siblings(request)), -1 do
    local member = redis.call('ZRANGE', keys.siblings(request), rank, rank)[1]
    local row = records.Sibling.decode(member, request)
    if row and condition(row) then return load(member, request) end
  end
end

function siblings.row_of(request, run_id)
  local field = records.Sibling.field { run_id = run_id, request_id = request.request_id }
  return load(sessions.call('HGET', request, field), request)
end

local function head_member(request)
  return redis.call(
    'ZRANGE',
    keys.siblings(request),
    OPEN,
    OPEN,
    'BYSCORE',
    'REV',
    'LIMIT',
    '0',
    '1'
  )[1]
end

function siblings.index(row)
  redis.call('ZADD', keys.siblings(row), row.closed and CLOSED or OPEN, records.Sibling.encode(row))
  sessions.write(records.Sibling, row)
  rows.link(row)
  row.has_siblings = true
end

local function join(row)
  siblings.index(row)
  if row.mark then require('outcomes').note_mark(row) end
end

-- `only` is the request's records.OnlyRow so far.
function siblings.add(row, only)
  if only ~= codes.SEVERAL then join(rows.load(only)) end
  local old_head = head_member(row)
  join(row)
  if head_member(row) == old_head then return end
  if old_head then listings.remove_head(load(old_head, row)) end
  listings.add_head(row)
end

-- Counts an open row as closed. Returns whether the request still has an open one.
function siblings.retire(row)
  local old_head = head_member(row)
  redis.call('ZADD', keys.siblings(row), 'XX', CLOSED, records.Sibling.encode(row))
  local head = head_member(row)
  if head ~= old_head then
    listings.remove_head(row)
    local successor = load(head, row)
    if successor then
      listings.add_head(successor)
      require('register_workflow')(successor)
    end
  end
  return head ~= nil
end

-- The same for a row that is only named, if it leaves its request as it is. Returns whether it did.
function siblings.retire_unless_head(name)
  local member, head = sessions.call('HGET', name, records.Sibling.field(name)), head_member(name)
  if not (member and head) or member == head then return false end
  redis.call('ZADD', keys.siblings(name), 'XX', CLOSED, member)
  return true
end

-- Forgets a closed row. Returns whether the request has any left.
function siblings.remove(row)
  redis.call('ZREM', keys.siblings(row), records.Sibling.encode(row))
  sessions.delete(row, records.Sibling)
  return redis.call('EXISTS', keys.siblings(row)) == 1
end

return siblings
