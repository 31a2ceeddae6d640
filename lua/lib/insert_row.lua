-- Adds a row to its hash, its run, its logical request and the indexes, and saves the run.
--
-- `only` is the request's records.OnlyRow so far. Further arguments are fields and values to
-- write to the session as well.
local relist, writes = require('relist'), require('writes')
local new_deadlines

-- Workers sleep until the earliest deadline, so only a new earliest one concerns them.
local function wake_if_earliest()
  local earliest = redis.call('ZRANGE', keys.expiry(), '0', '0')[1]
  if earliest and new_deadlines[earliest] then require('wake').sweepers() end
  new_deadlines = nil
end

return function(run, row, only, ...)
  local event, row_id = row.event, records.RowId.encode(row)
  row.ordinal, row.row_id = run.rows == 0 and '1' or tostring(run.rows + 1), row_id
  local key = keys.row(row)
  if not event then
    redis.call('HSET', key, 'row', row.body)
  elseif #event <= codes.SMALL_BYTES then
    redis.call('HSET', key, 'row', row.body, 'event', event)
  else
    redis.call('HSET', key, 'row', row.body, 'event', '', 'large_event', event)
  end
  if row.mark then redis.call('HSET', key, 'mark', row.mark) end
  if row.closed then redis.call('HSET', key, 'closed', row.closed) end
  if row.routing then require('routing').keep_on_row(row) end

  if run.rows > 0 or row.closed then require('runs').make_room(run, row) end
  run.rows, run.open = run.rows + 1, run.open + (row.closed and 0 or 1)
  if run.status == Status.RUNNING then run.status = Status.WAITING end
  redis.call(
    'HSET',
    keys.session(row),
    records.Run.field(row),
    records.Run.encode(run),
    records.NthRow.field(row),
    records.NthRow.encode(row),
    records.OnlyRow.field(row),
    only and codes.SEVERAL or records.OnlyRow.encode(row),
    ...
  )

  if only then
    require('siblings').add(row, only)
  elseif not row.closed then
    relist(
      row.tenant,
      row.routing,
      row.workflow,
      row_id,
      nil,
      row.mark and Listing.ANSWERED or Listing.PENDING
    )
  end
  if row.closed or row.deadline == codes.NEVER then return end
  local due = records.Due.encode(row)
  writes.defer('ZADD', keys.expiry(), '0', due)
  if not new_deadlines then
    new_deadlines, writes.at_end[#writes.at_end + 1] = {}, wake_if_earliest
  end
  new_deadlines[due] = true
end
