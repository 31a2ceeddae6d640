-- How a logical request ends without an answer, and what happens to its outcome later.
local records, clock, sessions = require('records'), require('clock'), require('sessions')
local outcomes = {}

function outcomes.is_cancelled(outcome)
  return outcome.ending == Ending.CANCELLED or outcome.ending == Ending.ORPHANED
end

-- For a published request. With `is_for_handlers` its expiry is queued, if it may be.
function outcomes.close(row, question, ending, is_for_handlers)
  if question.has_reminders then require('reminders').stop(row) end
  local kind = is_for_handlers and question.deliver and Kind.EXPIRY
  local busy = kind
    and sessions.call('HMGET', row, records.Queue.field(), records.Lease.field { scope = '' })
  local mark, is_first =
    ending == Ending.MARKED and row.mark or '', busy and not (busy[1] or busy[2])
  require('record_outcome')(row, ending, mark, '', require('enqueue')(row, kind, is_first))
end

-- After a change to its progress or its mark.
function outcomes.save(outcome)
  sessions.write(records.Outcome, outcome)
  local source = require('requests').row_of(outcome, outcome.source)
  if source then require('history').refresh(source, outcome) end
end

-- A mark that came through the store alone counts as an answer too.
-- Rows from `add` have no history.
function outcomes.note_mark(row)
  local question, outcome = sessions.read(row, records.Question, records.Outcome)
  if outcome then
    if outcome.ending ~= Ending.MARKED or row.closed then return end
    outcome.mark = row.mark
    outcomes.save(outcome)
  elseif question then
    outcomes.close(row, question, Ending.MARKED)
    require('idle').watch_rows(row)
  else
    sessions.write(records.Outcome, row, {
      ending = Ending.MARKED,
      progress = Progress.ACCEPTED,
      source = row.run_id,
      at = clock.stamp,
      mark = row.mark,
    })
  end
end

-- Lets a cancelled id be asked anew, and returns the new generation. The history keeps the old.
function outcomes.next_generation(outcome, generation)
  generation = tostring((generation or 0) + 1)
  sessions.write(records.Generation, outcome, generation)
  local source = require('requests').row_of(outcome, outcome.source)
  if source then sessions.write(records.Earlier, source) end
  sessions.delete(outcome, records.Outcome, records.Question, records.Routing)
  return generation
end

return outcomes
