-- Closes the rows whose deadline has come, earliest first.
--
-- With `settles`, some of their runs are closed at once instead of being left stranded.
-- Returns their bodies and marks, each one's records.RowName, and whether more may be due.
local relist, writes = require('relist'), require('writes')
local MOST_UNUSUAL = 50 -- in one step: each costs several times what the others do

return function(stamp, limit, settles)
  local members =
    redis.call('ZRANGE', keys.expiry(), '-', '(' .. stamp .. codes.END, 'BYLEX', 'LIMIT', 0, limit)
  local bodies, marks, names, count, done, unusual = {}, {}, {}, 0, 0, 0
  if members[2] then require('gather')() end
  local call, defer, stranded = redis.call, writes.defer, keys.stranded()
  while done < #members and unusual < MOST_UNUSUAL do
    done = done + 1
    local member = members[done]
    local tenant, ordinal, workflow, row_id =
      records.Due.read(member, 'tenant', 'ordinal', 'workflow', 'row_id')
    local key = tenant and keys.row { tenant = tenant, row_id = row_id }
    local row = key and call('HMGET', key, 'row', 'mark', 'closed', 'linked', 'routing')
    if row and row[1] and not row[3] then
      local run_id, way = records.RowId.read(row_id, 'run_id'), nil
      if row[4] or records.Due.read(member, 'is_published') then
        way = require('expire_linked')({
          tenant = tenant,
          session_id = false,
          request_id = records.RowId.read(row_id, 'request_id'),
          run_id = run_id,
          row_id = row_id,
          ordinal = ordinal,
          workflow = workflow,
          body = row[1],
          mark = row[2],
          routing = row[5],
        }, stamp, settles)
      end
      if way == 'in general' then unusual = unusual + 1 end
      if not way then
        call('HSET', key, 'closed', stamp)
        relist(tenant, row[5], workflow, row_id, row[2] and Listing.ANSWERED or Listing.PENDING)
        local run = records.DatedRun.encode { stamp = stamp, tenant = tenant, run_id = run_id }
        defer('ZADD', stranded, '0', run)
      end
      count = count + 1
      bodies[count], marks[count] = row[1], row[2]
      names[count] = records.RowName.encode { tenant = tenant, run_id = run_id, ordinal = ordinal }
    end
  end
  if done > 0 then call('ZREMRANGEBYRANK', keys.expiry(), 0, done - 1) end
  return bodies, marks, names, #members == limit or done < #members
end
