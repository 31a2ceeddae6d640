-- Claiming the rows whose deadline has come.
--#include close_rows
--#include queues
--#include due_runs
local MEMBER_RUN = 9 + TENANT_WIDTH -- after the deadline and the tenant
local MOST_OUTCOMES = 32 -- in one step: each costs several times what a row does

local function expire_question(request, entry, row)
  if head_of(request.entries) or question_of(request).outcome or is_answered(request) then
    return
  end
  announce('e', request, entry)
  record_outcome(request, entry, row, { outcome = EXPIRATION })
end

-- Returns the closed rows, a memo that names them, and whether more may be due.
local function expire_rows(stamp, limit)
  local members, rows, memo = due_members(EXPIRY, stamp, limit), {}, {}
  local count = #members
  if count == 0 then return rows, memo, false end

  local closed_at, done, outcomes = pack_time(stamp), 0, 0
  while done < count and outcomes < MOST_OUTCOMES do
    done = done + 1
    local member = members[done]
    local tenant = tenant_of(sub(member, 9, MEMBER_RUN - 1))
    local run = get_run(tenant, sub(member, MEMBER_RUN, MEMBER_RUN + 15))
    if run then
      local request = get_request(tenant, run.session, sub(member, MEMBER_RUN + 16))
      local entry, at = find_entry(request, run.id)
      local row = entry and is_open(entry)
        and close_row(run, request, entry, at, EXPIRED, stamp, closed_at)
      if row then
        rows[#rows + 1] = row
        memo[#rows] = tenant.id .. run.id .. entry_ordinal(entry)
        if newest_published(request.entries) then
          expire_question(request, entry, row)
          outcomes = outcomes + 1
        end
      end
    end
  end
  redis.call('ZREMRANGEBYRANK', EXPIRY, 0, done - 1)
  commit()
  return rows, memo, count == limit or done < count
end
