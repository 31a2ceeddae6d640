-- Reads some fields of each row of a run. For the inbox, only while the run waits.
local read_columns = require('read_columns')

return function(call)
  local run_id, values = call.run_id, {}
  call.session_id = redis.call('HGET', keys.runs(call), run_id)
  if not call.session_id then return values end
  local session, first = keys.session(call), records.NthRow.field { run_id = run_id, ordinal = '1' }
  local found = redis.call('HMGET', session, records.Run.field(call), first)
  local run = table.remove(found, 1)
  if not run or call.only_waiting and records.Run.read(run, 'status') ~= Status.WAITING then
    return values
  end

  local size = records.Run.read(run, 'rows')
  if size > 1 then found = require('runs').nth_rows(call, size) end
  local row_ids = {}
  for n = 1, #found do
    local row = found[n]
    row_ids[#row_ids + 1] = row
        and records.RowId.encode {
          requested = records.NthRow.read(row, 'requested'),
          run_id = run_id,
          request_id = records.NthRow.read(row, 'request_id'),
        }
      or nil
  end
  read_columns(values, call.tenant, row_ids, call.columns)
  return values
end
