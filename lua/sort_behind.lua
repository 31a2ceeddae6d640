-- Reads a page behind a cursor, with a SORT_RO whose offset counts from there.
--
-- ARGV   SORT_RO listing BY nosort LIMIT offset ..., and last the row id to continue behind
-- Reply  that of SORT_RO
local command = { unpack(ARGV, 1, #ARGV - 1) }
command[6] = command[6] + redis.call('ZLEXCOUNT', command[2], '-', '[' .. ARGV[#ARGV])
return redis.call(unpack(command))
