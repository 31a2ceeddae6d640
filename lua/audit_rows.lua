-- Checks that each row has its run, its entry, its place in the expiry set and its event.
--
-- ARGV   '1' to repair, then for each row: tenant, tenant's name, session, workflow, request, entry
-- Reply  findings
--#include cleaning
--#include findings
--#include insert_row

local function ordinal(run, id)
  for number, listed in ipairs(row_ids(run.id, run.body)) do
    if listed == id then return to_ordinal(number - 1) end
  end
end

local function audit(fingerprint, tenant_name, session, workflow, name, given)
  local tenant = tenant_of(fingerprint)
  local request = get_request(tenant, session, name)
  local id, run_id = row_id(request, given), entry_run(given)
  local key = tenant.rows .. id
  local json = redis.call('HGET', key, 'json')
  if not json then return end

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
  local listed = sub(id, 1, 8) .. name .. END
  if not string.find(run.body, END .. listed, 1, true) then
    found('a row is not listed by its run', key)
    run.body, run.total = run.body .. listed, run.total + 1
    if sub(json, 1, 5) == '[null' then run.open = run.open + 1 end
    if run.status == RUNNING then run.status = WAITING end
  end

  -- The marks come from the row as it is now: it may have changed since the caller read it.
  local closed_at, answered_at = string.match(json, '^%[([^,]*),([^,]*)')
  local entry, at = find_entry(request, run_id)
  local state = byte(entry and not is_open(entry) and entry or given)
  if closed_at == 'null' then state = OPEN end
  local expected = char(state, byte(given, 2)) .. (answered_at == 'null' and '0' or '1')
    .. sub(given, 4)
  if not entry or sub(entry, 1, #expected) ~= expected then
    found("a row's entry in its logical request is missing or wrong", key)
    if entry then replace_entry(request, at, '') end
    insert_entry(request, expected .. ordinal(run, id))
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
