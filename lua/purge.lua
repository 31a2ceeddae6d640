-- Erases the runs that closed longest ago.
--
-- ARGV   token, the latest closing stamp to erase, limit
-- Reply  how many runs, followed by '+' if more may be due
--#include cleaning
--#include once
--#include erase_runs
--#include due_runs
return once(function()
  local limit = tonumber(ARGV[3])
  local count, more = visit_shelf(CLOSED_RUNS, ARGV[2], limit, function(run) erase_run(run, true) end)
  commit_erasure()
  return progress(count, more or count == limit)
end)
