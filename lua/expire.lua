-- Closes the rows that are due, earliest deadline first, for exactly one caller.
--
-- ARGV   token, now, limit
-- Reply  '+' if more may be due or else '', then the rows
--#include allow_when_full
--#include once
--#include expire_rows
local MEMO = TENANT_WIDTH + 18

local function claim()
  local rows, memo, more = expire_rows(ARGV[2], tonumber(ARGV[3]))
  return { more and '+' or '', rows }, table.concat(memo)
end

local function recall(memo)
  local rows = {}
  for at = 1, #memo, MEMO do
    local tenant, place = split_tenant(sub(memo, at, at + MEMO - 1))
    local id = row_by_ordinal(run_key(tenant, sub(place, 1, 16)), sub(place, 17))
    rows[#rows + 1] = id and redis.call('HGET', tenant.rows .. id, 'row') or nil
  end
  return { '+', rows }
end

return once(claim, recall)
