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
    local tenant, place = split_tenant(sub(memo, at, at + MEMO - 1))
    local run = get_run(tenant, sub(place, 1, 16))
    local id = run and row_by_ordinal(run, sub(place, 17))
    rows[#rows + 1] = id and redis.call('HGET', tenant.rows .. id, 'json') or nil
  end
  return { '+', table.concat(rows, ',') }
end

return once(claim, recall)
