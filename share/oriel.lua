-- A Wireshark dissector for version 3 of Oriel's wire format, on any UDP port:
--
--   tshark -X lua_script:oriel.lua -r FILE.pcapng

local oriel = Proto("oriel", "Oriel")

local frame_kinds = {
  [0] = "data", "urgent data", "piece", "acknowledgement", "ping", "pong", "reset", "hello", "refusal",
  "MTU probe", "MTU probe acknowledgement", "close", "closed",
}
local services = {
  [0] = "messages", "message control", "message data", "window requests", "window replies",
  "name requests", "name replies", "lock recovery",
}

-- A layout lists fields as "name:bytes". A record's first entry is its own name.
local header = { "number:4", "version:1", "kind:1", "credit:2", "flags:1", "token:7", "sequence:4",
  "acknowledged:4", "buffer_share:2", "tag:16" }
local handshake_header = { "crc:4", "version:1", "kind:1", "unused:3", "token:7", "detail:4",
  "quoted_tag:8", "unused:4" }
local is_handshake = { reset = true, hello = true, refusal = true }
local bodies = {
  hello = { "hello.job:8", "hello.from:4", "hello.to:4", "hello.incarnation:8", "hello.nonce:16",
    "hello.echo:16", "hello.connection_index:4", "hello.max_payload:2", "hello.established:1",
    "hello.flags:1", "hello.proof:16" },
  refusal = { "refusal.echo:16", "refusal.cause:1" },
  piece = { "piece.runs_size:2", "piece.index:1" },
}
local sack_block = { "sack.first:4", "sack.arrived:8" }
local run_header = { "run.service:1", "run.padding:1", "run.size:2", "run.channel:4" }
local record_header = { "record.kind:1", "record.detail:1", "record.size:2" }

local function message(name, ...) return { name, "message.sequence:4", "message.tag:8", ... } end
local function described(name, ...) return message(name, "message.size:8", "message.id:4", ...) end
local function control(name) return { name, "message.amount:8", "message.id:4" } end
local function operation(name, ...)
  return { name, "window.offset:8", "window.reduction:1", "window.form:1", ... }
end
local whole = { "window.position:8", "window.extent:8" } -- follows a form other than 0

local records = { -- by service and kind
  [0] = { [0] = message("eager"), described("eager first"), message("eager next"),
    described("request to send"), message("stalled"),
    described("offer", "message.serial:8", "message.among_all:1", "message.follows:1"),
    message("offers end"), message("label"), message("backlog empty"), message("backlog front") },
  { [0] = control("credit"), control("clear to send"), control("accept offer"), control("scan"),
    control("scan end"), control("context closed"), control("query"), control("left"), control("left round"),
    control("deadlock query"), control("deadlock reply"), control("deadlock abort") },
  { [0] = { "piece", "message.id:4" }, { "remote buffer", "message.id:4" },
    [3] = { "early piece", "message.id:4" } },
  { [0] = { "lock", "window.key:8" }, { "flush" }, { "unlock" }, { "describe", "window.size:4" },
    { "near put", "window.near_offset:4" }, operation("put"), operation("zero-copy put"),
    operation("get", "window.size:4"), operation("locate", "window.size:4"), operation("accumulate"),
    operation("get-accumulate"), operation("compare-swap"), { "mark consistent" },
    { "cancel", "window.key:8" } },
  { [0] = { "granted" }, { "data" }, { "flushed" }, { "unlocked" }, { "failed" },
    { "refused", "window.size:4" }, { "located", "window.address:8" } },
  { [0] = { "name request" } },
  { [0] = { "listing", "window.key:8", "window.bytes:8", "window.receive_buffers:4",
    "window.word_atomics:1" } },
  { [0] = { "query" }, { "hold", "lock.address:8", "lock.share:8" }, { "done" }, { "reset", "lock.address:8" },
    { "resume" } },
}

local fields = {
  record = ProtoField.string("oriel.record", "Record"),
  encrypted = ProtoField.bytes("oriel.encrypted", "Encrypted body"),
  payload = ProtoField.bytes("oriel.payload", "Payload"),
  is_backlogged = ProtoField.bool("oriel.is_backlogged", "is behind in receiving", 8, nil, 0x10),
  met_congestion = ProtoField.bool("oriel.met_congestion", "ECN echo", 8, nil, 0x01),
  was_away = ProtoField.bool("oriel.was_away", "follows a gap in polling", 8, nil, 0x02),
  is_resend = ProtoField.bool("oriel.is_resend", "is a retransmission", 8, nil, 0x04),
  answers_resend = ProtoField.bool("oriel.answers_resend", "acknowledges a retransmission", 8, nil, 0x08),
  unused = ProtoField.bytes("oriel.unused", "unused"),
}
local malformed = ProtoExpert.new("oriel.malformed", "Cut short", expert.group.MALFORMED,
  expert.severity.ERROR)

local function parse(entry)
  local name, size = entry:match("^(.+):(%d+)$")
  return name, tonumber(size)
end

local function size_of(layout)
  local total = 0
  for _, entry in ipairs(layout) do total = total + select(2, parse(entry)) end
  return total
end
local header_size, handshake_header_size = size_of(header), size_of(handshake_header)

local function declare(layout)
  local types = { ftypes.UINT8, ftypes.UINT16, [4] = ftypes.UINT32, [7] = ftypes.UINT64,
    [8] = ftypes.UINT64, [16] = ftypes.BYTES }
  local meanings = { kind = frame_kinds, ["run.service"] = services }
  local in_hex = { crc = true, token = true, quoted_tag = true, ["sack.arrived"] = true, ["hello.job"] = true }
  for _, entry in ipairs(layout) do
    local name, size = parse(entry)
    if name and not fields[name] then
      local shown = size == 16 and base.NONE or in_hex[name] and base.HEX or base.DEC
      fields[name] = ProtoField.new(name:match("[^.]+$"), "oriel." .. name, types[size], meanings[name], shown)
    end
  end
end

for _, layout in ipairs({ header, handshake_header, bodies.hello, bodies.refusal, bodies.piece, sack_block,
  run_header, record_header, whole }) do
  declare(layout)
end
for _, kinds in pairs(records) do
  for _, layout in pairs(kinds) do declare(layout) end
end
oriel.fields = fields
oriel.experts = { malformed }

-- Shows a layout's fields from `at`, and returns where they end, or nil if that is past `limit`.
local function show(layout, bytes, at, limit, tree)
  for _, entry in ipairs(layout) do
    local name, size = parse(entry)
    if name then
      if at + size > limit then return nil end
      tree:add_le(fields[name], bytes(at, size))
      if name == "flags" then
        tree:add_le(fields.answers_resend, bytes(at, size))
        tree:add_le(fields.is_resend, bytes(at, size))
        tree:add_le(fields.was_away, bytes(at, size))
        tree:add_le(fields.met_congestion, bytes(at, size))
        tree:add_le(fields.is_backlogged, bytes(at, size))
      end
      at = at + size
      if name == "window.form" and bytes(at - 1, 1):uint() ~= 0 then
        at = show(whole, bytes, at, limit, tree)
        if not at then return nil end
      end
    end
  end
  return at
end

-- Calls visit(start, body, finish) for each run or record. Both have their size at offset 2.
local function walk(bytes, at, limit, size_of_header, visit)
  while at < limit do
    if at + size_of_header > limit then return false end
    local finish = at + size_of_header + bytes(at + 2, 2):le_uint()
    if finish > limit or not visit(at, at + size_of_header, finish) then return false end
    at = finish
  end
  return true
end

local function show_runs(bytes, tree, names)
  local padding = bytes:len() >= header_size + 8 and bytes(header_size + 1, 1):uint() or 0
  return walk(bytes, header_size, bytes:len() - padding, 8, function(run_start, run_body, run_finish)
    local service = bytes(run_start, 1):uint()
    local run = tree:add(bytes(run_start, run_finish - run_start), "Run of " .. (services[service] or "?"))
    show(run_header, bytes, run_start, run_body, run)
    return walk(bytes, run_body, run_finish, 4, function(start, body, finish)
      local layout = (records[service] or {})[bytes(start, 1):uint()] or { "unknown" }
      local record = run:add(fields.record, bytes(start, finish - start), layout[1])
      if names[#names] ~= layout[1] then names[#names + 1] = layout[1] end
      show(record_header, bytes, start, body, record)
      local rest = show(layout, bytes, body, finish, record)
      if rest and rest < finish then record:add(fields.payload, bytes(rest, finish - rest)) end
      return rest ~= nil
    end)
  end)
end

-- The tag ends the header. In the clear it is a CRC and zeros, and in a decrypted copy all zeros.
local function is_encrypted(bytes) return bytes:raw(header_size - 12, 12):find("[^\0]") ~= nil end

function oriel.dissector(bytes, packet, root)
  local tree = root:add(oriel, bytes())
  local kind = bytes:len() > 5 and frame_kinds[bytes(5, 1):uint()] or "unknown"
  local body = show(is_handshake[kind] and handshake_header or header, bytes, 0, bytes:len(), tree)
  local is_whole, names = body ~= nil, {}
  if body and not is_handshake[kind] and is_encrypted(bytes) then
    if body < bytes:len() then
      tree:add(fields.encrypted, bytes(body))
      names = { "encrypted" }
    end
  elseif body and bodies[kind] then
    is_whole = show(bodies[kind], bytes, body, bytes:len(), tree)
  elseif body and kind == "acknowledgement" then
    while body and body < bytes:len() do body = show(sack_block, bytes, body, bytes:len(), tree) end
    is_whole = body ~= nil
  elseif body and (kind == "data" or kind == "urgent data") then
    is_whole = show_runs(bytes, tree, names)
  end
  if not is_whole then tree:add_proto_expert_info(malformed) end
  packet.cols.protocol = "Oriel"
  packet.cols.info = #names == 0 and kind or kind .. ": " .. table.concat(names, ", ")
end

-- Ports are chosen at run time, so a frame is known by its version, its kind and its length.
local function looks_like_oriel(bytes)
  if bytes:len() < handshake_header_size then return false end
  local version, kind = bytes(4, 1):uint(), frame_kinds[bytes(5, 1):uint()]
  if is_handshake[kind] then
    return version == 1 and bytes:len() >= handshake_header_size + size_of(bodies[kind] or {})
  end
  return version == 3 and kind ~= nil and bytes:len() >= header_size
end

oriel:register_heuristic("udp", function(bytes, packet, root)
  if not looks_like_oriel(bytes) then return false end
  oriel.dissector(bytes, packet, root)
  packet.conversation = oriel
  return true
end)
DissectorTable.get("udp.port"):add_for_decode_as(oriel)
