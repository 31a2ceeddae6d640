-- Runs that only retention closes, such as answered ones without a deadline, by their next check.
local records, writes = require('records'), require('writes')
local idle = {}

-- `run` needs only its tenant and run_id.
function idle.watch(run, score)
  writes.defer('ZADD', keys.idle(), score or require('clock').score, records.RunName.encode(run))
end

function idle.watch_rows(request)
  for _, row in ipairs(require('requests').open_rows(request)) do
    if row.deadline == codes.NEVER then idle.watch(row) end
  end
end

-- Whether a run waits for nothing but deadlines, and the last of those.
function idle.is_done(all_rows)
  local last_deadline
  for _, row in ipairs(all_rows) do
    if row.closed then -- it holds nothing up
    elseif row.deadline ~= codes.NEVER then
      last_deadline = math.max(last_deadline or 0, require('times').micros(row.deadline))
    elseif not row.mark or require('sessions').read(row, records.Delivery) then
      return false
    end
  end
  return true, last_deadline
end

return idle
