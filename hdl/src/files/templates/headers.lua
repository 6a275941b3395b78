-- @ORIGIN@
-- For Wireshark: tshark -X lua_script:@FILE@ -V -r CAPTURE, or copy it into the plugins folder.

-- A field starts at bit `lsb % 8` of byte `lsb / 8`, and its higher bits lie `step` bytes on.
local headers = {
@HEADERS@}

-- Offsets count from the end of the BTH. Packets to QP 0 and QP 1 lack a `spared` header.
local opcodes = {
@OPCODES@}

local BTH_BYTES = 12
local proto = Proto("@PROTO@", "Headers described for ibforge's @NAME@")
local opcode_name = ProtoField.string("@PROTO@.opcode", "Opcode")
local all_fields = { opcode_name }
for key, header in pairs(headers) do
    for _, field in ipairs(header.fields) do
        local filter = key .. "." .. field.name
        if field.bits <= 32 then
            field.shown = ProtoField.uint32(filter, field.name, base.DEC_HEX, nil, nil, field.about)
        elseif field.bits <= 64 then
            field.shown = ProtoField.uint64(filter, field.name, base.DEC_HEX, nil, nil, field.about)
        else
            field.shown = ProtoField.string(filter, field.name, base.ASCII, field.about)
        end
        all_fields[#all_fields + 1] = field.shown
    end
end
proto.fields = all_fields

-- Up to 32 bits of a field, from its bit `from` up. Lua 5.2 has no operators for bits.
local function word(bytes, field, from)
    local value = 0
    for bit = math.min(from + 32, field.bits) - 1, from, -1 do
        local place = field.lsb % 8 + bit
        local byte = bytes:get_index(math.floor(field.lsb / 8) + field.step * math.floor(place / 8))
        value = 2 * value + math.floor(byte / 2 ^ (place % 8)) % 2
    end
    return value
end

local function value_of(bytes, field)
    if field.bits <= 32 then
        return word(bytes, field, 0)
    end
    local low = UInt64(word(bytes, field, 0), word(bytes, field, 32))
    if field.bits <= 64 then
        return low
    end
    local digits = UInt64(word(bytes, field, 64), word(bytes, field, 96)):tohex() .. low:tohex()
    return "0x" .. digits:sub(-math.ceil(field.bits / 4))
end

local function show(tree, key, range)
    local subtree, bytes = tree:add(range, key), range:bytes()
    for _, field in ipairs(headers[key].fields) do
        subtree:add(field.shown, range:range(field.first, field.bytes), value_of(bytes, field))
    end
end

-- `found` is the opcode that Wireshark's own dissector has read.
local function dissect(found, pinfo, tree)
    local opcode, packet = opcodes[found.value], found.source
    local start = found.offset + BTH_BYTES
    if not opcode or packet:len() < start then
        return
    end
    local to_management = packet(found.offset + 5, 3):uint() <= 1
    if to_management and not opcode.name then
        return
    end
    local subtree = tree:add(proto, packet(found.offset, BTH_BYTES))
    if opcode.name then
        subtree:add(opcode_name, packet(found.offset, 1), opcode.name)
        pinfo.cols.info:append(" [" .. opcode.name .. "]")
    end
    for _, place in ipairs(opcode.headers) do
        local bytes = headers[place.key].bytes
        if place.spared and to_management then
            return
        elseif packet:len() < start + place.offset + bytes then
            subtree:add_expert_info(PI_MALFORMED, PI_WARN, "The packet ends within " .. place.key)
            return
        end
        show(subtree, place.key, packet(start + place.offset, bytes))
    end
end

local sources = { Field.new("infiniband.bth.opcode"), Field.new("opa.bth.opcode") }

function proto.dissector(_, pinfo, tree)
    for _, source in ipairs(sources) do
        for _, found in ipairs({ source() }) do
            dissect(found, pinfo, tree)
        end
    end
end

register_postdissector(proto)
