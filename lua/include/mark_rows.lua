-- Marking the open rows of a logical request as answered.
--
-- A row's JSON starts with closed_at, answered_at and last_response_run_id. None holds a comma.
--#include requests
local function uuid_json(id)
  return string.format('"%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x%02x"',
    byte(id, 1, 16))
end

-- Takes the mark as JSON values, and returns how many rows it marked.
local function mark_rows(request, answered_at, response_run)
  local entries, marked, count = request.entries, {}, 0
  for at = 1, #entries, ENTRY do
    local entry = sub(entries, at, at + ENTRY - 1)
    local key = is_open(entry) and request.tenant.rows .. row_id(request, entry)
    local json = key and redis.call('HGET', key, 'json')
    if json then
      local first, rest = string.match(json, '^%[null,([^,]*),[^,]*()')
      if first == 'null' then first = answered_at end
      redis.call('HSET', key, 'json', '[null,' .. first .. ',' .. response_run .. sub(json, rest))
      entry, count = sub(entry, 1, 2) .. '1' .. sub(entry, 4), count + 1
    end
    marked[#marked + 1] = entry
  end
  request.entries = table.concat(marked)
  return count
end
