-- Who holds how many sessions, so that whoever opens them without end pushes out only their own.
--
-- Using a session does not come here, so these times are brought up to date only when one is due or has to go.
-- KEYS: each session's place in the queue; the queue, of "HOLDER LAST_USED SESSION" in order; each holder's count;
-- and when each session may have expired.
local places, queue, counts, due = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local op, id = ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function remove(id)
  local place = redis.call('HGET', places, id)
  if not place then return end
  local holder = string.match(place, '^%S+')
  redis.call('HDEL', places, id)
  redis.call('ZREM', queue, place)
  redis.call('ZREM', due, id)
  if tonumber(redis.call('ZINCRBY', counts, -1, holder)) <= 0 then redis.call('ZREM', counts, holder) end
  return holder
end

local function add(id, holder, used, left)
  local place = string.format('%s %015.0f %s', holder, used, id)
  redis.call('HSET', places, id, place)
  redis.call('ZADD', queue, 0, place)
  redis.call('ZADD', due, now + left, id)
  redis.call('ZINCRBY', counts, 1, holder)
end

if op == 'admit' then -- holder, most sessions, life; if there is no room, how many to name and of which rank; whom to replace
  remove(id)
  if ARGV[8] then remove(ARGV[8]) end
  if redis.call('HLEN', places) < tonumber(ARGV[4]) then
    add(id, ARGV[3], now, ARGV[5])
    return {}
  end
  -- Nobody loses a session to one who holds more.
  local rank = math.min(ARGV[7], redis.call('ZREVRANK', counts, ARGV[3]) or redis.call('ZCARD', counts) - 1)
  local holder, named = redis.call('ZREVRANGE', counts, rank, rank)[1], {}
  for _, place in ipairs(redis.call('ZRANGEBYLEX', queue, '[' .. holder .. ' ', '(' .. holder .. '!', 'LIMIT', 0, ARGV[6])) do
    local session = string.match(place, '%S+$')
    -- To the back until it has been looked at, so that other searches look at others.
    add(session, remove(session), now, 60000)
    table.insert(named, session)
  end
  return named
elseif op == 'update' then -- time left, and when it was last used unless it is busy
  local holder = remove(id)
  if holder then add(id, holder, ARGV[4] or now, ARGV[3]) end
elseif op == 'due' then -- Each is left to this caller for a minute.
  local sessions = redis.call('ZRANGEBYSCORE', due, 0, now, 'LIMIT', 0, 1000)
  for _, session in ipairs(sessions) do redis.call('ZADD', due, now + 60000, session) end
  return sessions
elseif op == 'remove' then
  remove(id)
end
return {}
