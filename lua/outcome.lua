-- Reads how a logical request stands.
--
-- ARGV   tenant, session, request
-- Reply  'answered' and the question; 'pending' and the milliseconds to the deadline;
--        or one of 'marked', 'expired', 'run_closed', 'unknown_request'
--#include questions
--#include clock
local request = get_request(tenant_of(ARGV[1]), ARGV[2], ARGV[3])
if request.entries == '' then return { 'unknown_request' } end

local outcome = question_of(request).outcome
if outcome == ANSWER then return { 'answered', describe_question(request, true) } end
if is_answered(request) then return { 'marked' } end

local head = head_of(request.entries)
if head and not is_expired(request) and before(now(), entry_deadline(head)) then
  return { 'pending', to_ms(entry_deadline(head)) - now_ms() + 1 }
end
local expired = head or outcome or byte(request.entries, -ENTRY) == EXPIRED
return { expired and 'expired' or 'run_closed' }
