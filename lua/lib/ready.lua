-- What workers can claim. For each handler, a tenant has its deliveries by due time, and the
-- partition has its tenants by their next turn.
--
-- Whatever may go next is here, or parked behind an expiry. An offer that has been overtaken is
-- dropped by the claim that finds it, and made again when its session is free.
local records = require('records')
local writes = require('writes')
local ready = {}

function ready.handler_of(delivery)
  return (delivery.is_suspect and Kind.SUSPECT or '') .. delivery.kind .. delivery.workflow
end

local function key_of(delivery)
  return require('ready_key')(delivery.tenant, ready.handler_of(delivery))
end

local function set_parked(delivery, handler)
  if delivery.parked == handler then return end
  if delivery.parked ~= '' then
    writes.defer('ZREM', keys.parked(), records.ParkedEntry.encode(delivery))
  end
  delivery.parked = handler
  if handler ~= '' then
    writes.defer('ZADD', keys.parked(), '0', records.ParkedEntry.encode(delivery))
  end
  require('sessions').write(records.Delivery, delivery)
end

function ready.offer(delivery)
  set_parked(delivery, '')
  writes.defer('ZADD', key_of(delivery), delivery.due, records.RequestName.encode(delivery))
end

function ready.withdraw(delivery)
  set_parked(delivery, '')
  writes.defer('ZREM', key_of(delivery), records.RequestName.encode(delivery))
end

-- It waits, at no cost, until that expiry has been delivered or no worker wants it any more.
function ready.park(delivery, expiry) set_parked(delivery, ready.handler_of(expiry)) end

return ready
