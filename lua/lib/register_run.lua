-- Notes the session of a run whose id is fresh, so that nothing else in this script looks for it.
--
-- The first is written at once, so a full server refuses the call before it has deferred anything.
local writes = require('writes')
local has_written = false

return function(of, run_id)
  local write = has_written and writes.defer or redis.call
  write('HSET', keys.runs(of), run_id, of.session_id)
  has_written = true
end
