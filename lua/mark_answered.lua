-- Marks every open row of a logical request, and replies how many.
local relist = require('relist')

local function mark_request(call)
  local outcomes, open_rows = require('outcomes'), require('requests').open_rows(call)
  local count, head = require('marks').apply(open_rows, call.mark), open_rows[#open_rows]
  if head and (head.is_published or head.has_siblings) then outcomes.note_mark(head) end
  return count
end

return function(call)
  local only = redis.call('HGET', keys.session(call), records.OnlyRow.field(call))
  if not only then return 0 end
  if only == codes.SEVERAL or records.OnlyRow.read(only, 'is_published') then
    return mark_request(call)
  end

  local requested, run_id, workflow = records.OnlyRow.read(only, 'requested', 'run_id', 'workflow')
  local row_id =
    records.RowId.encode { requested = requested, run_id = run_id, request_id = call.request_id }
  local key = keys.row { tenant = call.tenant, row_id = row_id }
  local row = redis.call('HMGET', key, 'row', 'mark', 'closed', 'routing')
  if not row[1] or row[3] then return 0 end
  local earlier = row[2]
  redis.call(
    'HSET',
    key,
    'mark',
    earlier and require('marks').keep_first_time(call.mark, earlier) or call.mark
  )
  if not earlier then
    relist(call.tenant, row[4], workflow, row_id, Listing.PENDING, Listing.ANSWERED)
  end
  return 1
end
