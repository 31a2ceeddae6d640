-- Adds open rows, all or none. A row that is stored is left as it is.
--
-- ARGV     token, then for each row: tenant, session, request, entry, row. No row comes twice.
-- Reply    how many were new
-- Refusals unknown_run, run_closed, too_many_rows, each with the row's index
--#include once
--#include refuse
--#include insert_row
return once(function()
  local given, runs, requests, sizes = (#ARGV - 1) / 5, {}, {}, {}
  for n = 1, given do
    local i = 5 * n - 3
    local tenant, session = tenant_of(ARGV[i]), ARGV[i + 1]
    local run = get_run(tenant, entry_run(ARGV[i + 3]))
    if not run or run.session ~= session then return refuse('unknown_run', n - 1) end
    local request = get_request(tenant, session, ARGV[i + 2])
    local is_new = run.total == 0 or not find_entry(request, run.id)
    if is_new then
      if run.status > WAITING then return refuse('run_closed', n - 1) end
      sizes[run] = (sizes[run] or run.total) + 1
      if sizes[run] > MOST_ROWS then return refuse('too_many_rows', n - 1) end
    end
    runs[n], requests[n] = is_new and run, request
  end

  local count = 0
  for n = 1, given do
    if runs[n] then
      insert_row(runs[n], requests[n], ARGV[5 * n], ARGV[5 * n + 1])
      count = count + 1
    end
  end
  commit_rows()
  return tostring(count)
end)
