-- What the inbox keeps about a logical request, in its `question` hash: the digest of its content,
-- its first deadline, its outcome and the state of its delivery. docs/storage.md lists the fields.
--#include requests
local ANSWER, EXPIRATION = 'answer', 'expiry'

local function question_key(request) return tenant_key(request.tenant, 'question', request.id) end

-- Apart from the question, so that only the scripts that hand an answer out pay for its size.
local function response_key(request) return tenant_key(request.tenant, 'response', request.id) end

local function session_key(tenant, session) return tenant_key(tenant, 'session', session) end

-- An empty table where there is no such hash.
local function question_of(request)
  if not request.question then
    local flat, question = redis.call('HGETALL', question_key(request)), {}
    for i = 1, #flat, 2 do question[flat[i]] = flat[i + 1] end
    request.question = question
  end
  return request.question
end

-- A field that is false is removed.
local function update_question(request, fields)
  local question, set, unset = question_of(request), {}, {}
  for field, value in pairs(fields) do
    if value then
      set[#set + 1] = field
      set[#set + 1] = value
    elseif question[field] then
      unset[#unset + 1] = field
    end
    question[field] = value or nil
  end
  if set[1] then redis.call('HSET', question_key(request), unpack(set)) end
  if unset[1] then redis.call('HDEL', question_key(request), unpack(unset)) end
end

-- A mark that came through the store alone counts too.
local function is_answered(request)
  return newest_marked(request.entries) or question_of(request).outcome == ANSWER
end

-- A published request has one deadline, so it is over as soon as any of its rows has expired.
local function is_expired(request)
  local expired = newest(request.entries, 1, EXPIRED)
  return expired and is_published(expired) or question_of(request).outcome == EXPIRATION
end

local function request_by_id(tenant, id)
  return get_request(tenant, string.match(id, '^([^\255]*)\255(.*)'))
end

local function row_of(request, entry)
  return redis.call('HGET', request.tenant.rows .. row_id(request, entry), 'row')
end

-- A row without an event of its own asks what the other rows of its request ask.
local function event_of(request, entry)
  entry = is_published(entry) and entry or newest_published(request.entries)
  return entry and redis.call('GET', tenant_key(request.tenant, 'event', row_id(request, entry)))
    or false
end

-- What redis_store/storage/questions.py makes a response from.
local function describe_question(request, with_answer)
  return {
    request.id,
    redis.call('HGETALL', question_key(request)),
    redis.call('HGET', session_key(request.tenant, request.session), 'checkpoint'),
    with_answer and redis.call('GET', response_key(request)) or false,
  }
end
