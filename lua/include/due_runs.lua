-- Bounded walks over the indexes of runs.
--#include runs

-- Work in one step, in runs and rows. One run is never split, so it alone can pass this.
-- Scripts take a half, a third, a quarter or an eighth of it for their costlier work.
local STEP = 96
local BYTES_PER_ROW = 20000 -- reading so many takes about as long as a row's work

-- Members of an index that begin with a stamp up to `stamp`.
local function due_members(index, stamp, limit)
  return redis.call('ZRANGE', index, '-', '(' .. stamp .. END, 'BYLEX', 'LIMIT', 0, limit)
end

-- Visits runs until the step's work is spent. Returns how many, and whether any may be left.
-- `locate(member)` gives the run, or nothing to have the member removed from `index`.
local function visit_runs(index, members, locate, visit)
  local count, work = 0, 0
  for _, member in ipairs(members) do
    if work >= STEP then return count, true end
    local run = locate(member)
    if run then
      work, count = work + 1 + run.total + #run.texts / BYTES_PER_ROW, count + 1
      visit(run)
    else
      defer('ZREM', index, member)
    end
  end
  return count, work >= STEP or count < #members
end

local function shelved_run(shelf, member)
  local run = get_run(split_tenant(sub(member, 9)))
  return run and run_places(run.stored) == shelf and shelf_member(run, run.stored) == member and run
end

local function visit_shelf(shelf, stamp, limit, visit)
  return visit_runs(shelf, due_members(shelf, stamp, math.min(limit, STEP)),
    function(member) return shelved_run(shelf, member) end, visit)
end

local function session_run(tenant, member)
  local run = get_run(tenant, sub(member, -16))
  return run and session_member(run, select(2, run_places(run.stored))) == member and run
end

-- Visits the tenant's runs between two bounds of its session index.
local function visit_sessions(tenant, first, last, visit)
  local index = tenant_key(tenant, 'sessions')
  local members = redis.call('ZRANGE', index, first, last, 'BYLEX', 'LIMIT', 0, STEP)
  return visit_runs(index, members, function(member) return session_run(tenant, member) end, visit)
end

-- `part` is LIVE, or '' for all runs of the session.
local function visit_session(tenant, session, part, visit)
  local last = session .. END .. (part == LIVE and ENDED or END)
  return visit_sessions(tenant, '[' .. session .. END .. part, '(' .. last, visit)
end

-- The reply of a script that is repeated until it has no more to do.
local function progress(count, more)
  return count .. (more and '+' or '')
end
