-- Everything that is done to one session, each in one atomic step.
--
-- KEYS[1] is a hash of the session's record, and beside it:
--   r:STREAM  the stream's reader, as "REPLICA INBOX"
--   w:STREAM  its writer while it has one, as "REPLICA LAST_SEQ"
--   size      the bytes in the log
-- KEYS[2] is the log: a list of "STREAM SEQ TIME", a line break, and the event, or nothing if it was too large.
-- What is sent to a request or a writer is kept there too, as "sent ADDRESS TIME", for a replica that misses it.
local session, log = KEYS[1], KEYS[2]
local op, prefix, id, life = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local a, b, c, d, e, f = ARGV[5], ARGV[6], ARGV[7], ARGV[8], ARGV[9], ARGV[10]
local OVERHEAD = 128

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function message(address, push)
  return '1 session ' .. id .. ' ' .. address .. '\n' .. push
end

local function to_all(address, push)
  redis.call('PUBLISH', prefix .. 'all', message(address, push))
end

local function to_reader(stream, push)
  local replica, inbox = string.match(redis.call('HGET', session, 'r:' .. stream) or '', '(%S+) (%S+)')
  if replica then redis.call('PUBLISH', prefix .. 'to:' .. replica, '1 inbox ' .. inbox .. '\n' .. push) end
end

local function to_writer(stream, push)
  if redis.call('HEXISTS', session, 'w:' .. stream) == 1 then to_all('writer:' .. stream, push) end
end

local function take_over(stream, reader)
  -- A cluster's client sends a command again if the reply is lost.
  if redis.call('HGET', session, 'r:' .. stream) == reader then return end
  to_reader(stream, 'displaced')
  to_writer(stream, 'resumed')
  redis.call('HSET', session, 'r:' .. stream, reader)
end

local function trim(max_size, log_life)
  local oldest = now() - log_life
  while true do
    local first = redis.call('LINDEX', log, 0)
    if not first then return redis.call('HDEL', session, 'size') end
    local is_fresh = tonumber(string.match(first, '^%S+ %S+ (%d+)')) > oldest
    if is_fresh and tonumber(redis.call('HGET', session, 'size')) <= max_size then return end
    redis.call('LPOP', log)
    redis.call('HINCRBY', session, 'size', -#first - OVERHEAD)
  end
end

local function keep(name, text, max_size, log_life)
  local entry = string.format('%s %.0f\n', name, now())
  if #entry + #text + OVERHEAD <= tonumber(max_size) then entry = entry .. text end
  -- A log that has expired as a whole has left its size behind.
  if redis.call('RPUSH', log, entry) == 1 then redis.call('HDEL', session, 'size') end
  redis.call('PEXPIRE', log, log_life)
  redis.call('HINCRBY', session, 'size', #entry + OVERHEAD)
  trim(tonumber(max_size), log_life)
end

local function to_own_reader(push)
  to_reader(redis.call('HGET', session, 'stream'), push)
end

local function record()
  return { 'session', unpack(redis.call('HMGET', session,
    'principal', 'generation', 'version', 'capabilities', 'topics', 'level', 'congested', 'stream')) }
end

if op == 'create' then
  redis.call('HSET', session, 'format', 1, unpack(ARGV, 5))
  redis.call('PEXPIRE', session, life)
  return { 'done' }
end

local format = redis.call('HGET', session, 'format')
if not format then return { 'absent' } end
-- A session of any format can make room.
if format ~= '1' and op ~= 'idle' and op ~= 'end' then return { 'foreign' } end

if op == 'join' then -- principal, generation, and what to tell its reader, if anything. It adds who that is.
  local reply = record()
  if reply[2] ~= a or reply[3] ~= b then return { 'absent' } end
  redis.call('PEXPIRE', session, life)
  if c ~= '' then to_own_reader(c) end
  table.insert(reply, redis.call('HGET', session, 'r:' .. reply[9]) or '')
  return reply
elseif op == 'touch' then
  redis.call('PEXPIRE', session, life)
elseif op == 'missed' then -- for how long. It gives what has been sent in that time.
  local reply, since = { 'done' }, now() - a
  for _, entry in ipairs(redis.call('LRANGE', log, 0, -1)) do
    local address, time, push = string.match(entry, '^sent (%S+) (%d+)\n(.+)')
    if address and tonumber(time) >= since then table.insert(reply, message(address, push)) end
  end
  return reply
elseif op == 'idle' then -- When it was last used, how long it has left, and its readers and writers.
  local left = redis.call('PTTL', session)
  local reply = { 'done', string.format('%.0f', now() + left - life), string.format('%.0f', left) }
  for _, field in ipairs(redis.call('HKEYS', session)) do
    if string.match(field, '^[rw]:') then table.insert(reply, redis.call('HGET', session, field)) end
  end
  return reply
elseif op == 'set' then -- push, then fields and their values
  redis.call('HSET', session, unpack(ARGV, 6))
  to_own_reader(a)
elseif op == 'topic' then -- push, topic, and if it is to be added: how many there may be
  local topics = string.gsub(redis.call('HGET', session, 'topics'), b .. ' ', '')
  if c and #topics / (#b + 1) >= tonumber(c) then return { 'topics' } end
  redis.call('HSET', session, 'topics', c and topics .. b .. ' ' or topics)
  to_own_reader(a)
elseif op == 'end' then
  redis.call('DEL', session, log)
  to_all('any', 'ended')
elseif op == 'read' then -- stream, reader
  take_over(a, b)
  return record()
elseif op == 'unread' then -- stream, reader
  if redis.call('HGET', session, 'r:' .. a) == b then
    redis.call('HDEL', session, 'r:' .. a)
    to_writer(a, 'left')
  end
elseif op == 'unwrite' then -- stream
  if redis.call('HDEL', session, 'w:' .. a) == 1 then to_reader(a, 'lagged') end
elseif op == 'to_reader' then -- stream, push
  to_reader(a, b)
elseif op == 'to_own_reader' then -- push
  to_own_reader(a)
elseif op == 'to_all' then -- address, push, and if it is to be kept: max size, life
  -- A store that is out of memory cannot keep it, but can still pass it on.
  if c then pcall(keep, 'sent ' .. a, b, c, d) end
  to_all(a, b)
elseif op == 'append' then -- stream, seq, writer (nothing after the last), event, max size, life
  keep(a .. ' ' .. b, d, e, f)
  if c == '' then redis.call('HDEL', session, 'w:' .. a) else redis.call('HSET', session, 'w:' .. a, c .. ' ' .. b) end
  to_reader(a, d)
elseif op == 'resume' then -- stream, cursor, reader, life
  trim(math.huge, d)
  local writer, last = string.match(redis.call('HGET', session, 'w:' .. a) or '', '(%S+) (%S+)')
  local reply, after = { 'events', writer or '' }, tonumber(b)
  local reached = after
  for _, entry in ipairs(redis.call('LRANGE', log, 0, -1)) do
    local stream, seq, start = string.match(entry, '^(%S+) (%S+) %d+\n()')
    if stream == a then
      if not writer then last = seq end
      if tonumber(seq) == reached + 1 and start <= #entry then
        reached = reached + 1
        table.insert(reply, string.sub(entry, start))
      end
    end
  end
  if tonumber(last or -1) ~= reached then return { 'gap' } end
  take_over(a, c)
  return reply
end
return { 'done' }
