-- Who holds how many sessions, so that whoever opens them without end pushes out only their own.
--
-- Using a session does not come here, so these times are brought up to date only when one is due or has to go.
-- KEYS: each session's place in the queue; the queue, of "HOLDER LAST_USED SESSION" in order; each holder's count;
-- and when each session may have expired.
local places, queue, counts, due = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local op, id = ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function remove()
  local place = redis.call('HGET', places, id)
  if not place then return end
  local holder = string.match(place, '^%S+')
  redis.call('HDEL', places, id)
  redis.call('ZREM', queue, place)
  redis.call('ZREM', due, id)
  if tonumber(redis.call('ZINCRBY', counts, -1, holder)) <= 0 then redis.call('ZREM', counts, holder) end
  return holder, tonumber(string.match(place, ' (%d+) '))
end

local function add(holder, used, left)
  local place = string.format('%s %015.0f %s', holder, used, id)
  redis.call('HSET', places, id, place)
  redis.call('ZADD', queue, 0, place)
  redis.call('ZADD', due, now + left, id)
  redis.call('ZINCRBY', counts, 1, holder)
end

if op == 'admit' then -- holder, most sessions, life. If there is no room, it names the session to look at.
  remove()
  if redis.call('HLEN', places) < tonumber(ARGV[4]) then
    add(ARGV[3], now, ARGV[5])
    return {}
  end
  local holder = redis.call('ZREVRANGE', counts, 0, 0)[1]
  local place = redis.call('ZRANGEBYLEX', queue, '[' .. holder .. ' ', '+', 'LIMIT', 0, 1)[1]
  return { string.match(place, '%S+$') }
elseif op == 'update' then -- time idle, time left. It names the session if that has not been used since it was queued.
  local holder, used = remove()
  if holder then add(holder, now - ARGV[3], ARGV[4]) end
  if holder and ARGV[3] ~= '0' and now - ARGV[3] <= used + 20 then return { id } end
elseif op == 'due' then -- Each is left to this caller for a minute.
  local sessions = redis.call('ZRANGEBYSCORE', due, 0, now, 'LIMIT', 0, 1000)
  for _, session in ipairs(sessions) do redis.call('ZADD', due, now + 60000, session) end
  return sessions
elseif op == 'remove' then
  remove()
end
return {}
