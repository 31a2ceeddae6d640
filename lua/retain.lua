-- One step of retention: drops expiries that nobody took, closes idle runs, purges closed ones.
--
-- ARGV   the retention in seconds and microseconds
-- Reply  1 if more may be due
--#include allow_when_full
--#include once
--#include erase_runs
local cutoff = now(-ARGV[1], -ARGV[2])
local untaken, idle = partition_key('untaken'), partition_key('idle')

local function oldest(index)
  return redis.call('ZRANGE', index, '-inf', to_ms(cutoff), 'BYSCORE', 'LIMIT', 0, STEP / 4)
end

local expiries = oldest(untaken)
for _, member in ipairs(expiries) do
  local request = request_by_id(split_tenant(member))
  local question = question_of(request)
  if not question.delivery then
    redis.call('ZREM', untaken, member)
  elseif is_wanted(request) then
    hold_source(request, true)
    redis.call('ZADD', untaken, now_ms() + 1000, member)
  else
    drop_delivery(request)
  end
end

if #expiries == STEP / 4 then -- no run is purged until all wanted expiries hold theirs
  commit()
  return 1
end

-- A run is looked at again after its last deadline, or when another of its answers is delivered.
local function close_if_idle(run)
  local member, is_idle, last_deadline = run.tenant.id .. run.id, run.status <= WAITING, nil
  each_row(run, function(request, entry)
    if not (entry and is_open(entry)) then return end
    local deadline = entry_deadline(entry)
    if deadline ~= NEVER then
      last_deadline = math.max(last_deadline or now_ms() + 1000, to_ms(deadline))
    elseif not is_marked(entry) or question_of(request).delivery then
      is_idle = false
    end
  end)
  if not is_idle then
    redis.call('ZREM', idle, member)
  elseif last_deadline then
    redis.call('ZADD', idle, last_deadline, member)
  else
    settle_run(run, cutoff)
  end
end

local idlers = oldest(idle)
local _, more_idle = visit_runs(idle, idlers,
  function(member) return get_run(split_tenant(member)) end, close_if_idle)
commit()

local _, more_closed = purge_runs(cutoff, STEP / 2)
forget_old_lanes()
return (more_closed or more_idle or #idlers == STEP / 4) and 1 or 0
