-- A row as it is stored, in the field `row` of its hash: a MessagePack array that begins
--
--   closed_at, answered_at, last_response_run_id, requested_at, expires_at, workflow
--
-- so that scripts never read further. redis_store/storage/rows.py has the rest.
-- Each value starts with a byte that tells its kind:
--
--   192            nothing
--   196            a run, 18 bytes in all
--   214, 215, 199  a time, 6, 10 or 15 bytes in all
--   160 + length   a short text; after 217 and 218, its length follows in one or two bytes
--#include stamps
local ROW_HEADER = '\157' -- an array of 13 values
local NOTHING = '\192'

local function pack_run(id) return '\196\16' .. id end

local function pack_time(stamp)
  if stamp == NEVER then return NOTHING end
  local seconds, micros = from_stamp(stamp)
  local nanos = micros * 1000
  seconds = seconds - UNIX_EPOCH
  local sign = seconds < 0 and 255 or 0
  return char(199, 12, 255,
    floor(nanos / 2 ^ 24), floor(nanos / 65536) % 256, floor(nanos / 256) % 256, nanos % 256,
    sign, sign, sign, floor(seconds / 2 ^ 32) % 256, floor(seconds / 2 ^ 24) % 256,
    floor(seconds / 65536) % 256, floor(seconds / 256) % 256, seconds % 256)
end

-- Where the value after the one at `at` begins. That one is nothing, a run, or a time.
local function next_value(row, at)
  local kind = byte(row, at)
  return at + (kind == 192 and 1 or kind == 196 and 18 or kind == 214 and 6 or kind == 215 and 10
    or 15)
end

-- False too for a row that is missing or has been overwritten by hand.
local function is_open_row(row) return row and sub(row, 1, 2) == ROW_HEADER .. NOTHING end

local function is_marked_row(row) return byte(row, next_value(row, 2)) ~= 192 end

-- answered_at and last_response_run_id, as they are packed.
local function row_mark(row)
  local first = next_value(row, 2)
  return sub(row, first, next_value(row, next_value(row, first)) - 1)
end

local function row_workflow(row)
  local at = 2
  for _ = 1, 5 do at = next_value(row, at) end
  local kind, high, low = byte(row, at, at + 2)
  if not low then return '' end -- a garbled row must not stop a script half way
  if kind == 217 then return sub(row, at + 2, at + 1 + high) end
  if kind == 218 then return sub(row, at + 3, at + 2 + high * 256 + low) end
  return sub(row, at + 1, at + kind - 160)
end

-- These two take an open row and packed values.
local function closed_row(row, closed_at) return ROW_HEADER .. closed_at .. sub(row, 3) end

local function marked_row(row, answered_at, response_run)
  local old_run = next_value(row, 3)
  if byte(row, 3) ~= 192 then answered_at = sub(row, 3, old_run - 1) end -- the first time stays
  return ROW_HEADER .. NOTHING .. answered_at .. response_run .. sub(row, next_value(row, old_run))
end
