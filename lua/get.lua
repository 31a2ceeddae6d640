-- Reads the head of a logical request.
--
-- ARGV   tenant, session, request
-- Reply  the row and its event, or nothing
--#include questions
local request = get_request(tenant_of(ARGV[1]), ARGV[2], ARGV[3])
local head = head_of(request.entries)
local json = head and row_json(request, head)
return json and { json, event_json(request, head) } or {}
