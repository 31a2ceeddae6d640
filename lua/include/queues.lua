-- Deliveries waiting for their turn.
--
-- A session has a queue of answers and one of expiries, numbered from one sequence. Unless it is
-- leased, it stands in the `ready` set, by kind and workflow, of each delivery that may go next.
--#include row_format
--#include runs
--#include questions
--#include clock
--#include wake
local LOOKAHEAD = 8

local function queue_key(tenant, session, kind) return tenant_key(tenant, kind, session) end

-- Names the handler that a delivery needs.
local function queue_of(request)
  return request.question.outcome .. ':' .. request.question.queue
end

local function ready_key(queue) return partition_key('ready:' .. queue) end

-- The first deliveries of a kind.
local function first_in_line(tenant, session, kind, count)
  local queue, line = queue_key(tenant, session, kind), {}
  for _, name in ipairs(redis.call('ZRANGE', queue, 0, count - 1)) do
    local request = get_request(tenant, session, name)
    if question_of(request).delivery then
      line[#line + 1] = request
    else
      redis.call('ZREM', queue, name) -- its question was deleted by hand
    end
  end
  return line
end

-- The deliveries that may go next, in order. Expiries that nobody has taken can be passed, so these
-- are the first such expiry of each workflow, and then the first delivery that cannot be passed.
local function contenders(tenant, session)
  local last, line, seen = first_in_line(tenant, session, ANSWER, 1)[1], {}, {}
  for _, expiry in ipairs(first_in_line(tenant, session, EXPIRATION, LOOKAHEAD)) do
    local question = expiry.question
    if last and tonumber(last.question.number) < tonumber(question.number) then break end
    if question.handed then
      last = expiry
      break
    end
    if not seen[question.queue] then line[#line + 1], seen[question.queue] = expiry, true end
  end
  if last and last.question.delivery == 'queued' then line[#line + 1] = last end
  return line
end

-- Brings the ready sets in line with the session's queues and lease.
local function schedule(tenant, session)
  local key, member, offers = session_key(tenant, session), tenant.id .. session, {}
  local offered, lease = unpack(redis.call('HMGET', key, 'ready', 'lease'))
  for queue in string.gmatch(offered or '', '%S+') do
    redis.call('ZREM', ready_key(queue), member)
  end
  for i, request in ipairs(lease and {} or contenders(tenant, session)) do
    offers[i] = queue_of(request)
    redis.call('ZADD', ready_key(offers[i]), request.question.due, member)
  end
  if offers[1] then
    redis.call('HSET', key, 'ready', table.concat(offers, ' '))
    wake_claimers()
  elseif offered then
    redis.call('HDEL', key, 'ready')
  end
end

local wanted_queues

-- Whether a running worker has a handler for this expiry.
local function is_wanted(request)
  if not wanted_queues then
    wanted_queues = {}
    local offers = redis.call('ZRANGE', partition_key('workers'), now_ms(), '+inf', 'BYSCORE')
    for _, offer in ipairs(offers) do wanted_queues[string.match(offer, '%S+')] = true end
  end
  return wanted_queues[queue_of(request)]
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
  if question.outcome == ANSWER then hold_source(request, true) end
  schedule(tenant, request.session)
end

-- Records the outcome with the row that it came through.
local function record_outcome(request, entry, row, fields)
  fields.source, fields.queue = entry_run(entry), entry_workflow(entry)
  fields.workflow = row_workflow(row)
  update_question(request, fields)
  if request.question.deliver ~= '0' then enqueue(request) end
end
