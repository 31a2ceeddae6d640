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
