-- A run as it is stored: a list of its record and then its row ids, in the order of their adding.
-- A row's place in that list is its ordinal. The record is
--
--   status (1), open rows (2), all rows (2), holds (2), stamp (8),
--   session END workflow END origin END error
--
-- `holds` counts the deliveries that keep the run from being purged. `stamp` is when the run
-- closed or, until then, when its first row did. `origin` is the request whose answer started it.
--#include keys
local RUNNING, WAITING, COMPLETED, FAILED, CANCELED = 0, 1, 2, 3, 4
local RUN_TEXTS = 16
local ROW_REQUEST = 25 -- a row id is requested (8), run (16), request

local function run_key(tenant, id) return tenant.prefix .. 'run:' .. id end

local function to_ordinal(place) return string.char(math.floor(place / 256), place % 256) end

local function row_by_ordinal(key, ordinal)
  return redis.call('LINDEX', key, string.byte(ordinal) * 256 + string.byte(ordinal, 2))
end

local function row_ids(key) return redis.call('LRANGE', key, '1', '-1') end
