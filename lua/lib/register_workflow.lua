-- A tenant knows every workflow that has a listing. An erasure forgets those that have none.
-- Returns whether it is new.
local known = {}

return function(row)
  local name = row.tenant .. row.workflow
  if known[name] then return false end
  local is_new = redis.call('SADD', keys.workflows(row), row.workflow) == 1
  known[name] = true
  return is_new
end
