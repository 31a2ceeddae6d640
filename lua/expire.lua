-- Closes the rows that are due, earliest deadline first, for exactly one caller.
--
-- ARGV   token, now, limit
-- Reply  '+' if more may be due or else '', then the rows joined by commas
--#include cleaning
--#include once
--#include expire_rows
local MEMO = TENANT_WIDTH + 18

local function claim()
  local rows, memo, more = expire_rows(ARGV[2], tonumber(ARGV[3]))
  return { more and '+' or '', table.concat(rows, ',') }, table.concat(memo)
end

local function recall(memo)
  local rows = {}
  for at = 1, #memo, MEMO do
    local tenant = tenant_of(sub(memo, at, at + TENANT_WIDTH - 1))
    local run = get_run(tenant, sub(memo, at + TENANT_WIDTH, at + MEMO - 3))
    local id = run and row_by_ordinal(run, sub(memo, at + MEMO - 2, at + MEMO - 1))
    rows[#rows + 1] = id and redis.call('HGET', tenant.rows .. id, 'json') or nil
  end
  return { '+', table.concat(rows, ',') }
end

return once(claim, recall)
