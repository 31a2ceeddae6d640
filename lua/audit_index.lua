-- Checks that members of an index have a reason to be there.
--
-- ARGV   '1' to repair, tenant or '', the index's name, its key, then the members
-- Reply  findings
--#include allow_when_full
--#include findings
--#include questions
--#include due_runs
local tenant, name, index = ARGV[2] ~= '' and tenant_of(ARGV[2]), ARGV[3], ARGV[4]
local belongs = {}

-- `id` is a run followed by a request.
local function request_of(owner, id)
  local run = get_run(owner, sub(id, 1, 16))
  return run and get_request(owner, run.session, sub(id, 17))
end

function belongs.list(member)
  local request = request_of(tenant, sub(member, 9))
  local head = request and head_of(request.entries)
  if not head or row_id(request, head) ~= member then return false end
  for _, listing in ipairs(listings(tenant, head)) do
    if listing == index then return true end
  end
end

function belongs.expiry(member)
  local owner, id = split_tenant(sub(member, 9))
  local request = request_of(owner, id)
  local entry = request and find_entry(request, sub(id, 1, 16))
  return entry and is_open(entry) and deadline_member(request, entry) == member
end

function belongs.stranded(member) return shelved_run(STRANDED, member) end

function belongs.closed(member) return shelved_run(CLOSED_RUNS, member) end

function belongs.sessions(member) return session_run(tenant, member) end

local function question_by_id(id)
  return string.find(id, END, 1, true) and question_of(request_by_id(tenant, id)) or {}
end

function belongs.queued(member) return question_by_id(member).delivery == 'queued' end

function belongs.failed(member)
  return question_by_id(sub(member, 9)).failed_at == sub(member, 1, 8)
end

local is_set = name == 'queued'
for i = 5, #ARGV do
  -- The member may have left in good order since the caller saw it.
  if not belongs[name](ARGV[i])
    and (redis.call(is_set and 'SISMEMBER' or 'ZSCORE', index, ARGV[i]) or 0) ~= 0 then
    found('an index has a member that does not belong', index)
    mend(is_set and 'SREM' or 'ZREM', index, ARGV[i])
  end
end
return findings
