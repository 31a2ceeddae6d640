-- Erases the runs that closed longest ago.
return function(call)
  local count, more = require('purging')(call.closed_before, call.limit)
  return { count = count, more = more }
end
