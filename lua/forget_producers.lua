-- Removes the receipts of a store that is closing.
return function(call) require('producers').forget(call.producers) end
