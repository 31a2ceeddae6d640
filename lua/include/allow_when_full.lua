-- A full server refuses a script only if its first write can grow memory. Scripts that add data
-- begin with such a write. Those that lead to freeing it include this, and are never refused.
--#include keys
redis.call('DEL', PARTITION)
