-- Writes a run with its request events and rows.
--
-- ARGV     token, tenant, tenant's name, run, '1' if an answer started that run, session, workflow,
--          workflow's fingerprint, checkpoint or '', '1' to deliver, seconds and microseconds to
--          the deadline or '', the calling handler's session and lease or '', then for each
--          request: id, form, content digest, deadline or '', end of the row, event
-- Reply    the rows, and the events too if the run had been published before
-- Refusals lease_lost, run_closed, other_run, erased;
--          with the request's index: other_content, handed
--#include once
--#include refuse
--#include insert_row
--#include row_format
--#include deliveries
--#include feed
local fingerprint, tenant_name, run_id, is_response_run, session, workflow, workflow_fingerprint,
  checkpoint, deliver, seconds, micros, lease_session, lease = unpack(ARGV, 2, 14)
local FIRST, FIELDS = 15, 6
local tenant = tenant_of(fingerprint)
local run, requests = get_run(tenant, run_id), {}
for i = FIRST, #ARGV, FIELDS do requests[#requests + 1] = get_request(tenant, session, ARGV[i]) end

local function fields_of(n)
  return unpack(ARGV, FIRST + (n - 1) * FIELDS + 1, FIRST + n * FIELDS - 1)
end

local function repeated()
  if not run then return refuse('erased') end
  if run.total ~= #requests then return refuse('other_run') end
  local rows, events = {}, {}
  for n, request in ipairs(requests) do
    local entry = find_entry(request, run_id)
    local _, digest = fields_of(n)
    rows[n] = entry and is_published(entry) and question_of(request).digest == digest
      and row_of(request, entry)
    if not rows[n] then return refuse('other_run') end
    events[n] = event_of(request, entry)
  end
  return { rows, events }
end

local function run_refusal()
  local is_over = run and run.status > WAITING and run.total == 0
  if lease ~= '' and redis.call('HGET', session_key(tenant, lease_session), 'lease') ~= lease
    or is_response_run == '1' and (not run or is_over) then
    return refuse('lease_lost')
  end
  if run and run.session ~= session then return refuse('other_run') end
  if is_over then return refuse('run_closed') end
end

local function request_refusal()
  for n, request in ipairs(requests) do
    local question, _, digest = question_of(request), fields_of(n)
    if next(question) and question.digest ~= digest then return refuse('other_content', n - 1) end
    if question.outcome == ANSWER and question.handed then return refuse('handed', n - 1) end
  end
end

-- The packed mark of a new row, if its request is already answered.
local function answer_mark(request)
  local question = request.question
  if question.outcome == ANSWER then
    return pack_time(question.answered_at) .. pack_run(question.response_run)
  end
  local marked = newest_marked(request.entries)
  local row = marked and row_of(request, marked)
  return row and row_mark(row)
end

-- Publishing on the run that an answer started means that the answer has been acted on.
local function deliver_origin(origin)
  local request = get_request(tenant, session, origin)
  if question_of(request).response_run ~= run_id then return end
  update_question(request, { status = 'Delivered', handed = '1' })
  if not request.question.delivery then return end
  end_delivery(request, 'Delivered')
  local key = session_key(tenant, session)
  if redis.call('HGET', key, 'leased') == origin then redis.call('HDEL', key, 'leased') end
  schedule(tenant, session)
end

local function write_row(request, form, digest, deadline, row_end, event)
  local question, stamp = request.question, now()
  if not question.digest then
    if deadline == '' then deadline = seconds ~= '' and now(seconds, micros) or NEVER end
    update_question(request,
      { form = form, digest = digest, deadline = deadline, deliver = deliver })
  end
  local mark, requested_at = answer_mark(request), pack_time(stamp)
  local expired = question.outcome == EXPIRATION
  local row = ROW_HEADER .. (expired and requested_at or NOTHING) .. (mark or NOTHING .. NOTHING)
    .. requested_at .. pack_time(question.deadline) .. row_end
  local flags = char(expired and EXPIRED or OPEN) .. (mark and '11' or '10')
  local entry = insert_row(run, request,
    flags .. workflow_fingerprint .. stamp .. run_id .. question.deadline, row)
  redis.call('SET', tenant_key(tenant, 'event', row_id(request, entry)), event)
  if expired then run.stamp = stamp else announce('p', request, entry) end
  if mark and not question.delivery then watch_idle_rows(request) end
  return row
end

local function write()
  redis.call('HSET', partition_key('tenants'), fingerprint, tenant_name)
  if checkpoint ~= '' then
    redis.call('HSET', session_key(tenant, session), 'checkpoint', checkpoint)
  end
  run = run or new_run(tenant, run_id, session, workflow, '')
  local rows = {}
  for n, request in ipairs(requests) do rows[n] = write_row(request, fields_of(n)) end

  local origin = run_origin(run)
  if origin ~= '' then deliver_origin(origin) end
  if run.open == 0 then wake_sweepers() end
  commit_rows()
  return { rows }
end

return once(function()
  return run_refusal() or run and run.total > 0 and repeated() or request_refusal() or write(), ''
end, repeated)
