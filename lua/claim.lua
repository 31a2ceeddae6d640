-- Leases the sessions whose next delivery this worker can handle, longest waiting first.
--
-- ARGV   token (which is also the lease), lease in milliseconds, most attempts, first and longest
--        back-off in milliseconds, one fresh run id for each delivery wanted, joined;
--        then kind:workflow for each handler
-- Reply  milliseconds until the next delivery is ready; then for each delivery its tenant's name,
--        its question and, for an expiry, its row and event
--#include allow_when_full
--#include once
--#include mark_rows
--#include ready
local lease, lease_ms, most_attempts, first_backoff, longest_backoff, run_ids = unpack(ARGV, 1, 6)
local HANDLERS, RECHECK_MS, ENOUGH_BYTES = 7, 500, 2 ^ 20
local limit, bytes = #run_ids / 16, 0

local function describe(request)
  local tenant, question = request.tenant, question_of(request)
  local entry = question.outcome == EXPIRATION and find_entry(request, question.source)
  local described = describe_question(request, true)
  local event = entry and event_of(request, entry) or false
  bytes = bytes + #(event or described[4] or '')
  return {
    redis.call('HGET', partition_key('tenants'), tenant.id),
    described,
    entry and row_of(request, entry) or false,
    event,
  }
end

-- The last attempt's run is over, so the same answer starts a new one.
local function restart_answer(request, run_id)
  local question = request.question
  local run = get_run(request.tenant, question.response_run)
  if run and run.status == RUNNING then return end
  new_run(request.tenant, run_id, request.session, question.workflow, request.name)
  update_question(request, { response_run = run_id, status = 'Accepted' })
  mark_rows(request, pack_time(question.answered_at), pack_run(run_id))
end

local function begin_attempt(request, run_id)
  local tenant, session, question = request.tenant, request.session, request.question
  local attempts, key = (question.attempts or 0) + 1, session_key(tenant, session)
  update_question(request, { attempts = attempts, handed = '1' })
  if question.outcome == ANSWER then
    restart_answer(request, run_id)
  else
    hold_source(request, true)
    redis.call('ZREM', partition_key('untaken'), untaken_member(request))
  end
  -- Stored now, so that whoever finds the lease lapsed follows this worker's policy.
  if attempts < tonumber(most_attempts) then
    local backoff = first_backoff * 2 ^ math.min(attempts - 1, 30)
    redis.call('HSET', key, 'backoff', math.min(backoff, tonumber(longest_backoff)))
  end
  redis.call('HSET', key, 'lease', lease, 'leased', request.name)
  redis.call('ZADD', partition_key('leases'), now_ms() + lease_ms, tenant.id .. session)
  schedule(tenant, session)
end

local handles = {}

local function ready_sessions()
  local found = {}
  for i = HANDLERS, #ARGV do
    local key = ready_key(ARGV[i])
    local due = redis.call('ZRANGE', key, 0, now_ms(), 'BYSCORE', 'LIMIT', 0, limit, 'WITHSCORES')
    for j = 1, #due, 2 do
      found[#found + 1] = { key = key, member = due[j], due = tonumber(due[j + 1]) }
    end
    handles[ARGV[i]] = true
  end
  table.sort(found, function(a, b) return a.due < b.due end)
  return found
end

-- The delivery that this worker takes from a session, if any.
local function choose(ready)
  local member, is_preceded = ready.member, false
  local tenant, session = split_tenant(member)
  local is_leased = redis.call('HEXISTS', session_key(tenant, session), 'lease') == 1
  for _, request in ipairs(is_leased and {} or contenders(tenant, session)) do
    if handles[queue_of(request)] then
      if not is_preceded then return request end
      redis.call('ZADD', ready.key, now_ms() + RECHECK_MS, member)
      return nil
    end
    is_preceded = is_preceded or is_wanted(request)
  end
  redis.call('ZREM', ready.key, member)
end

local function claim()
  local reply, memo = { 0 }, {}
  for _, ready in ipairs(ready_sessions()) do
    local request = #memo < limit and bytes < ENOUGH_BYTES and choose(ready)
    if request then
      begin_attempt(request, sub(run_ids, #memo * 16 + 1, #memo * 16 + 16))
      reply[#reply + 1] = describe(request)
      memo[#memo + 1] = request.tenant.id .. request.question.source
    end
  end
  commit()
  reply[1] = time_until_ready(HANDLERS)
  return reply, table.concat(memo)
end

local function recall(memo)
  local reply = { time_until_ready(HANDLERS) }
  for at = 1, #memo, TENANT_WIDTH + 16 do
    local tenant, run_id = split_tenant(sub(memo, at, at + TENANT_WIDTH + 15))
    local run = get_run(tenant, run_id)
    local state = run and redis.call('HMGET', session_key(tenant, run.session), 'lease', 'leased')
    if state and state[1] == lease and state[2] then
      redis.call('ZADD', partition_key('leases'), now_ms() + lease_ms, tenant.id .. run.session)
      reply[#reply + 1] = describe(get_request(tenant, run.session, state[2]))
    end
  end
  return reply
end

return once(claim, recall)
