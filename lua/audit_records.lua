-- Checks runs, requests, questions, answers and events against the rows, and that they are indexed.
--
-- ARGV   '1' to repair, tenant, the name of the records' key, then their ids
-- Reply  findings, and last how many ids were checked
--#include allow_when_full
--#include findings
--#include deliveries
local STEP = 100
local tenant, work, audits = tenant_of(ARGV[2]), 0, {}

local function renumber(run, ids)
  for place, id in ipairs(ids) do
    local request = get_request(tenant, run.session, sub(id, ROW_REQUEST))
    local entry, at = find_entry(request, run.id)
    if entry then replace_entry(request, at, sub(entry, 1, -3) .. to_ordinal(place)) end
  end
  run.total = #ids
  if #ids == 0 and run.status == WAITING then end_run(run, FAILED, 'RowsDeleted', now()) end
end

function audits.run(run_id)
  local run = get_run(tenant, run_id)
  if not run then return end
  local shelf, part = run_places(run.stored)
  if shelf then
    require_member(shelf, shelf_member(run, run.stored), 'a run is not in its index')
  end
  require_member(tenant_key(tenant, 'sessions'), session_member(run, part),
    "a run is not in its session's index")
  if redis.call('HEXISTS', partition_key('tenants'), tenant.id) == 0 then
    found('a tenant is not registered, and has no row that names it', run.key, true)
  end

  local kept, open, holds = {}, 0, 0
  for _, id in ipairs(row_ids(run.key)) do
    local row = redis.call('HGET', tenant.rows .. id, 'row')
    if row then
      kept[#kept + 1] = id
      if is_open_row(row) then open = open + 1 end
    else
      found('a run lists a row that is gone', tenant.rows .. id)
      mend('LREM', run.key, 1, id)
    end
    local question = question_of(get_request(tenant, run.session, sub(id, ROW_REQUEST)))
    if row and question.held and question.source == run.id then holds = holds + 1 end
  end
  work = work + run.total
  if open ~= run.open or holds ~= run.holds then found("a run's counts are wrong", run.key) end
  run.open, run.holds = open, holds
  if open > 0 and run.status > WAITING then
    found('a closed run has an open row', run.key)
    run.status, run.stamp = WAITING, NEVER
  end
  if #kept ~= run.total then renumber(run, kept) end
  if run.open == 0 and run.total > 0 and run.stamp == NEVER then run.stamp = now() end
end

function audits.requests(id)
  local request = request_by_id(tenant, id)
  local head = head_of(request.entries)
  for _, listing in ipairs(head and listings(tenant, head) or {}) do
    require_member(listing, row_id(request, head), 'a head is not in its listing')
  end
  for at = #request.entries - ENTRY + 1, 1, -ENTRY do
    local key = tenant.rows .. row_id(request, sub(request.entries, at, at + ENTRY - 1))
    if redis.call('HEXISTS', key, 'row') == 0 then
      found('a logical request has an entry for a row that is gone', key)
      replace_entry(request, at, '')
    end
    work = work + 1
  end
end

local function is_scheduled(request)
  local member, session = tenant.id .. request.session, request.session
  if redis.call('HEXISTS', session_key(tenant, session), 'lease') == 1 then
    require_member(partition_key('leases'), member, 'a lease is not in its index')
    return true
  end
  for _, contender in ipairs(contenders(tenant, session)) do
    if contender == request then
      return redis.call('ZSCORE', ready_key(queue_of(request)), member)
    end
  end
  return true
end

function audits.question(id)
  local request = request_by_id(tenant, id)
  local question, key = question_of(request), question_key(request)
  if next(question) and request.entries == '' then
    found('a question has no row', key)
    if repairs and question.delivery then drop_delivery(request) end
    return mend('DEL', key, response_key(request))
  end
  if question.answer_digest and redis.call('EXISTS', response_key(request)) == 0 then
    found("a question's answer is lost", key, true)
  end
  if not question.delivery then return end
  local is_counted = question.delivery == 'failed'
      and redis.call('ZSCORE', tenant_key(tenant, 'failed'), question.failed_at .. id)
    or redis.call('SISMEMBER', tenant_key(tenant, 'queued'), id) == 1
  local queue = queue_key(tenant, request.session, question.outcome)
  if not (is_counted and redis.call('ZSCORE', queue, request.name) and is_scheduled(request)) then
    found('a delivery is not in its queues', key)
    if repairs then
      index_delivery(request)
      schedule(tenant, request.session)
    end
  end
end

function audits.response(id)
  local request = request_by_id(tenant, id)
  local key = response_key(request)
  if not question_of(request).answer_digest and redis.call('EXISTS', key) == 1 then
    found('an answer has no question', key)
    mend('DEL', key)
  end
end

function audits.event(id)
  local key = tenant_key(tenant, 'event', id)
  if redis.call('EXISTS', key) == 1 and redis.call('EXISTS', tenant.rows .. id) == 0 then
    found('a request event has no row', key)
    mend('DEL', key)
  end
end

local checked = 0
while checked + 4 <= #ARGV and work < STEP do
  audits[ARGV[3]](ARGV[checked + 4])
  checked, work = checked + 1, work + 1
end
if repairs then commit() end
findings[#findings + 1] = checked
return findings
