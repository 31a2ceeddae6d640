-- Deliveries waiting for their turn.
--
-- A session has a queue of answers and one of expiries, numbered from one sequence. Unless it is
-- leased, it stands in the `ready` set of the kind and workflow of the delivery that may go next.
--#include runs
--#include questions
--#include clock
--#include wake
local WORKFLOW_WIDTH = 12

local function queue_key(tenant, session, kind) return tenant_key(tenant, kind, session) end

local function ready_key(kind, workflow) return partition_key('ready:' .. kind .. ':' .. workflow) end

-- The first delivery of a kind, and its number.
local function next_in_line(tenant, session, kind)
  local queue = queue_key(tenant, session, kind)
  while true do
    local first = redis.call('ZRANGE', queue, '0', '0', 'WITHSCORES')
    if not first[1] then return nil end
    local request = get_request(tenant, session, first[1])
    if question_of(request).delivery then return request, tonumber(first[2]) end
    redis.call('ZREM', queue, first[1]) -- its question was deleted by hand
  end
end

-- The answer and the expiry that may go next. An answer may pass an expiry that nobody has taken.
local function contenders(tenant, session)
  local answer, answer_number = next_in_line(tenant, session, ANSWER)
  local expiry, expiry_number = next_in_line(tenant, session, EXPIRATION)
  if answer and expiry then
    if answer_number < expiry_number then expiry = nil
    elseif expiry.question.handed then answer = nil end
  end
  return answer and answer.question.delivery == 'queued' and answer,
    expiry and expiry.question.delivery == 'queued' and expiry
end

-- Brings the ready sets in line with the session's queues and lease.
local function schedule(tenant, session)
  local key, member = session_key(tenant, session), tenant.id .. session
  local state = redis.call('HMGET', key, ANSWER, EXPIRATION, 'lease')
  local offers = state[3] and {} or { contenders(tenant, session) }
  for i, kind in ipairs { ANSWER, EXPIRATION } do
    local question = offers[i] and offers[i].question
    if state[i] then redis.call('ZREM', ready_key(kind, state[i]), member) end
    if question then
      redis.call('ZADD', ready_key(kind, question.queue), question.due, member)
      redis.call('HSET', key, kind, question.queue)
      wake_claimers()
    elseif state[i] then
      redis.call('HDEL', key, kind)
    end
  end
end

local wanted_workflows

-- Whether a running worker has a handler for this workflow's expiries.
local function expiry_is_wanted(workflow)
  if not wanted_workflows then
    wanted_workflows = {}
    local offers = redis.call('ZRANGE', partition_key('workers'), now_ms(), '+inf', 'BYSCORE')
    for _, offer in ipairs(offers) do wanted_workflows[sub(offer, 1, WORKFLOW_WIDTH)] = true end
  end
  return wanted_workflows[workflow]
end

-- Keeps the run that the outcome came through from being purged, or lets it go.
local function hold_source(request, held)
  local question = question_of(request)
  if (question.held ~= nil) == held then return end
  local run = get_run(request.tenant, question.source)
  if run then run.holds = math.max(run.holds + (held and 1 or -1), 0) end
  update_question(request, { held = held and '1' })
end

local function untaken_member(request) return request.tenant.id .. request.id end

-- Puts a delivery that its question describes into its queue and indexes.
local function index_delivery(request)
  local tenant, question = request.tenant, request.question
  redis.call('ZADD', queue_key(tenant, request.session, question.outcome), question.number,
    request.name)
  if question.delivery == 'failed' then
    redis.call('ZADD', tenant_key(tenant, 'failed'), '0', question.failed_at .. request.id)
  else
    redis.call('SADD', tenant_key(tenant, 'queued'), request.id)
  end
  if question.outcome == EXPIRATION and not question.handed then
    redis.call('ZADD', partition_key('untaken'), 'NX', question.due, untaken_member(request))
  end
end

-- Queues the request's outcome. One that is in the queue already keeps its place.
local function enqueue(request)
  local tenant, question = request.tenant, request.question
  if question.failed_at then
    redis.call('ZREM', tenant_key(tenant, 'failed'), question.failed_at .. request.id)
  end
  update_question(request, {
    delivery = 'queued', due = now_ms(), attempts = false, failed_at = false,
    number = question.number
      or redis.call('HINCRBY', session_key(tenant, request.session), 'sequence', 1),
  })
  index_delivery(request)
  if question.outcome == ANSWER or expiry_is_wanted(question.queue) then
    hold_source(request, true)
  end
  schedule(tenant, request.session)
end

-- Records the outcome with the row that it came through. The tenth value of a row is its workflow.
local function record_outcome(request, entry, json, fields)
  fields.source, fields.queue = entry_run(entry), sub(entry, 4, 15)
  fields.workflow = cjson.decode(json)[10]
  update_question(request, fields)
  if request.question.deliver ~= '0' then enqueue(request) end
end
