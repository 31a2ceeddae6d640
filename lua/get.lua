-- Reads the head of a logical request.
--
-- ARGV   tenant, session, request
-- Reply  the row and its event, or nothing
--#include questions
local request = get_request(tenant_of(ARGV[1]), ARGV[2], ARGV[3])
local head = head_of(request.entries)
local row = head and row_of(request, head)
return row and { row, event_of(request, head) } or {}
