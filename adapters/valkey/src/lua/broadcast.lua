-- Numbers a change and publishes it in one step, so that every replica hears them in the same order.
-- KEYS: the count, and a bit for each change that its replica has sent, since a lost reply makes it send one again.
-- ARGV: the channel, the change, and its bit.
if redis.call('SETBIT', KEYS[2], ARGV[3], 1) == 1 then return end
redis.call('EXPIRE', KEYS[2], 3600)
redis.call('PUBLISH', ARGV[1], string.format('1 change %.0f\n', redis.call('INCR', KEYS[1])) .. ARGV[2])
