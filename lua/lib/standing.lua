-- Why a logical request takes no answer, or no new owner, through one of its rows.
local has_passed = require('has_passed')
local standing = {}

-- Nil, 'run_closed', 'expired', or 'overdue' while its expiry is still to be recorded.
function standing.lateness(row, question)
  if row.closed then return require('rows').get(row, 'cancelled') and 'run_closed' or 'expired' end
  if not question then return has_passed(row.deadline) and 'expired' or nil end
  if question.is_overdue or has_passed(question.deadline) then return 'overdue' end
end

-- As `lateness`, or else 'answered', or 'marked' for a mark without an answer.
function standing.of(row, question, outcome)
  local ending = outcome and outcome.ending
  if ending == Ending.ANSWERED then return 'answered' end
  if ending == Ending.MARKED or row.mark then return 'marked' end
  if ending == Ending.EXPIRED then return 'expired' end
  return standing.lateness(row, question)
end

return standing
