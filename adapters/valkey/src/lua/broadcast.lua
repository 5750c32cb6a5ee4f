-- Numbers a change and publishes it in one step, so that every replica hears them in the same order.
redis.call('PUBLISH', ARGV[1], string.format('1 change %.0f\n', redis.call('INCR', KEYS[1])) .. ARGV[2])
