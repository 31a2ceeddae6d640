-- A request's reminders. They share one delivery, which moves from each to the next. It is offered
-- at once with its time as its due time, so no timer is needed.
local records = require('records')
local deliveries, ready, sessions = require('deliveries'), require('ready'), require('sessions')
local reminders = {}

function reminders.due_time(request, number)
  for score in string.gmatch(sessions.read(request, records.Reminders) or '', '%S+') do
    if number == 0 then return score end
    number = number - 1
  end
end

local function current(request)
  local delivery = sessions.read(request, records.Delivery)
  return delivery and delivery.kind == Kind.REMINDER and delivery
end

-- `delays` are microseconds from now, in order.
function reminders.start(row, delays)
  local clock, times, scores = require('clock'), require('times'), {}
  for i, delay in ipairs(delays) do
    scores[i] = times.score(clock.micros + delay)
  end
  local delivery = deliveries.new(row, Kind.REMINDER, scores[1])
  sessions.write(records.Reminders, row, table.concat(scores, ' '))
  sessions.write(records.Delivery, delivery)
  ready.offer(delivery)
end

-- Moves on to the next one, and returns it. The caller schedules it.
function reminders.advance(delivery)
  deliveries.unindex(delivery)
  ready.withdraw(delivery)
  local due = reminders.due_time(delivery, delivery.number + 1)
  sessions.delete(delivery, records.Failure)
  if not due then return sessions.delete(delivery, records.Delivery, records.Reminders) end
  local following = deliveries.new(delivery, Kind.REMINDER, due)
  following.number = delivery.number + 1
  sessions.write(records.Delivery, following)
  return following
end

-- When it should be offered. One that has failed is kept until the next is due.
function reminders.offer_time(delivery)
  if not delivery.is_failed then return delivery.due end
  return reminders.due_time(delivery, delivery.number + 1)
end

function reminders.schedule(request)
  local delivery = current(request)
  if not delivery then return end
  delivery.due = reminders.offer_time(delivery)
  if delivery.due then ready.offer(delivery) end
end

function reminders.stop(request)
  local delivery = current(request)
  if not delivery then return end
  require('leases').detach(delivery)
  deliveries.unindex(delivery)
  ready.withdraw(delivery)
  sessions.delete(delivery, records.Delivery, records.Failure, records.Reminders)
end

return reminders
