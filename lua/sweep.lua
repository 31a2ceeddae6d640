-- One step of a worker's round: takes back lapsed leases, expires rows, closes stranded runs.
--
-- Refusal: unregistered, if the namespace's format record is not the worker's
local records = require('records')
local budget, clock = require('budget'), require('clock')
local workers, writes = require('workers'), require('writes')
local LAPSE = {
  name = 'LeaseLost',
  text = 'LeaseLost: the worker stopped renewing its lease',
  has_lapsed = true,
}
local MOST_LEASES, MOST_PARKED, MOST_ROWS = 12, 25, 50

local function take_back_leases()
  local lapsed =
    redis.call('ZRANGE', keys.leases(), 0, clock.score, 'BYSCORE', 'LIMIT', 0, MOST_LEASES)
  for _, member in ipairs(lapsed) do
    local lease = require('leases').find(member)
    if lease then
      require('attempts').finish(lease, LAPSE)
    else
      redis.call('ZREM', keys.leases(), member)
    end
  end
end

-- Offers what waited for an expiry that no worker wants any more. Returns whether more may wait.
local function unpark(handlers)
  local bound = '-'
  for _ = 1, MOST_PARKED do
    local member = redis.call('ZRANGE', keys.parked(), bound, '+', 'BYLEX', 'LIMIT', 0, 1)[1]
    if not member then return false end
    local entry = records.ParkedEntry.decode(member)
    if entry and workers.handlers(handlers)[entry.parked] then
      bound = '(' .. entry.parked .. codes.END .. codes.END
    else
      redis.call('ZREM', keys.parked(), member)
      local delivery = entry and require('sessions').read(entry, records.Delivery)
      if delivery then require('queues').schedule(delivery) end
    end
  end
  return bound == '-'
end

local function settle_any(tenant, run_id, stamp)
  local runs = require('runs')
  local run = runs.find { tenant = tenant, run_id = run_id }
  local all_rows = run and runs.rows(run)
  if not (run and runs.is_stranded(run) and run.stamp == stamp) then return false end
  budget.spend(run.rows)
  require('closing').settle_run(run, all_rows, clock.stamp)
  return true
end

local function settle(tenant, run_id, stamp)
  local session, run, key = require('lone_run')(tenant, run_id)
  local row = key
    and records.Run.read(run, 'status') == Status.WAITING
    and redis.call('HMGET', key, 'closed', 'mark', 'cancelled')
  if not row or row[1] ~= stamp or row[3] then return settle_any(tenant, run_id, stamp) end
  require('settle_lone')({ tenant = tenant, run_id = run_id }, session, run, row[2])
  return true
end

local function time_until_sweep()
  writes.finish()
  if redis.call('EXISTS', keys.stranded()) == 1 then return 0 end
  local deadline =
    records.Due.read(redis.call('ZRANGE', keys.expiry(), '0', '0')[1] or codes.NEVER, 'deadline')
  local deadline_in = #deadline == #codes.NEVER and require('times').micros(deadline) - clock.micros
    or 0
  return require('time_until')(keys.leases(), math.max(deadline_in, 0))
end

return function(call)
  if redis.call('GET', keys.format_record) ~= call.record then return nil, 'unregistered' end
  workers.register(call.worker, call.handlers, call.lifetime)
  take_back_leases()
  local has_parked = unpark(call.handlers)
  budget.spend(#require('expiry')(clock.stamp, MOST_ROWS, true) / 2)
  budget.visit_runs(keys.stranded(), codes.NEVER, budget.ROWS, settle)
  local sweep_in = time_until_sweep()
  return { sweep_in = has_parked and 0 or sweep_in, ready_in = require('ready_in')(call.handlers) }
end
