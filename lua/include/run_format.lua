-- A run as it is stored, in its tenant's `runs` hash under its 16-byte id:
--
--   status (1), open rows (2), all rows (2), holds (2), stamp (8),
--   session END workflow END origin END error END, then for each row: requested (8) request END
--
-- `holds` counts the deliveries that keep the run from being purged. `stamp` is when the run
-- closed or, until then, when its first row did. `origin` is the request whose answer started it.
--#include keys
local RUNNING, WAITING, COMPLETED, FAILED, CANCELED = 0, 1, 2, 3, 4
local RUN_BODY = 16

-- A row's number within its run, from 0, in two bytes.
local function to_ordinal(number) return string.char(math.floor(number / 256), number % 256) end

local function from_ordinal(ordinal) return string.byte(ordinal) * 256 + string.byte(ordinal, 2) end

-- The session, workflow, origin and error, then where the rows begin.
local function run_texts(body)
  return string.match(body, '^([^\255]*)\255([^\255]*)\255([^\255]*)\255([^\255]*)\255()')
end

-- The ids of a run's rows in the order of their ordinals: requested, run, request.
local function row_ids(run_id, body)
  local ids, at = {}, 1
  for _ = 1, 4 do at = string.find(body, END, at, true) + 1 end
  while at < #body do
    local stop = string.find(body, END, at + 8, true)
    ids[#ids + 1] = string.sub(body, at, at + 7) .. run_id .. string.sub(body, at + 8, stop - 1)
    at = stop + 1
  end
  return ids
end
local ROW_REQUEST = 25
