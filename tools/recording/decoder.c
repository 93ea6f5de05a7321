/* Turns the contents of a block back into records. */
#include "recording/decoder.h"

#include "event/api.h"
#include "recording/cursor.h"

enum { KNOWN = UNKNOWN_COUNT };

struct slot {
  struct record record;
  unsigned field_count; /* as far as this uvtrace knows */
  unsigned unknown;     /* an `enum unknown`, or KNOWN */
};

static unsigned find_unknown(uint64_t type, unsigned flags) {
  if (type >= RECORD_COUNT)
    return UNKNOWN_TYPE;
  if (type == RECORD_CALL && (flags & CALL_API_MASK) >= API_COUNT)
    return UNKNOWN_FUNCTION;
  if (type == RECORD_ENTER && ((flags & ENTER_KIND_MASK) >= KIND_COUNT ||
                               (flags >> ENTER_STEP_SHIFT & ENTER_STEP_MASK) >= STEP_COUNT))
    return UNKNOWN_CALLBACK;
  return KNOWN;
}

static inline void take_header(struct cursor *cursor, struct slot *slot) {
  uint64_t type = take_varint(cursor);
  slot->record = (struct record){.type = (uint16_t)MIN(type, RECORD_COUNT)};
  slot->record.depth = (uint16_t)take_varint(cursor);
  slot->record.flags = (uint16_t)take_varint(cursor);
  slot->unknown = find_unknown(type, slot->record.flags);
  slot->field_count = slot->unknown == KNOWN ? record_fields[type] : 0;
}

/* Returns the record's text. */
static inline const char *take_changes(struct cursor *cursor, struct slot *slot,
                                       struct skipped *skipped) {
  uint64_t mask = take_varint(cursor);
  if (mask & MASK_NEW_HEADER)
    take_header(cursor, slot);
  for (uint64_t rest = mask >> MASK_FIELD_SHIFT; rest; rest &= rest - 1) {
    unsigned field = (unsigned)__builtin_ctzll(rest);
    uint64_t difference = from_zigzag(take_varint(cursor));
    if (field < slot->field_count)
      slot->record.field[field] += difference;
    else
      skipped->counts[UNKNOWN_FIELD] += slot->unknown == KNOWN;
  }
  return mask & MASK_TEXT ? take_text(cursor, &slot->record) : "";
}

bool decode_block(const unsigned char *bytes, size_t length, struct record_sink sink,
                  struct skipped *skipped) {
  uint32_t records_length;
  if (length < sizeof records_length)
    return false;
  length -= sizeof records_length;
  memcpy(&records_length, bytes + length, sizeof records_length);
  if (records_length > length)
    return false;

  struct cursor records = {bytes, bytes + records_length}, times = {records.end, bytes + length};
  struct slot slots[SLOT_COUNT] = {0};
  for (uint64_t time = 0; records.at < records.end;) {
    unsigned tag = *records.at++;
    struct slot *slot = &slots[tag % SLOT_COUNT];
    slot->record.length = 0;
    const char *text = tag & TAG_CHANGED ? take_changes(&records, slot, skipped) : "";
    slot->record.time = time += take_varint(&times);
    if (records.failed || times.failed || time > INT64_MAX || slot->record.type == RECORD_PAD)
      return false;
    if (slot->unknown == KNOWN)
      sink.add(sink.context, &slot->record, text);
    else
      skipped->counts[slot->unknown]++;
  }
  return times.at == times.end;
}
