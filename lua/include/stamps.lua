-- A stamp is a time in 8 bytes that sort: 5 for the seconds since year 1, 3 for microseconds.
-- A double could not hold a far deadline exactly.
local NEVER = '\255\255\255\255\255\255\255\255'
local UNIX_EPOCH = 62135596800
local byte, char, sub, floor = string.byte, string.char, string.sub, math.floor

-- Compares bytes `first` to `last`, because `<` would follow the server's locale.
local function before(left, right, first, last)
  for i = first or 1, last or 8 do
    local a, b = byte(left, i), byte(right, i)
    if a ~= b then return a < b end
  end
  return false
end

local function from_stamp(stamp)
  local a, b, c, d, e, f, g, h = byte(stamp, 1, 8)
  return (((a * 256 + b) * 256 + c) * 256 + d) * 256 + e, (f * 256 + g) * 256 + h
end

-- The stamp as a JSON value, for a row.
local function stamp_json(stamp)
  if stamp == NEVER then return 'null' end
  local seconds, micros = from_stamp(stamp)
  -- Years are counted from 1 March here, which puts the leap day last.
  local days = floor(seconds / 86400) + 306
  local century = floor((4 * days + 3) / 146097)
  days = days - floor(146097 * century / 4)
  local year = floor((4 * days + 3) / 1461)
  days = days - floor(1461 * year / 4)
  local month = floor((5 * days + 2) / 153)
  return string.format('"%04d%02d%02dT%02d%02d%02d.%06dZ"',
    century * 100 + year + floor(month / 10), (month + 2) % 12 + 1,
    days - floor((153 * month + 2) / 5) + 1,
    floor(seconds / 3600) % 24, floor(seconds / 60) % 60, seconds % 60, micros)
end
