-- Erasing runs with everything that is theirs.
--#include close_rows
--#include deliveries
--#include due_runs
local erased_runs = {}

local function forget_outcome(request, keep_answer)
  local question = request.question
  if question.delivery then
    drop_delivery(request)
    local started = question.response_run and get_run(request.tenant, question.response_run)
    if started and started.status == RUNNING then close_run(started, CANCELED, '', now()) end
  end
  if keep_answer then return end
  update_question(request, { answer_digest = false })
  redis.call('DEL', response_key(request))
end

-- With `keep_answer`, an answer given through this run lives on while its request has rows.
local function erase_run(run, keep_answer)
  local tenant = run.tenant
  each_row(run, function(request, entry, at, id)
    redis.call('DEL', tenant.rows .. id, tenant_key(tenant, 'event', id))
    if entry then
      replace_entry(request, at, '')
      if is_open(entry) then withdraw(request, entry) end
    end
    if question_of(request).source == run.id then forget_outcome(request, keep_answer) end
    if request.entries == '' then
      redis.call('DEL', question_key(request), response_key(request))
    end
  end)
  run.status = false
  erased_runs[#erased_runs + 1] = run
end

local function forget_tenant_if_empty(tenant)
  if redis.call('EXISTS', tenant_key(tenant, 'sessions'), tenant.requests) > 0 then return end
  redis.call('DEL', tenant_key(tenant, 'feed'))
  redis.call('HDEL', partition_key('tenants'), tenant.id)
end

-- Commits, then removes what belonged to the sessions and tenants that have no run left.
local function commit_erasure()
  commit()
  local seen = {}
  for _, run in ipairs(erased_runs) do
    local tenant, first = run.tenant, run.session .. END
    defer('ZREM', partition_key('idle'), tenant.id .. run.id)
    local sessions = tenant_key(tenant, 'sessions')
    if redis.call('ZLEXCOUNT', sessions, '[' .. first, '(' .. first .. END) == 0
      and redis.call('DEL', session_key(tenant, run.session)) == 1 then
      defer('ZREM', partition_key('leases'), tenant.id .. run.session)
    end
    if not seen[tenant] then forget_tenant_if_empty(tenant) end
    seen[tenant] = true
  end
  erased_runs = {}
  commit()
end

-- Erases runs that closed at or before `stamp`. Returns how many, and whether more may be due.
local function purge_runs(stamp, limit)
  local count, more = visit_shelf(CLOSED_RUNS, stamp, limit, function(run) erase_run(run, true) end)
  commit_erasure()
  return count, more or count == limit
end
