-- What the audit scripts share. ARGV[1] is '1' to repair; they reply with their findings, each
-- a problem, the key that it is in, and 1 if it can be repaired.
local repairs, findings = ARGV[1] == '1', {}

local function found(problem, key, is_beyond_repair)
  findings[#findings + 1] = { problem, key, is_beyond_repair and 0 or 1 }
end

local function mend(...)
  if repairs then redis.call(...) end
end

local function require_member(index, member, problem)
  if redis.call('ZSCORE', index, member) then return end
  found(problem, index)
  mend('ZADD', index, 0, member)
end
