-- Finds a run, for the usual paths that serve those with at most one row.
--
-- Returns its session's key and its stored records.Run, or nil for an unknown run. If it has
-- exactly one row, that row's key and request_id follow.
return function(tenant, run_id)
  local session_id = redis.call('HGET', keys.runs { tenant = tenant }, run_id)
  if not session_id then return nil end
  local session = keys.session { tenant = tenant, session_id = session_id }
  local stored = redis.call(
    'HMGET',
    session,
    records.Run.field { run_id = run_id },
    records.NthRow.field { run_id = run_id, ordinal = '1' }
  )
  local run, first = stored[1], stored[2]
  if not (run and first and records.Run.read(run, 'rows') == 1) then return session, run end
  local request_id = records.NthRow.read(first, 'request_id')
  local row_id = records.RowId.encode {
    requested = records.NthRow.read(first, 'requested'),
    run_id = run_id,
    request_id = request_id,
  }
  return session, run, keys.row { tenant = tenant, row_id = row_id }, request_id
end
