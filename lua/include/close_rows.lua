-- Closing rows, alone or with their run.
--#include row_format
--#include runs
--#include questions
--#include feed

-- Returns the closed row, or false for one that was deleted or overwritten by hand.
-- The caller takes it out of the expiry set.
local function close_row(run, request, entry, at, state, stamp, closed_at)
  replace_entry(request, at, char(state) .. sub(entry, 2))
  if run.open > 0 then run.open = run.open - 1 end
  if run.stamp == NEVER or run.stamp ~= stamp and before(stamp, run.stamp) then
    run.stamp = stamp
  end
  local key = run.tenant.rows .. row_id(request, entry)
  local row = redis.call('HGET', key, 'row')
  if not is_open_row(row) then return false end
  row = closed_row(row, closed_at)
  redis.call('HSET', key, 'row', row)
  return row
end

-- Calls `visit(request, entry, at, row id)` for each row. `entry` is nil in a damaged index.
local function each_row(run, visit)
  for _, id in ipairs(row_ids(run.key)) do
    local request = get_request(run.tenant, run.session, sub(id, ROW_REQUEST))
    local entry, at = find_entry(request, run.id)
    visit(request, entry, at, id)
  end
end

-- What follows when an open row is closed or erased before its deadline.
local function withdraw(request, entry)
  local member = deadline_member(request, entry)
  if member then defer('ZREM', EXPIRY, member) end
  if not (head_of(request.entries) or is_marked(entry) or is_answered(request)) then
    announce('c', request, entry)
  end
end

local function close_run(run, status, error_text, stamp)
  if run.open > 0 then
    local closed_at = pack_time(stamp)
    each_row(run, function(request, entry, at)
      if entry and is_open(entry) then
        close_row(run, request, entry, at, CLOSED, stamp, closed_at)
        withdraw(request, entry)
      end
    end)
  end
  end_run(run, status, error_text, stamp)
  defer('ZREM', partition_key('idle'), run.tenant.id .. run.id)
end

-- Closes a run by how its requests ended.
local function settle_run(run, stamp)
  local unanswered = false
  each_row(run, function(_, entry) unanswered = unanswered or not (entry and is_marked(entry)) end)
  if unanswered then return close_run(run, FAILED, 'WorkflowRequestExpired', stamp) end
  close_run(run, COMPLETED, '', stamp)
end
