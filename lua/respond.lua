-- Takes an answer: records it, starts a run, marks the rows and queues the delivery.
--
-- ARGV     tenant, run, request, the forms that the answer fits, the digest of the content that
--          its data was checked against or '', answer, answer's digest, id for the new run
-- Reply    the question; or nil, event and digest if the data must first be checked
-- Refusals unknown_run, unknown_request, wrong_form (with the form), answered, expired, run_closed
--#include refuse
--#include mark_rows
--#include deliveries
--#include feed
local fingerprint, run_id, name, fitting_forms, checked, answer, digest, response_run = unpack(ARGV)
local tenant = tenant_of(fingerprint)

local run = get_run(tenant, run_id)
if not run then return refuse('unknown_run') end
local request = get_request(tenant, run.session, name)
local entry = find_entry(request, run_id)
local row = entry and row_of(request, entry)
if not row then return refuse('unknown_request') end

local question = question_of(request)
local form = question.form or 'J'
if not string.find(fitting_forms, form, 1, true) then return refuse('wrong_form', form) end
if form == 'S' and checked ~= question.digest then
  return { false, event_of(request, entry), question.digest }
end

if question.answer_digest == digest then return describe_question(request, true) end
local replaces = question.outcome == ANSWER and question.delivery == 'failed'
if is_answered(request) and not replaces then return refuse('answered') end

if byte(entry) == CLOSED then return refuse('run_closed') end
if byte(entry) == EXPIRED or is_expired(request) or not before(now(), entry_deadline(entry)) then
  return refuse('expired')
end

redis.call('SET', response_key(request), answer) -- a write that a full server refuses comes first
if replaces then hold_source(request, false) end
record_outcome(request, entry, row, {
  outcome = ANSWER, answer_digest = digest, status = 'Accepted', response_run = response_run,
  answered_at = question.answered_at or now(), responded_at = now(), handed = false, error = false,
})
new_run(tenant, response_run, run.session, question.workflow, name)
mark_rows(request, pack_time(question.answered_at), pack_run(response_run))
if not question.delivery then
  watch_idle(tenant, response_run)
  watch_idle_rows(request)
end
announce('a', request, entry)
commit()
return describe_question(request, true)
