-- A Wireshark dissector for sparsemote's trace.pcapng. docs/reference/wire.md gives the formats.
-- It keeps to arithmetic, since the Lua versions that Wireshark comes with differ in their bit operators.

local protocol = Proto("sparsemote", "sparsemote")

local VERSION, BODY_AT, WORD_BYTES, NAME_BYTES, FULL_CODE, NO_READING = 2, 10, 3, 6, 254, -0x800000
local KINDS = {"table", "hello", "roster", "fragment", "done", "route", [13] = "call", [14] = "join", [15] = "answer"}
local STAR_BODY_AT, STAR_TAG_BYTES, STAR_KINDS = 2, 6, {[8] = "report", [9] = "orders", [10] = "offer", [11] = "watch"}
local CAUSES = {"power", "watchdog", "other"}

local given = protocol.prefs
given.authenticate = Pref.bool("Authenticated", true, "protocol.authenticate: a tag of 6 bytes, or else a CRC of 2")
given.frame_bytes = Pref.uint("Frame bytes", 64, "protocol.frame_bytes")
given.nodes = Pref.uint("Nodes", 0, "Without the sink. With 0, a table's cells are left unread.")
given.selected = Pref.uint("Nodes read a round", 0, "selection.count, or 0 for all")
given.rows = Pref.uint("Readings a node", 1, "signal.rows, or for a field its quantities")
given.announced = Pref.bool("Selection announced", true, "Unless selection.policy is all and the exchange is flood")
given.status_words = Pref.uint("Status words", 1, "0 without a sink, 1 with one, 3 on boards that solve and have one")
given.peers = Pref.uint("Places in a roster", 0, "The longest roster's length. With 0, fragments are left unread.")

local field = {
  version = ProtoField.uint8("sparsemote.version", "Version"),
  sender = ProtoField.uint16("sparsemote.sender", "Sender", base.DEC, nil, 0x0FFF),
  kind = ProtoField.uint16("sparsemote.kind", "Kind", base.DEC, KINDS, 0xF000),
  round = ProtoField.uint32("sparsemote.round", "Round", base.DEC, nil, 0x0FFFFFFF),
  stamp = ProtoField.uint32("sparsemote.stamp", "Milliseconds into the round", base.DEC, nil, 0xFFFFFFF0),
  encrypted = ProtoField.bytes("sparsemote.encrypted", "Encrypted body"),
  body = ProtoField.bytes("sparsemote.body", "Body"),
  tag = ProtoField.bytes("sparsemote.tag", "Tag (not checked)"),
  unread = ProtoField.bytes("sparsemote.unread", "Unread (see the protocol's preferences)"),
  page = ProtoField.uint8("sparsemote.page", "Page"),
  held = ProtoField.bytes("sparsemote.held", "Cells held"),
  cell = ProtoField.uint32("sparsemote.cell", "Cell"),
  selected = ProtoField.uint16("sparsemote.selected", "Selected node"),
  reading = ProtoField.int24("sparsemote.reading", "Reading, in sensor steps"),
  status = ProtoField.int24("sparsemote.status", "Status word"),
  waiting = ProtoField.uint8("sparsemote.waiting", "Awaits rosters"),
  neighbour = ProtoField.uint16("sparsemote.neighbour", "Neighbour"),
  window = ProtoField.uint8("sparsemote.window", "Window's first fragment"),
  received = ProtoField.uint8("sparsemote.received", "Fragments from a neighbour", base.HEX),
  sequence = ProtoField.uint8("sparsemote.sequence", "Sequence number"),
  fragment = ProtoField.bytes("sparsemote.fragment", "Fragment"),
  challenge = ProtoField.bytes("sparsemote.challenge", "Challenge"),
  asked = ProtoField.uint16("sparsemote.asked", "Station asked"),
  session = ProtoField.bytes("sparsemote.session", "Session"),
  parent = ProtoField.uint16("sparsemote.parent", "Sender's parent", base.DEC, nil, 0x7FFF),
  offer = ProtoField.uint16("sparsemote.offer", "Offers to be a parent", base.DEC, nil, 0x8000),
  below = ProtoField.uint16("sparsemote.below", "Node below", base.DEC, nil, 0x7FFF),
  echo = ProtoField.uint16("sparsemote.echo", "Only acknowledged", base.DEC, nil, 0x8000),
  through = ProtoField.uint16("sparsemote.through", "Its parent"),
  packet = ProtoField.uint16("sparsemote.packet", "Kind of packet", base.DEC, STAR_KINDS, 0xF000),
  address = ProtoField.uint16("sparsemote.address", "Node's address", base.DEC, nil, 0x0FFF),
  ticket = ProtoField.bytes("sparsemote.ticket", "Ticket"),
  since = ProtoField.uint32("sparsemote.since", "Time since the ticket, in 64 ms", base.DEC, nil, 0x3FFFFFFF),
  cause = ProtoField.uint8("sparsemote.cause", "Reset cause", base.DEC, CAUSES, 0xC0),
  battery = ProtoField.uint16("sparsemote.battery", "Battery, in 4 mV", base.DEC, nil, 0x3FFF),
  failures = ProtoField.uint16("sparsemote.failures", "Wakes without an answer", base.DEC, nil, 0xC000),
  trend = ProtoField.int8("sparsemote.trend", "Trend, in 16ths of the reach"),
  period = ProtoField.uint32("sparsemote.period", "Period, in the node's ticks"),
  next_turn = ProtoField.uint16("sparsemote.next_turn", "Time to the next turn, in 16,384ths of a period"),
  turn = ProtoField.uint16("sparsemote.turn", "Turn in which to report"),
  rest = ProtoField.uint8("sparsemote.rest", "Most turns to rest"),
  rise = ProtoField.int8("sparsemote.rise", "Forecast's rise, in eighths of the reach"),
  reach = ProtoField.int24("sparsemote.reach", "Reach, in sensor steps"),
  full_turn = ProtoField.int24("sparsemote.full_turn", "Full turn of an angle"),
  limit = ProtoField.int24("sparsemote.limit", "Alarm limit"),
}
protocol.fields = field
local comment = Field.new("frame.comment")

local malformed = ProtoExpert.new("sparsemote.malformed", "Neither a frame of version 1 or 2 nor a star's packet", expert.group.MALFORMED, expert.severity.ERROR)
local misfit = ProtoExpert.new("sparsemote.misfit", "The body does not fit its kind and the preferences", expert.group.PROTOCOL, expert.severity.WARN)
protocol.experts = {malformed, misfit}

local floor, ceil = math.floor, math.ceil

local function tag_bytes()
  return given.authenticate and 6 or 2
end

-- The message in hexadecimal, or nil if the framing is broken.
local function unframe(wire)
  local last, at, parts = wire:len() - 1, 1, {}
  if last < 2 or wire(0, 1):uint() ~= 0 or wire(last, 1):uint() ~= 0 then return nil end
  while at < last do
    local code = wire(at, 1):uint()
    local run = floor(code / 2) - 2
    if run < 0 or code > FULL_CODE or at + run >= last then return nil end
    parts[#parts + 1] = run > 0 and wire(at + 1, run):bytes():tohex() or ""
    parts[#parts + 1] = code == FULL_CODE and "" or code % 2 == 1 and "03" or "00"
    at = at + 1 + run
  end
  return table.remove(parts) == "00" and table.concat(parts) or nil
end

-- Show an encrypted body, and return the clear one from the emulator's comment on the packet, if that is there.
local function decrypted(body, tree)
  tree:add(field.encrypted, body)
  for _, text in ipairs({comment()}) do
    local hexadecimal = text.value:match("^clear (%x+)$")
    if hexadecimal and #hexadecimal == 2 * body:len() then return ByteArray.new(hexadecimal):tvb("Decrypted")() end
  end
end

-- How a round's table is cut into cells and pages: `Layout` in the firmware's exchange/table.py.
local function layout()
  local room = given.frame_bytes - 3 - floor(given.frame_bytes / 125) - BODY_AT - tag_bytes() - 1
  local longest_map, words = math.min(floor(room / 4), 32), given.rows + given.status_words
  if given.frame_bytes < 32 or words == 0 then return nil end
  local record_cells = ceil(words / floor((room - longest_map - 1) / WORD_BYTES))
  local cell_words = ceil(words / record_cells)
  local selection_cells = given.announced and ceil(given.nodes / (8 * WORD_BYTES * cell_words)) or 0
  local cells = selection_cells + (given.selected > 0 and given.selected or given.nodes) * record_cells
  return {
    record_cells = record_cells, cell_words = cell_words, selection_cells = selection_cells,
    page_bytes = ceil(cells / (8 * ceil(cells / (8 * longest_map)))),
  }
end

local function read_cell(cell, bytes, shape, tree)
  if cell < shape.selection_cells then
    tree:append_text(", of the selection")
    for place = 0, 8 * bytes:len() - 1 do
      local byte = bytes:range(floor(place / 8), 1)
      if byte:bitfield(7 - place % 8, 1) == 1 then tree:add(field.selected, byte, 8 * bytes:len() * cell + place) end
    end
    return
  end
  local first_word = (cell - shape.selection_cells) % shape.record_cells * shape.cell_words
  tree:append_text((", of record %d"):format(floor((cell - shape.selection_cells) / shape.record_cells)))
  for word = first_word, math.min(first_word + shape.cell_words, given.rows + given.status_words) - 1 do
    local value = bytes:range(WORD_BYTES * (word - first_word), WORD_BYTES)
    local item = tree:add_le(word < given.rows and field.reading or field.status, value)
    if value:le_int() == NO_READING then item:append_text(" (none)") end
  end
end

-- Each reader of a body returns words for the Info column, or nil if the body does not fit.

local function read_table(body, tree)
  local page = body:range(0, 1):uint()
  tree:add(field.page, body:range(0, 1))
  if body:len() < 2 then return nil end
  if given.nodes == 0 then
    tree:add(field.unread, body:range(1))
    return ("page %d"):format(page)
  end
  local shape = layout()
  if not shape then return nil end
  local first, size = 1 + shape.page_bytes, 1 + WORD_BYTES * shape.cell_words
  if body:len() < first or (body:len() - first) % size ~= 0 then return nil end
  tree:add(field.held, body:range(1, shape.page_bytes))
  for at = first, body:len() - 1, size do
    local cell = 8 * shape.page_bytes * page + body:range(at, 1):uint()
    read_cell(cell, body:range(at + 1, size - 1), shape, tree:add(field.cell, body:range(at, size), cell))
  end
  return ("page %d, cells %d"):format(page, floor((body:len() - first) / size))
end

local function read_neighbours(body, tree)
  if body:len() % 2 == 0 then return nil end
  tree:add(field.waiting, body:range(0, 1))
  for at = 1, body:len() - 1, 2 do tree:add_le(field.neighbour, body:range(at, 2)) end
  return ("neighbours %d"):format(floor(body:len() / 2))
end

local function read_window(body, tree)
  local words, at = ("window %d"):format(body:range(0, 1):uint()), 1 + given.peers
  tree:add(field.window, body:range(0, 1))
  if body:len() < math.max(at, 2) or (given.peers > 0 and body:len() == at + 1) then return nil end
  if given.peers == 0 then
    tree:add(field.unread, body:range(1))
    return words
  end
  for place = 1, given.peers do tree:add(field.received, body:range(place, 1)) end
  if body:len() == at then return words end
  tree:add(field.sequence, body:range(at, 1))
  tree:add(field.fragment, body:range(at + 1))
  return ("%s, sequence %d"):format(words, body:range(at, 1):uint())
end

local function challenge_and(second, second_bytes)
  return function(body, tree)
    if body:len() ~= NAME_BYTES + second_bytes then return nil end
    tree:add(field.challenge, body:range(0, NAME_BYTES))
    tree:add_le(second, body:range(NAME_BYTES))
    return "challenge " .. body:range(0, NAME_BYTES):bytes():tohex(true)
  end
end

local function read_route(body, tree)
  if body:len() % 4 ~= 2 then return nil end
  tree:add_le(field.parent, body:range(0, 2))
  tree:add_le(field.offer, body:range(0, 2))
  for at = 2, body:len() - 1, 4 do
    local notice, parent = tree:add_le(field.below, body:range(at, 2)), body:range(at + 2, 2)
    notice:add_le(field.echo, body:range(at, 2))
    if parent:le_uint() > 0 then notice:add(field.through, parent, parent:le_uint() - 1) end
  end
  return ("parent %d, notices %d"):format(body:range(0, 2):le_uint() % 0x8000, floor(body:len() / 4))
end

local function read_report(body, tree)
  local trends_at, readings = 10 + WORD_BYTES * given.rows, {}
  local trends = body:len() - trends_at
  if trends < 0 or trends % 3 ~= 0 or trends > 3 * given.rows then return nil end
  tree:add(field.ticket, body:range(0, 4))
  tree:add_le(field.since, body:range(4, 4))
  tree:add(field.cause, body:range(7, 1))
  tree:add_le(field.battery, body:range(8, 2))
  tree:add_le(field.failures, body:range(8, 2))
  for at = 10, trends_at - 1, WORD_BYTES do
    local reading = body:range(at, WORD_BYTES)
    tree:add_le(field.reading, reading)
    readings[#readings + 1] = reading:le_int() == NO_READING and "no reading" or ("reading %d"):format(reading:le_int())
  end
  for at = trends_at, body:len() - 1 do tree:add(field.trend, body:range(at, 1)) end
  return table.concat(readings, ", ")
end

-- For a node that watches there may follow a forecast of 4 bytes for each tolerance, and terms of 12 for each quantity.
local function read_orders(body, tree)
  local terms_at = body:len() - 12 * given.rows
  if terms_at < 9 then terms_at = body:len() end
  if terms_at < 9 or (terms_at - 9) % 4 ~= 0 or terms_at - 9 > 4 * given.rows then return nil end
  tree:add_le(field.period, body:range(0, 4))
  tree:add_le(field.next_turn, body:range(4, 2))
  tree:add_le(field.turn, body:range(6, 2))
  tree:add(field.rest, body:range(8, 1))
  for at = 9, terms_at - 1 do tree:add(field.rise, body:range(at, 1)) end
  for at = terms_at, body:len() - 1, 12 do
    for place, term in ipairs({field.reach, field.full_turn, field.limit, field.limit}) do
      tree:add_le(term, body:range(at + WORD_BYTES * (place - 1), WORD_BYTES))
    end
  end
  return ("turn %d"):format(body:range(6, 2):le_uint())
end

local function read_offer(body)
  return body:len() == 4 and "a new ticket" or nil
end

local STAR_READERS = {[8] = read_report, [9] = read_orders, [10] = read_offer, [11] = read_orders}
local READERS = {
  read_table, read_neighbours, read_neighbours, read_window, read_window, read_route, [13] = read_route,
  [14] = challenge_and(field.asked, 2), [15] = challenge_and(field.session, NAME_BYTES),
}

-- The body and the tag. Return words for the Info column.
local function read_rest(message, body_at, tag_length, encrypted, reader, tree)
  local body_bytes, words = message:len() - body_at - tag_length, nil
  if body_bytes > 0 then
    local body = message(body_at, body_bytes)
    if encrypted then body = decrypted(body, tree) end
    local branch = body and tree:add(field.body, body)
    words = not body and "encrypted" or reader and reader(body, branch)
  end
  if not words then tree:add_proto_expert_info(misfit) end
  tree:add(field.tag, message(body_at + body_bytes))
  return words or "unread"
end

local function read_frame(message, packet, tree)
  local kind, encrypted = floor(message(1, 2):le_uint() / 0x1000), given.authenticate and message(0, 1):uint() > 1
  tree:add(field.version, message(0, 1))
  tree:add_le(field.sender, message(1, 2))
  tree:add_le(field.kind, message(1, 2))
  tree:add_le(field.round, message(3, 4))
  tree:add_le(field.stamp, message(6, 4))
  packet.cols.src = ("%d"):format(message(1, 2):le_uint() % 0x1000)
  packet.cols.info = ("round %d +%d ms: %s, %s"):format(
    message(3, 4):le_uint() % 0x10000000, floor(message(6, 4):le_uint() / 16), KINDS[kind] or "unknown kind",
    read_rest(message, BODY_AT, tag_bytes(), encrypted, READERS[kind], tree))
end

local function read_packet(message, packet, tree)
  local kind, address = floor(message(0, 1):uint() / 16), ("%d"):format(message(0, 2):uint() % 0x1000)
  tree:add(field.packet, message(0, 2))
  tree:add(field.address, message(0, 2))
  packet.cols.src, packet.cols.dst = kind == 8 and address or "sink", kind == 8 and "sink" or address
  packet.cols.info = ("%s, %s"):format(
    STAR_KINDS[kind] or "unknown kind", read_rest(message, STAR_BODY_AT, STAR_TAG_BYTES, true, STAR_READERS[kind], tree))
end

-- A star's packet begins with a byte of 0x80 or more, and is framed only on a UART modem.
function protocol.dissector(wire, packet, root)
  local tree, hexadecimal = root:add(protocol, wire()), unframe(wire)
  local bare = wire:len() > 0 and wire(0, 1):uint() >= 0x80
  local message = bare and wire or hexadecimal and #hexadecimal > 0 and ByteArray.new(hexadecimal):tvb("Unframed")
  local first = message and message(0, 1):uint() or 0
  packet.cols.protocol = "sparsemote"
  if first >= 0x80 and message:len() >= STAR_BODY_AT + STAR_TAG_BYTES then
    read_packet(message, packet, tree)
  elseif first >= 1 and first <= VERSION and message:len() >= BODY_AT + tag_bytes() then
    read_frame(message, packet, tree)
  else
    packet.cols.info = "malformed"
    tree:add_proto_expert_info(malformed)
  end
end

DissectorTable.get("wtap_encap"):add(wtap_encaps.USER0, protocol)
