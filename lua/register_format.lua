-- Records the namespace's format and partition count, unless they are recorded.
--
-- ARGV   the record
-- Reply  the record that holds
--#include allow_when_full
local key = partition_key('format')
redis.call('SET', key, ARGV[1], 'NX')
return redis.call('GET', key)
