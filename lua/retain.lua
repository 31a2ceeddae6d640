-- One step of retention: drops expiries that nobody took, closes idle runs, purges closed ones.
--
-- A worker that was given no retention keeps at least as much as any other was given.
local records = require('records')
local budget, clock = require('budget'), require('clock')
local idle, runs, sessions = require('idle'), require('runs'), require('sessions')
local MOST_EXPIRIES, MOST_IDLE, RECHECK = 25, 25, 1e6

local function retention_for(call)
  local retention = require('retention')
  if not call.is_given then return math.max(call.retention, retention.longest()) end
  retention.record(call.retention)
  return call.retention
end

local function oldest(key, cutoff, count)
  return redis.call('ZRANGE', key, '-inf', cutoff, 'BYSCORE', 'LIMIT', 0, count)
end

local function drop_untaken(cutoff)
  local members = oldest(keys.untaken(), cutoff, MOST_EXPIRIES)
  for _, member in ipairs(members) do
    local name = records.RequestName.decode(member)
    local delivery = name and sessions.read(name, records.Delivery)
    if not (delivery and require('queues').is_passable(delivery)) then
      redis.call('ZREM', keys.untaken(), member)
    elseif require('workers').want(delivery) then
      redis.call('ZADD', keys.untaken(), clock.micros + RECHECK, member)
    else
      require('deliveries').drop(delivery)
    end
  end
  return #members == MOST_EXPIRIES
end

-- A run is looked at again after its last deadline, or when another of its requests has ended.
local function close_idle(cutoff, stamp)
  local members = oldest(keys.idle(), cutoff, MOST_IDLE)
  for _, member in ipairs(members) do
    if budget.is_spent() then return true end
    local name = records.RunName.decode(member)
    local run = name and runs.find(name)
    local all_rows = run and runs.is_live(run) and runs.rows(run)
    local is_done, last_deadline = idle.is_done(all_rows or {})
    redis.call('ZREM', keys.idle(), member)
    if all_rows and is_done and last_deadline then
      idle.watch(run, math.max(last_deadline, clock.micros + RECHECK))
    elseif all_rows and is_done then
      require('closing').settle_run(run, all_rows, stamp)
    end
    budget.spend(all_rows and #all_rows + 1 or 1)
  end
  return #members == MOST_IDLE
end

return function(call)
  require('producers').forget_old(clock.seconds)
  local retention = retention_for(call)
  if retention >= codes.FOREVER then return false end
  local cutoff, stamp = clock.micros - retention, (clock.after(0, -retention))
  local has_expiries = drop_untaken(cutoff)
  local has_idle = close_idle(cutoff, stamp)
  local _, has_closed = require('purging')(stamp, budget.ROWS)
  return has_expiries or has_idle or has_closed
end
