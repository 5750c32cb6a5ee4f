-- The generic cell rate algorithm: a counter is just the time until which its rate is spent, in microseconds.
-- ARGV: what this costs, and the period. It gives how long to wait, or 0 if it has been counted.
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local spent = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now) + ARGV[1]
local excess = spent - now - ARGV[2]
if excess > 0 then return math.ceil(excess) end
redis.call('SET', KEYS[1], string.format('%.0f', spent), 'PX', math.ceil((spent - now) / 1000) + 1)
return 0
