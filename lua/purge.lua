-- Erases the runs that closed longest ago.
--
-- ARGV   token, the latest closing stamp to erase, limit
-- Reply  how many runs, followed by '+' if more may be due
--#include allow_when_full
--#include once
--#include erase_runs
return once(function() return progress(purge_runs(ARGV[2], tonumber(ARGV[3]))) end)
