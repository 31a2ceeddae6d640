-- Writes gathered into one command per key, since each redis.call has a fixed cost.
--
-- Scripts change runs and requests in memory and end with commit(), so that indexes follow from
-- the difference between what was read and what is saved. Other writes are made at once.
local MOST_ARGUMENTS = 4000 -- unpack fails at about 8,000

-- Gathering has a cost too, which a script for one row would not earn back.
local direct_writes = 8

local commands, open_commands = {}, {}

-- A write that is made by the next commit() at the latest.
local function defer(name, key, first, second)
  if direct_writes > 0 then
    direct_writes = direct_writes - 1
    if second then redis.call(name, key, first, second) else redis.call(name, key, first) end
    return
  end
  local by_key = open_commands[name]
  if not by_key then
    by_key = {}
    open_commands[name] = by_key
  end
  local command = by_key[key]
  if not command then
    command = { name, key, first, second }
    by_key[key], commands[#commands + 1] = command, command
    return
  end
  local length = #command
  command[length + 1] = first
  if second then command[length + 2] = second end
  if length > MOST_ARGUMENTS then by_key[key] = nil end
end

-- Each include that holds changes in memory adds the function that defers their writes.
local savers = {}

local function commit()
  for i = 1, #savers do savers[i]() end
  for i = 1, #commands do redis.call(unpack(commands[i])) end
  if commands[1] then commands, open_commands = {}, {} end
end
