-- How an attempt at a delivery ends.
--#include close_rows
--#include deliveries

local function fail_delivery(request, error_text, backoff)
  if backoff then
    return update_question(request, { error = error_text, due = now_ms() + backoff })
  end
  update_question(request, { error = error_text, delivery = 'failed', failed_at = now() })
  redis.call('SREM', tenant_key(request.tenant, 'queued'), request.id)
  index_delivery(request)
end

-- Ends the session's lease. The attempt succeeded if `error_name` is empty. Only that name goes
-- on the run, since the full text may quote an answer and must be erased with it.
local function finish_attempt(tenant, session, error_name, error_text)
  local lease = redis.call('HMGET', session_key(tenant, session), 'leased', 'backoff')
  release_lease(tenant, session)
  -- Nothing is leased any more once the handler has published.
  local request = lease[1] and get_request(tenant, session, lease[1])
  local question = request and question_of(request)
  if question and question.delivery then
    local run = question.response_run and get_run(tenant, question.response_run)
    if error_name == '' then
      end_delivery(request, 'Delivered')
      if run and run.status == RUNNING then close_run(run, COMPLETED, '', now()) end
    else
      if question.outcome == ANSWER then update_question(request, { status = 'Abandoned' }) end
      fail_delivery(request, error_text, lease[2])
      if run and run.status <= WAITING then close_run(run, FAILED, error_name, now()) end
    end
  end
  schedule(tenant, session)
end
