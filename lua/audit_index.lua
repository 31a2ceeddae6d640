-- Checks that some members of an index have a reason to be there.
local records = require('records')
local findings, listings, requests = require('findings'), require('listings'), require('requests')
local runs, sessions = require('runs'), require('sessions')
local belongs = {}

-- `name` has a run and a request.
local function find_row(name, index)
  if not name then return nil end
  name.tenant = index.tenant
  local row = runs.locate(name) and requests.row_of(name, name.run_id)
  return row and row.body and row
end

local function is_among(key, row, listing)
  for _, own in ipairs(listings.keys_of(row, listing)) do
    if own == key then return true end
  end
end

function belongs.pending(member, index)
  local row = find_row(records.RowId.decode(member), index)
  local head = row and not row.closed and (row.has_siblings and requests.head(row) or row)
  return head and head.row_id == member and is_among(index.key, head, listings.state_of(head))
end

belongs.answered = belongs.pending

function belongs.history(member, index)
  local row = find_row(records.RowId.decode(member), index)
  return row
    and row.row_id == member
    and require('history').decision_of(row)
    and is_among(index.key, row, Listing.HISTORY)
end

function belongs.expiry(member)
  local due = records.Due.decode(member)
  local row = due and find_row(records.RowId.decode(due.row_id), due)
  return row and not row.closed and records.Due.encode(row) == member
end

function belongs.siblings(member, index)
  local name = records.RequestName.decode(index.tenant .. index.id)
  local row = name and records.Sibling.decode(member, name)
  return row and sessions.call('HGET', row, records.Sibling.field(row)) == member
end

local function dated_run(member)
  local name = records.DatedRun.decode(member)
  local run = name and runs.find(name)
  if run and run.rows == 1 then runs.rows(run) end
  return run and records.DatedRun.encode(run) == member and run
end

function belongs.stranded(member)
  local run = dated_run(member)
  return run and runs.is_stranded(run)
end

function belongs.closed(member)
  local run = dated_run(member)
  return run and not runs.is_live(run)
end

function belongs.idle(member)
  local name = records.RunName.decode(member)
  return name and runs.find(name)
end

function belongs.runs(run_id, index) return runs.find { tenant = index.tenant, run_id = run_id } end

function belongs.tenants(tenant)
  return redis.call('EXISTS', keys.runs { tenant = tenant }) == 1
    or require('erasure').has_listings(tenant, '')
end

function belongs.leases(member) return require('leases').find(member) end

function belongs.turns(tenant, index)
  return redis.call('EXISTS', keys.ready { tenant = tenant, handler = index.id }) == 1
end

local function delivery_of(name) return name and sessions.read(name, records.Delivery) end

local function is_counted_there(name, member, index)
  local delivery = delivery_of(name)
  if not delivery then return false end
  local key, own = require('deliveries').place_of(delivery)
  return key == index.key and own == member
end

function belongs.queued(member, index)
  return is_counted_there(records.RequestName.decode(member), member, index)
end

belongs.untaken = belongs.queued

function belongs.failed(member, index)
  return is_counted_there(records.FailedEntry.decode(member, index), member, index)
end

function belongs.ready(member, index)
  local delivery = delivery_of(records.RequestName.decode(member))
  return delivery and require('ready').handler_of(delivery) == index.id
end

function belongs.parked(member)
  local delivery = delivery_of(records.ParkedEntry.decode(member))
  return delivery and records.ParkedEntry.encode(delivery) == member
end

function belongs.queue(member, index)
  local delivery =
    delivery_of(records.QueueEntry.decode(member, { tenant = index.tenant, session_id = index.id }))
  return delivery and require('queues').entry_of(delivery) == member
end

return function(index)
  findings.repairs = index.repairs
  for _, member in ipairs(index.members) do
    -- The member may have left in good order since the caller saw it.
    if
      not belongs[index.name](member, index)
      and redis.call(index.is_hash and 'HGET' or 'ZSCORE', index.key, member)
      and findings.note('an index has a member that does not belong', index.key)
    then
      redis.call(index.is_hash and 'HDEL' or 'ZREM', index.key, member)
    end
  end
  return findings.all
end
