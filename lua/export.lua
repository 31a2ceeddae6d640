-- Reads the next runs of a tenant with all that is theirs. It stops between sessions if it can.
--
-- ARGV   tenant, member of the session index to continue behind or ''
-- Reply  the member to continue behind, or nil at the end; then for each run: id, stored run, its
--        session's checkpoint, and for each row a list: row, event, state, question, answer
--#include due_runs
--#include questions
local ENOUGH, MOST = 100, 400
local tenant = tenant_of(ARGV[1])
local members = redis.call('ZRANGE', tenant_key(tenant, 'sessions'), '(' .. ARGV[2], '+', 'BYLEX',
  'LIMIT', 0, MOST)
local reply, work, session = { false }, 0, nil

for _, member in ipairs(members) do
  local run = get_run(tenant, sub(member, -16))
  if work >= MOST or work >= ENOUGH and run and run.session ~= session then return reply end
  reply[1], work = member, work + 1
  if run then
    session = run.session
    local checkpoint = redis.call('HGET', session_key(tenant, session), 'checkpoint')
    local item = { run.id, run.stored, checkpoint }
    for _, id in ipairs(row_ids(run.key)) do
      local request = get_request(tenant, session, sub(id, ROW_REQUEST))
      local row = redis.call('HGET', tenant.rows .. id, 'row')
      if row then
        local event = redis.call('GET', tenant_key(tenant, 'event', id))
        local state = sub(find_entry(request, run.id) or 'c', 1, 1)
        local question = redis.call('HGETALL', question_key(request))
        local answer = question[1] and redis.call('GET', response_key(request)) or false
        item[#item + 1] = { row, event, state, question, answer }
        work = work + 1 + (#(event or '') + #(answer or '')) / BYTES_PER_ROW
      end
    end
    reply[#reply + 1] = item
  end
end
if #members < MOST then reply[1] = false end
return reply
