-- The end of every bundle: runs `script` for each call in ARGV. The locals `script`, `has_receipt`,
-- `frees`, `read_call` and `write_reply` come from its declaration in redis_store/commands.
--
-- A script is a function from a call to its reply. To refuse, it returns nil, a reason and a
-- detail, before its first write: there is no rollback.
--
-- The only declared key is the partition's prefix. It never exists, so while the slot migrates
-- the server redirects a call before the script starts, and never half way.
--
-- With a receipt, ARGV begins with a producer, which sends one script at a time, and that script's
-- sequence number. Its receipt keeps the last number and a memo of the replies, for replay.lua.
-- A memo holds no user's text. So a script whose reply does is a table: `run` also returns a
-- memo, and `recall` makes the reply again from that.
local writes = require('writes')
local run = type(script) == 'table' and script.run or script

-- Returns the call's reply, and its memo.
local function perform(action, call, memo)
  local result, extra, detail = action(call, memo)
  local is_refused = result == nil and extra
  local reply = is_refused and { extra, tostring(detail or '') } or write_reply(result)
  if not has_receipt or memo then return reply end
  return reply, not is_refused and extra and 'ok ' .. extra or table.concat(reply, ' ')
end

local at, receipt = 0, nil
if has_receipt then
  at, receipt = 2, redis.call('HGET', keys.receipts(), ARGV[1])
  if not receipt then
    local refusal = require('producers').check_format(ARGV[1])
    if refusal then return refusal end
  elseif string.match(receipt, '^%d+') - ARGV[2] >= 0 then
    return require('replay')(script, read_call, perform, receipt)
  end
end

-- A full server refuses a script only if its first write can grow memory. This one cannot.
-- Every other script must begin with one that can.
if frees then redis.call('DEL', KEYS[1]) end

local call, after = read_call(at)
local replies, memo
if after == #ARGV then
  local reply, own_memo = perform(run, call)
  replies, memo = { reply }, reply[1] == 'ok' and own_memo
else
  replies, memo = require('batch')(run, read_call, perform, at)
end
writes.finish()
if memo then
  redis.call('HSET', keys.receipts(), ARGV[1], ARGV[2] .. ' ' .. memo)
  if not receipt then require('producers').register(ARGV[1]) end
end
return replies
