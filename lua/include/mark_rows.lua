-- Marking the open rows of a logical request as answered.
--#include requests
--#include row_format

-- Takes the mark as packed values, and returns how many rows it marked.
local function mark_rows(request, answered_at, response_run)
  local entries, marked, count = request.entries, {}, 0
  for at = 1, #entries, ENTRY do
    local entry = sub(entries, at, at + ENTRY - 1)
    local key = is_open(entry) and request.tenant.rows .. row_id(request, entry)
    local row = key and redis.call('HGET', key, 'row')
    if is_open_row(row) then
      redis.call('HSET', key, 'row', marked_row(row, answered_at, response_run))
      entry, count = sub(entry, 1, 2) .. '1' .. sub(entry, 4), count + 1
    end
    marked[#marked + 1] = entry
  end
  request.entries = table.concat(marked)
  return count
end
