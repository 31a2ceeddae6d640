-- Restores runs, each whole. One that exists is left as it is.
--
-- ARGV   token, then for each run: tenant, tenant's name, run, session, workflow, origin, status,
--        error, stamp, session's checkpoint, number of rows; and for each row: request, entry,
--        row, event or '', answer or '', number of fields of its question, and those in pairs
-- Reply  how many runs were new
--#include once
--#include insert_row
--#include deliveries
local DELIVERY_FIELDS = { 'delivery', 'number', 'attempts', 'failed_at', 'error' }
local position = 1

local function take(count)
  position = position + count
  return unpack(ARGV, position - count + 1, position)
end

local function take_row()
  local name, entry, packed, event, answer, size = take(6)
  local question = {}
  for _ = 1, tonumber(size) do
    local field, value = take(2)
    question[field] = value
  end
  return {
    name = name, entry = entry, packed = packed, event = event, answer = answer,
    question = question,
  }
end

local function restore_delivery(request, delivery)
  local key = session_key(request.tenant, request.session)
  delivery.due = now_ms()
  update_question(request, delivery)
  if tonumber(redis.call('HGET', key, 'sequence') or 0) < tonumber(delivery.number) then
    redis.call('HSET', key, 'sequence', delivery.number)
  end
  index_delivery(request)
  hold_source(request, request.question.outcome == ANSWER or request.question.handed ~= nil)
  schedule(request.tenant, request.session)
end

-- Every run of a request brings the question. Its delivery comes with the run that it holds.
local function restore_question(run, request, given, answer)
  local question, delivery = question_of(request), {}
  for _, field in ipairs(DELIVERY_FIELDS) do delivery[field], given[field] = given[field], nil end
  if not next(question) or given.outcome and not question.outcome then
    update_question(request, given)
    if answer ~= '' then redis.call('SET', response_key(request), answer) end
  end
  if delivery.delivery then
    if question.source == run.id and given.source == run.id and not question.delivery then
      restore_delivery(request, delivery)
    end
  elseif question.outcome == ANSWER then
    watch_idle_rows(request)
    if question.deliver == '0' then watch_idle(run.tenant, question.response_run) end
  end
end

local function restore_run()
  local fingerprint, name, id, session, workflow, origin, status, error_text, stamp = take(9)
  local checkpoint, size = take(2)
  local tenant, rows = tenant_of(fingerprint), {}
  for i = 1, tonumber(size) do rows[i] = take_row() end
  if get_run(tenant, id) then return 0 end

  redis.call('HSET', partition_key('tenants'), fingerprint, name)
  if checkpoint ~= '' then
    redis.call('HSETNX', session_key(tenant, session), 'checkpoint', checkpoint)
  end
  local run = new_run(tenant, id, session, workflow, origin)
  for _, row in ipairs(rows) do
    local request = get_request(tenant, session, row.name)
    local entry = insert_row(run, request, row.entry, row.packed)
    if row.event ~= '' then
      redis.call('SET', tenant_key(tenant, 'event', row_id(request, entry)), row.event)
    end
    if next(row.question) then restore_question(run, request, row.question, row.answer) end
  end
  end_run(run, tonumber(status), error_text, stamp)
  return 1
end

return once(function()
  local count = 0
  while position < #ARGV do count = count + restore_run() end
  commit_rows()
  return tostring(count)
end)
