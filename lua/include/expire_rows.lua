-- Claiming the rows whose deadline has come.
--#include close_rows
--#include queues
--#include due_runs
local MEMBER_RUN = 9 + TENANT_WIDTH -- after the deadline and the tenant
local MOST_OUTCOMES = 32 -- in one step: each costs several times what a row does

local function expire_question(request, entry, json)
  if head_of(request.entries) or question_of(request).outcome or is_answered(request) then
    return
  end
  announce('e', request, entry)
  record_outcome(request, entry, json, { outcome = EXPIRATION })
end

-- Returns the closed rows, a memo that names them, and whether more may be due.
local function expire_rows(stamp, limit)
  local members, rows, memo = due_members(EXPIRY, stamp, limit), {}, {}
  local count = #members
  if count == 0 then return rows, memo, false end

  local owners, runs, names = {}, {}, {}
  for i = 1, count do
    local member = members[i]
    owners[i] = tenant_of(sub(member, 9, 8 + TENANT_WIDTH))
    runs[i], names[i] = sub(member, MEMBER_RUN, MEMBER_RUN + 15), sub(member, MEMBER_RUN + 16)
    want(owners[i].runs, runs[i])
  end
  for i = 1, count do
    local run = get_run(owners[i], runs[i]) or false
    if run then want(owners[i].requests, run.session .. END .. names[i]) end
    runs[i] = run
  end

  local closed_at, done, outcomes = stamp_json(stamp), 0, 0
  while done < count and outcomes < MOST_OUTCOMES do
    done = done + 1
    local run = runs[done]
    if run then
      local request = get_request(run.tenant, run.session, names[done])
      local entry, at = find_entry(request, run.id)
      local json = entry and is_open(entry)
        and close_row(run, request, entry, at, EXPIRED, stamp, closed_at)
      if json then
        rows[#rows + 1] = json
        memo[#rows] = run.tenant.id .. run.id .. entry_ordinal(entry)
        if newest(request.entries, 2, YES) then
          expire_question(request, entry, json)
          outcomes = outcomes + 1
        end
      end
    end
  end
  redis.call('ZREMRANGEBYRANK', EXPIRY, 0, done - 1)
  commit()
  return rows, memo, count == limit or done < count
end
