-- Checks that each row has its run, its entry, its place in the expiry set and its event.
--
-- ARGV   '1' to repair, then for each row: tenant, tenant's name, session, workflow, request, entry
-- Reply  findings
--#include allow_when_full
--#include findings
--#include insert_row
--#include row_format

local function audit(fingerprint, tenant_name, session, workflow, name, given)
  local tenant = tenant_of(fingerprint)
  local request = get_request(tenant, session, name)
  local id, run_id = row_id(request, given), entry_run(given)
  local key = tenant.rows .. id
  local row = redis.call('HGET', key, 'row')
  if not row then return end

  if redis.call('HEXISTS', partition_key('tenants'), fingerprint) == 0 then
    found('a tenant is not registered', partition_key('tenants'))
    mend('HSET', partition_key('tenants'), fingerprint, tenant_name)
  end
  local run = get_run(tenant, run_id)
  if not run then
    found("a row's run is missing", key)
    run = new_run(tenant, run_id, session, workflow, '')
    run.open = 1 -- not stranded while its rows come back; the next pass counts them
  end
  local place = redis.call('LPOS', run.key, id)
  if not place then found('a row is not listed by its run', key) end
  local ordinal = place and to_ordinal(place) or append_row(run, id, is_open_row(row))

  -- The marks come from the row as it is now: it may have changed since the caller read it.
  local entry, at = find_entry(request, run_id)
  local state = byte(entry and not is_open(entry) and entry or given)
  if is_open_row(row) then state = OPEN end
  local expected = char(state, byte(given, 2)) .. (is_marked_row(row) and '1' or '0')
    .. sub(given, 4) .. ordinal
  if entry ~= expected then
    found("a row's entry in its logical request is missing or wrong", key)
    if entry then replace_entry(request, at, '') end
    insert_entry(request, expected)
  end

  local member = state == OPEN and deadline_member(request, expected)
  if member then require_member(EXPIRY, member, 'an open row is not in the expiry set') end
  if is_published(expected) and redis.call('EXISTS', tenant_key(tenant, 'event', id)) == 0 then
    found("a row's request event is lost", key, true)
  end
end

for i = 2, #ARGV, 6 do audit(unpack(ARGV, i, i + 5)) end
if repairs then commit() end
return findings
