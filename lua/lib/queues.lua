-- The order of a session's answers and expiries.
--
-- They go one at a time and by number, except that an expiry which nobody has taken can be passed.
-- A lone delivery is named in the session's hash. More are in a sorted set that keeps the passable
-- ones apart by their handler, so that any number of them hides nothing.
local records = require('records')
local ready, sessions = require('ready'), require('sessions')
local queues = {}

function queues.is_passable(delivery)
  return delivery.kind == Kind.EXPIRY and not delivery.is_handed
end

function queues.entry_of(delivery)
  return records.QueueEntry.encode {
    passable = queues.is_passable(delivery) and ready.handler_of(delivery) or '',
    number = delivery.number,
    request_id = delivery.request_id,
  }
end

local function add_entry(delivery)
  redis.call('ZADD', keys.queue(delivery), '0', queues.entry_of(delivery))
end

-- `queue` is the session's records.Queue so far. A delivery that has a number keeps it.
function queues.push(delivery, queue)
  local last = queue and queue.last_number or 0
  if delivery.number == 0 then delivery.number = last + 1 end
  if queue and queue.only ~= codes.SEVERAL then
    queue.request_id = queue.only
    local first = sessions.read(queue, records.Delivery)
    if first then add_entry(first) end
  end
  if queue then add_entry(delivery) end
  sessions.write(records.Queue, delivery, {
    last_number = math.max(last, delivery.number),
    only = queue and codes.SEVERAL or delivery.request_id,
  })
end

-- Returns whether the session has more.
function queues.remove(delivery, queue)
  if queue and queue.only == codes.SEVERAL then
    redis.call('ZREM', keys.queue(delivery), queues.entry_of(delivery))
    if redis.call('EXISTS', keys.queue(delivery)) == 1 then return true end
  end
  sessions.delete(delivery, records.Queue)
  return false
end

-- From now on nothing passes it. For a session with several deliveries.
function queues.hand_over(delivery)
  if not queues.is_passable(delivery) then return end
  redis.call('ZREM', keys.queue(delivery), queues.entry_of(delivery))
  delivery.is_handed = true
  add_entry(delivery)
end

-- The delivery of the first entry from a bound on, and that entry.
local function first_from(session, bound)
  while true do
    local member = redis.call('ZRANGE', keys.queue(session), bound, '+', 'BYLEX', 'LIMIT', 0, 1)[1]
    if not member then return nil end
    local entry = records.QueueEntry.decode(member, session)
    local delivery = entry and sessions.read(entry, records.Delivery)
    if delivery then return delivery, entry end
    bound = '(' .. member -- its record was deleted by hand
  end
end

-- Any of the session's deliveries.
function queues.any(session)
  local queue = sessions.read(session, records.Queue)
  if not queue then return nil end
  if queue.only == codes.SEVERAL then return (first_from(session, '-')) end
  queue.request_id = queue.only
  return sessions.read(queue, records.Delivery)
end

-- The deliveries that may go next, in order: the first passable expiry of each handler, up to the
-- first delivery that cannot be passed.
function queues.contenders(session)
  local queue = sessions.read(session, records.Queue)
  if not queue or queue.only ~= codes.SEVERAL then return { queues.any(session) or nil } end
  local firsts, delivery, entry = {}, first_from(session, '-')
  while delivery do
    firsts[#firsts + 1] = delivery
    delivery, entry = first_from(session, '(' .. entry.passable .. codes.END .. codes.END)
  end
  table.sort(firsts, function(a, b) return a.number < b.number end)
  for i, first in ipairs(firsts) do
    if not queues.is_passable(first) then return { unpack(firsts, 1, i) } end
  end
  return firsts
end

-- Offers what may go next, unless the session is in a handler.
function queues.schedule(session)
  if require('leases').of_session(session) then return end
  for _, delivery in ipairs(queues.contenders(session)) do
    if not delivery.is_failed then ready.offer(delivery) end
  end
end

return queues
