-- The rarer parts of a claim: a session with several deliveries, a reminder, and a new attempt.
local records, queues, sessions = require('records'), require('queues'), require('sessions')
local claiming = {}

-- Whether it is its session's turn for the request's delivery, which then can no longer be passed.
-- One that must let an expiry go first is parked.
function claiming.is_next(request, handlers)
  local wanted_expiry
  for _, contender in ipairs(queues.contenders(request)) do
    if contender.request_id == request.request_id then
      if wanted_expiry then
        require('ready').park(contender, wanted_expiry)
      else
        queues.hand_over(contender)
      end
      return not wanted_expiry
    end
    wanted_expiry = wanted_expiry or require('workers').want(contender, handlers) and contender
  end
  return false
end

-- The stored reminder to send, if its request is still open. One that failed gives way to the next.
function claiming.reminder(request)
  local reminders, head = require('reminders'), require('requests').head(request)
  local delivery, question, outcome =
    sessions.read(request, records.Delivery, records.Question, records.Outcome)
  if require('leases').of_reminder(request) then return nil end
  if not head or require('standing').of(head, question, outcome) then
    return reminders.stop(request)
  end
  if delivery.is_failed then delivery = reminders.advance(delivery) end
  return delivery and records.Delivery.encode(delivery)
end

-- The last attempt's run is over, so the same answer starts a new one.
function claiming.restart_answer(request, workflow, run_id)
  local outcome, runs = sessions.read(request, records.Outcome), require('runs')
  runs.save(runs.new(request, run_id, workflow, request.request_id))
  outcome.mark, outcome.progress =
    records.Mark.update(outcome.mark, { run_id = run_id }), Progress.ACCEPTED
  require('outcomes').save(outcome)
  require('marks').apply(require('requests').open_rows(request), outcome.mark)
end

-- What a handler gets: the outcome, or for a reminder the head.
function claiming.describe(request)
  local describe, outcome, checkpoint =
    require('describe'), sessions.read(request, records.Outcome, records.Checkpoint)
  if outcome then return describe.outcome(outcome) end
  local head = require('requests').head(request)
  head = head and describe.request(head) or {}
  head.checkpoint = checkpoint
  return head
end

return claiming
