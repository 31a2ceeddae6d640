-- Writes something, also on a full server. WAIT and WAITAOF cover a connection's own last write,
-- so without this they would confirm nothing for a call that was replayed and wrote nothing.
--#include allow_when_full
local key = partition_key('fence')
redis.call('SET', key, '')
redis.call('DEL', key)
